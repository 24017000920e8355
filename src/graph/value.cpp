#include "graph/value.h"

#include "graph/array.h"

namespace fuselet {
namespace {

template <class Wide>
std::vector<Wide> elements_of(Value value) {
  if (!value.constant()) throw NeedsValue{value};
  require_memory(value.size() * static_cast<int64_t>(sizeof(Wide)));
  const SharedBytes bytes = value.constant()->read();
  return Array{&value.type(), bytes.get()}.read<Wide>();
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

std::string to_text(const Value& value) {
  const std::string type = text("{}{}", value.dtype(), value.shape());
  return value.name().empty() ? type : text("\"{}\" {}", value.name(), type);
}

}  // namespace fuselet
