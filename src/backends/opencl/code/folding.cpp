#include "backends/opencl/code/folding.h"

#include <algorithm>

#include "backends/opencl/code/operands.h"
#include "backends/opencl/code/weights.h"
#include "backends/opencl/code/windows.h"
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
Index reduced_source(Code& code, const Extents& input, const Ints& axes, const Index& at,
                     const Index& term) {
  std::array<Extents, 2> extents;
  std::array<Extents, 2> strides;
  const Extents dense = dense_strides(input);
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t side = std::ranges::count(axes, static_cast<int64_t>(axis));
    if (!strides[side].empty() && same(strides[side].back(), dense[axis] * input[axis])) {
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

/// The cells that a mean divides by, for the output at `position`.
std::string cells_of(Code& code, const Pool& pool, Value x, const Indices& position) {
  std::string cells = "1";
  for (size_t axis = 0; axis < pool.window.size(); ++axis) {
    const WindowAxis& along = pool.window[axis];
    const Extent extent = x.shape()[axis + 1];
    const auto [before, after] = padding_of(along, extent);
    const Index start = position[axis + 1] * along.stride - before;
    // The taps that lie before this cell.
    const auto taps_before = [&](Extent cell) {
      const Index distance = Index(cell) - start;
      if (distance.is_surely_below(1)) return std::string("0");
      if (is_surely_at_most(along.span(), distance.lowest())) return std::to_string(along.size);
      return code.let("int", spell("clamp(({} + {}) / {}, 0, {})", distance, along.dilation - 1,
                                   along.dilation, along.size));
    };
    cells += text(" * ({} - {})", taps_before(pool.count_padding ? extent + after : extent),
                  taps_before(pool.count_padding ? -before : Extent()));
  }
  return code.let("float", text("max({}, 1)", cells));
}

}  // namespace

std::string combined(Reduction kind, DataType dtype, const Scalar& a, const Scalar& b) {
  if (kind == Reduction::max || kind == Reduction::min) {
    return spell(
        is_float(dtype) ? "({0} {2} {1}) | ({0} != {0}) ? {0} : {1}" : "{0} {2} {1} ? {0} : {1}", a,
        b, kind == Reduction::max ? ">" : "<");
  }
  const std::string_view wrapping = size_of(dtype) == 8 ? "(ulong)" : "(uint)";
  return spell("{0}{1} {3} {0}{2}", is_float(dtype) ? "" : wrapping, a, b,
               kind == Reduction::product ? "*" : "+");
}

std::optional<Folding> Folding::of(const Node& node) {
  if (const auto* op = node.op.as<Reduce>()) {
    Extent count = 1;
    for (const int64_t axis : op->axes) count *= node.inputs[0].extent(axis);
    return Folding(node, op->kind, nullptr, count);
  }
  if (const auto* op = node.op.as<Pool>())
    return Folding(node, op->kind, &op->window, taps_of(op->window));
  const auto* op = node.op.as<Conv>();
  if (op == nullptr || op->groups == 1 || node.inputs[1].extent(-1) > 1) return {};
  return Folding(node, Reduction::sum, &op->window, taps_of(op->window));
}

bool Folding::runs_along_rows() const { return same(node_.outputs[0].extent(-1), 1); }

std::string Folding::name() const {
  if (is_product(node_)) return "depthwise";
  return spell("{}{}", kind_, window_ != nullptr ? "_pool" : "");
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
  if (window_ != nullptr) {
    const auto [pixel, channel] = code.divide(at, y.extent(-1));
    return with_tap(writer, total, code.split(pixel, pixels_of(y)), channel, term, guard);
  }
  const Index source = reduced_source(code, x.shape(), node_.op.as<Reduce>()->axes, at, term);
  return combined(kind_, dtype(), total,
                  code.let(type_name(dtype()), writer.read(x, source, guard)));
}

std::string Folding::with_tap(Writer& writer, const Scalar& total, const Indices& pixel,
                              const Index& channel, const Index& tap, const Guard& guard) const {
  Code& code = writer.code;
  const Value x = node_.inputs[0];
  Spot source = source_of(code, *window_, x, pixel, tap, guard);
  if (source.guard == never) return total;
  source.at = source.at * x.extent(-1) +
              code.divide(channel, node_.outputs[0].extent(-1) / x.extent(-1)).quotient;
  if (is_product(node_)) {
    const Scalar input = input_factor(writer, node_, source);
    const Scalar weight = WeightMatrices(writer, node_, 1).factor(writer, 0, tap, channel, {});
    return is_float(dtype())
               ? text("{}({}, {}, {})", writer.target.family->multiply_add, input, weight, total)
               : text("{} * {} + {}", input, weight, total);
  }
  const Scalar element = code.let(type_name(dtype()), writer.read(x, source.at, source.guard));
  return combined(kind_, dtype(), total,
                  source.guard == guard
                      ? element
                      : code.choose(type_name(dtype()), source.guard, element, start()));
}

Scalar Folding::result(Writer& writer, const Scalar& total, const Index& at) const {
  Code& code = writer.code;
  const Value y = node_.outputs[0];
  if (is_product(node_))
    return biased(writer, node_, total, code.divide(at, y.extent(-1)).remainder, {});
  if (kind_ != Reduction::mean) return apply(code, ScalarOp::cast, y.dtype(), y.dtype(), total);
  const auto* pool = node_.op.as<Pool>();
  const Scalar divisor = pool != nullptr
                             ? cells_of(code, *pool, node_.inputs[0], code.split(at, y.shape()))
                             : spell("(float){}", count_);
  return apply(code, ScalarOp::div, y.dtype(), y.dtype(), total, divisor);
}

Scalar Folding::element(Writer& writer, const Index& at, const Guard& guard) const {
  Scalar total = start();
  for (int64_t term = 0; term < count_; ++term)
    total = writer.code.let(type_name(dtype()), with_term(writer, total, at, term, guard));
  return result(writer, total, at);
}

}  // namespace fuselet::opencl
