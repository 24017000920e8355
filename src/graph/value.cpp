#include "graph/value.h"

#include <algorithm>
#include <cmath>
#include "graph/array.h"
#include "graph/graph.h"

namespace fuselet {
namespace {

template <class Wide>
std::vector<Wide> elements_of(Value value) {
  if (const auto* list = made_by<ExtentList>(value)) {
    const Ints pinned = list->elements;
    return {pinned.begin(), pinned.end()};
  }
  if (!value.constant()) throw NeedsValue{value};
  require_memory(value.size() * static_cast<int64_t>(sizeof(Wide)));
  const SharedBytes bytes = value.constant()->read();
  const TensorType type{value.dtype(), {value.size()}};
  return Array{&type, bytes.get()}.read<Wide>();
}

template <class Wide>
Wide only_element_of(Value value) {
  require(value.size() == 1, "{} must have one element", value);
  return elements_of<Wide>(value)[0];
}

}  // namespace

int Value::axis(int64_t axis) const {
  require(axis >= -rank() && axis < rank(), "{} has no axis {}", *this, axis);
  return static_cast<int>(axis < 0 ? axis + rank() : axis);
}

Ints Value::ints() const { return elements_of<int64_t>(*this); }
std::vector<double> Value::reals() const { return elements_of<double>(*this); }
int64_t Value::integer() const { return only_element_of<int64_t>(*this); }
double Value::real() const { return only_element_of<double>(*this); }

Extents Value::elements() const {
  const auto* list = made_by<ExtentList>(*this);
  return list != nullptr ? list->elements : Extents(ints());
}

Extent Value::element() const {
  require(size() == 1, "{} must have one element", *this);
  return elements()[0];
}

std::optional<Extents> known_elements(Value value) {
  if (const auto* list = made_by<ExtentList>(value)) return list->elements;
  if (!value.constant() || value.size() > ExtentList::longest || is_complex(value.dtype()) ||
      value.dtype() == DataType::uint64) {
    return {};
  }
  const auto is_whole = [](double x) { return std::fabs(x) <= 0x1p24 && x == std::trunc(x); };
  if (is_float(value.dtype()) && !std::ranges::all_of(value.reals(), is_whole)) return {};
  return value.ints();
}

std::string to_text(const Value& value) {
  const std::string type = text("{}{}", value.dtype(), value.shape());
  return value.name().empty() ? type : text("\"{}\" {}", value.name(), type);
}

}  // namespace fuselet
