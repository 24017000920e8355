#include "backends/opencl/folding.h"

#include <algorithm>

#include "backends/opencl/operands.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"

namespace fuselet::opencl {
namespace {

int64_t taps_of(const Window& window) {
  int64_t taps = 1;
  for (const WindowAxis& along : window) taps *= along.size;
  return taps;
}

/// Where a term of the result `at` lies in the input. Neighbouring axes of one kind count as one.
Index reduced_source(Code& code, const Shape& input, const Ints& axes, const Index& at,
                     const Index& term) {
  std::array<Shape, 2> extents;
  std::array<Ints, 2> strides;
  const Ints dense = dense_strides(input);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t side = std::ranges::count(axes, static_cast<int64_t>(axis));
    if (!strides[side].empty() && strides[side].back() == dense[axis] * input[axis]) {
      extents[side].back() *= input[axis];
      strides[side].back() = dense[axis];
    } else {
      extents[side].push_back(input[axis]);
      strides[side].push_back(dense[axis]);
    }
  }
  Index source;
  for (const size_t side : {0, 1}) {
    const Indices position = code.split(side == 0 ? at : term, extents[side]);
    for (size_t i = 0; i < position.size(); ++i) source += position[i] * strides[side][i];
  }
  return source;
}

}  // namespace

std::string combined(Reduction kind, DataType dtype, const Scalar& a, const Scalar& b) {
  if (kind == Reduction::max || kind == Reduction::min) {
    return text(
        is_float(dtype) ? "({0} {2} {1}) | ({0} != {0}) ? {0} : {1}" : "{0} {2} {1} ? {0} : {1}", a,
        b, kind == Reduction::max ? ">" : "<");
  }
  const std::string_view wrapping = size_of(dtype) == 8 ? "(ulong)" : "(uint)";
  return text("{0}{1} {3} {0}{2}", is_float(dtype) ? "" : wrapping, a, b,
              kind == Reduction::product ? "*" : "+");
}

std::optional<Folding> Folding::of(const Node& node) {
  if (const auto* op = node.op.as<Reduce>())
    return Folding(node, op->kind, nullptr, node.inputs[0].size() / node.outputs[0].size());
  if (const auto* op = node.op.as<Pool>())
    return Folding(node, op->kind, &op->window, taps_of(op->window));
  const auto* op = node.op.as<Conv>();
  if (op == nullptr || op->groups == 1 || node.inputs[1].extent(-1) > 1) return {};
  return Folding(node, Reduction::sum, &op->window, taps_of(op->window));
}

bool Folding::runs_along_rows() const { return node_.outputs[0].extent(-1) == 1; }

std::string Folding::name() const {
  if (is_product(node_)) return "depthwise";
  return text("{}{}", kind_, window_ != nullptr ? "_pool" : "");
}

DataType Folding::dtype() const {
  const DataType result = node_.outputs[0].dtype();
  return is_float(result) ? DataType::float32 : result;
}

Scalar Folding::start() const {
  if (kind_ == Reduction::max)
    return literal(dtype(), -infinity, is_float(dtype()) ? 0 : lowest_integer(dtype()));
  if (kind_ == Reduction::min) {
    const bool all_ones = dtype() == DataType::uint64 || is_float(dtype());
    return literal(dtype(), infinity, all_ones ? -1 : highest_integer(dtype()));
  }
  return kind_ == Reduction::product ? literal(dtype(), 1, 1) : literal(dtype(), 0, 0);
}

std::string Folding::with_term(Writer& writer, const Scalar& total, const Index& at,
                               const Index& term, const Guard& guard) const {
  Code& code = writer.code;
  const Value x = node_.inputs[0];
  const Value y = node_.outputs[0];
  Index source;
  Guard inside = guard;
  if (window_ == nullptr) {
    source = reduced_source(code, x.shape(), node_.op.as<Reduce>()->axes, at, term);
  } else {
    const auto [pixel, channel] = code.divide(at, y.extent(-1));
    const Source found = source_of(code, *window_, x, y, pixel, term, guard);
    source =
        found.pixel * x.extent(-1) + code.divide(channel, y.extent(-1) / x.extent(-1)).quotient;
    inside = found.inside;
    if (inside == never) return total;
    if (is_product(node_)) {
      const Scalar input = input_factor(writer, node_, source, inside);
      const Scalar weight = WeightMatrices(writer, node_, 1).factor(writer, 0, term, channel, {});
      return is_float(dtype())
                 ? text("{}({}, {}, {})", writer.target.family->multiply_add, input, weight, total)
                 : text("{} * {} + {}", input, weight, total);
    }
  }
  const Scalar element = code.let(type_name(dtype()), writer.read(x, source, inside));
  return combined(
      kind_, dtype(), total,
      inside == guard ? element : code.choose(type_name(dtype()), inside, element, start()));
}

Scalar Folding::result(Writer& writer, const Scalar& total, const Index& at,
                       const Guard& guard) const {
  Code& code = writer.code;
  const Value y = node_.outputs[0];
  if (is_product(node_))
    return biased(writer, node_, total, code.divide(at, y.extent(-1)).remainder, {});
  if (kind_ != Reduction::mean) return apply(code, ScalarOp::cast, y.dtype(), y.dtype(), total);
  Scalar divisor = literal(static_cast<float>(count_));
  if (const auto* pool = node_.op.as<Pool>()) {
    std::vector<float> cells;
    for (const int64_t count : pool->cell_counts(node_.inputs[0].shape(), pool->count_padding))
      cells.push_back(static_cast<float>(std::max<int64_t>(count, 1)));
    const Index pixel =
        code.divide(code.divide(at, y.extent(-1)).quotient, std::ssize(cells)).remainder;
    divisor = std::ranges::count(cells, cells[0]) == std::ssize(cells)
                  ? literal(cells[0])
                  : writer.read(table_of(std::move(cells)), DataType::float32, pixel, guard);
  }
  return apply(code, ScalarOp::div, y.dtype(), y.dtype(), total, divisor);
}

Scalar Folding::element(Writer& writer, const Index& at, const Guard& guard) const {
  Scalar total = start();
  for (int64_t term = 0; term < count_; ++term)
    total = writer.code.let(type_name(dtype()), with_term(writer, total, at, term, guard));
  return result(writer, total, at, guard);
}

}  // namespace fuselet::opencl
