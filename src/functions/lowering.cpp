#include "functions/lowering.h"

#include <algorithm>

#include "functions/call.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::functions {
namespace {

Value unary(Elementwise::Kind kind, Value x) {
  using enum ScalarOp;
  if (kind == Elementwise::Kind::identity) return x;
  constexpr std::array ops{neg, abs, floor, ceil, round, sqrt,   sqrt,
                           exp, log, sin,   cos,  erf,   bit_not};
  const Value y = compute(ops[static_cast<size_t>(kind) - 1], {x});
  return kind == Elementwise::Kind::rsqrt ? 1 / y : y;
}

Value binary(Elementwise::Kind kind, Value x, Value y) {
  using enum Elementwise::Kind;
  // clang-format off
  switch (kind) {
    case add: return x + y;
    case subtract: return x - y;
    case multiply: return x * y;
    case divide: return x / y;
    case minimum: return fuselet::minimum(x, y);
    case maximum: return fuselet::maximum(x, y);
    case power: return compute(ScalarOp::pow, {x, y});
    case squared_difference: return (x - y) * (x - y);
    case prelu: return leaky_relu(x, y);
    case equal: return fuselet::equal(x, y);
    case not_equal: return compute(ScalarOp::bit_not, {fuselet::equal(x, y)});
    case less: return fuselet::less(x, y);
    case less_equal: return compute(ScalarOp::less_equal, {x, y});
    case greater: return fuselet::less(y, x);
    case greater_equal: return compute(ScalarOp::less_equal, {y, x});
    case logical_and: return compute(ScalarOp::bit_and, {x, y});
    default: return compute(ScalarOp::bit_or, {x, y});
  }
  // clang-format on
}

Value lowered(const Elementwise& op, const Call& call) {
  using Kind = Elementwise::Kind;
  const Kind kind = known(op.kind, Kind::select, "element-wise operation");
  const size_t count = kind == Kind::select ? 3 : (kind >= Kind::add ? 2 : 1);
  call.takes(count, count);
  const bool is_logic =
      kind == Kind::logical_not || kind == Kind::logical_and || kind == Kind::logical_or;
  require(!is_logic || call[0].dtype() == DataType::boolean, "{} must be boolean", call[0]);
  const Value x = call.real(0);
  const Value y = count == 1 ? unary(kind, x)
                             : (count == 2 ? binary(kind, x, call.real(1))
                                           : select(x, call.real(1), call.real(2)));
  return call.result(activated(y, op.activation));
}

Value lowered(const MatMul& op, const Call& call) {
  call.takes(2, 3);
  const auto operand = [&](size_t index, bool transposed) {
    require(call[index].rank() >= (transposed ? 2 : 1), "{} has too few axes", call[index]);
    return transposed ? move_axis(call.real(index), -1, -2) : call.real(index);
  };
  const Value a = operand(0, op.transpose_a);
  const Value b = operand(1, op.transpose_b);
  require(a.dtype() == b.dtype(), "{} and {} differ in type", call[0], call[1]);
  const Value bias = call.bias(b.rank() > 1 ? b.extent(-1) : Extent(1), op.transpose_b ? -2 : -1);
  if (a.rank() == 1 || b.rank() == 1) {
    const Value y = matmul(a, b);
    return call.result(
        activated(bias ? y + (b.rank() > 1 ? bias : reshape(bias, {})) : y, op.activation));
  }
  const Value y =
      emit(fuselet::MatMul{op.transpose_b}, {a, op.transpose_b ? call.real(1) : b, bias, {}, {}});
  return call.result(activated(y, op.activation));
}

Value lowered(const Softmax& op, const Call& call) {
  call.takes(1, 1);
  const Value x = call.floats(0);
  return call.result(op.log ? log_softmax(x * op.beta, op.axis) : softmax(x, op.axis, op.beta));
}

Value lowered(const Reduce& op, const Call& call) {
  using enum Reduce::Kind;
  call.takes(1, 1);
  const Value x = call.real(0);
  Ints axes = op.axes.empty() ? all_axes(x.rank()) : Ints{};
  for (const int axis : op.axes) {
    require(std::ranges::count(axes, x.axis(axis)) == 0, "axis {} is given twice", axis);
    axes.push_back(x.axis(axis));
  }
  const Reduce::Kind kind = known(op.kind, argmin, "reduction");
  const bool picks = kind == max || kind == min || kind >= argmax;
  for (const int64_t axis : axes)
    require(!picks || x.extent(axis) > 0, "axis {} of {} is empty", axis, call[0]);
  if (kind < argmax) {
    constexpr std::array kinds{Reduction::sum, Reduction::mean, Reduction::max, Reduction::min,
                               Reduction::product};
    return call.result(reduce(kinds[static_cast<size_t>(kind)], x, axes, op.keep_axes),
                       picks || kind == mean);
  }
  require(axes.size() == 1, "a position needs one axis, not {}", axes.size());
  const Value position =
      position_of(kind == argmax ? Reduction::max : Reduction::min, x, axes[0], false);
  return call.result(cast(op.keep_axes ? position : squeeze(position, axes), DataType::int64));
}

Value lowered(const Permute& op, const Call& call) {
  call.takes(1, 1);
  Ints order;
  for (const int axis : op.order) order.push_back(call[0].axis(axis));
  require(std::ssize(order) == call[0].rank(), "{} is not an order of the axes of {}", order,
          call[0]);
  return call.result(transpose(call.real(0), order), true);
}

Value lowered(const Reshape& op, const Call& call) {
  call.takes(1, 1);
  return call.result(reshape(call.real(0), op.shape), true);
}

Value lowered(const Concat& op, const Call& call) {
  call.takes(1, SIZE_MAX);
  Values parts;
  bool alike = true;
  for (size_t i = 0; i < call.count(); ++i) {
    parts.push_back(call.real(i));
    alike = alike && call[i].dtype() == call[0].dtype() &&
            call[i].type().quantization == call[0].type().quantization;
  }
  return call.result(concat(parts, op.axis), alike);
}

Value only_input(const Call& call) {
  call.takes(1, 1);
  require(call.output() == Quantization{}, "it takes no quantisation of the result");
  return call[0];
}

Value lowered(const Cast& op, const Call& call) {
  const Value x = only_input(call);
  const DataType dtype = known(op.dtype, DataType::bfloat16, "type");
  return reinterpret(cast(x, dtype), {dtype, x.shape()});
}

Value lowered(const Quantize& op, const Call& call) {
  only_input(call);
  return quantized(call.floats(0), known(op.dtype, DataType::bfloat16, "type"), op.quantization);
}

Value lowered(const Dequantize& /*op*/, const Call& call) {
  const Value x = only_input(call);
  require(is_quantized(x), "{} has no quantisation", x);
  return call.real(0);
}

}  // namespace

Value lower(const Operation& operation, const Values& inputs, const Quantization& output) {
  return std::visit([&](const auto& op) { return lowered(op, Call(inputs, output)); }, operation);
}

std::string_view name_of(const Operation& operation) {
  constexpr std::array<std::string_view, std::variant_size_v<Operation>> names{"Conv2d",
                                                                               "TransposedConv2d",
                                                                               "DepthwiseConv2d",
                                                                               "Conv3d",
                                                                               "Pool2d",
                                                                               "Pool3d",
                                                                               "Resize",
                                                                               "Elementwise",
                                                                               "Fft1d",
                                                                               "Fft2d",
                                                                               "MatMul",
                                                                               "Softmax",
                                                                               "Reduce",
                                                                               "Permute",
                                                                               "Reshape",
                                                                               "Concat",
                                                                               "Cast",
                                                                               "Quantize",
                                                                               "Dequantize",
                                                                               "Slice",
                                                                               "Pad",
                                                                               "TopK",
                                                                               "Gather",
                                                                               "WarpAffine",
                                                                               "NonMaxSuppression"};
  return names[operation.index()];
}

std::optional<bool> allows_fast_math(const Operation& operation) {
  return std::visit(
      [](const auto& op) -> std::optional<bool> {
        if constexpr (requires { op.fast_math; }) return op.fast_math;
        return {};
      },
      operation);
}

TensorType type_of(const Description& description) {
  TensorType type{known(description.dtype, DataType::bfloat16, "type"), description.shape,
                  description.quantization};
  type.validate();
  return type;
}

}  // namespace fuselet::functions
