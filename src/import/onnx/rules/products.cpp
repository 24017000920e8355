// Convolutions and matrix products, of floats and of integers.

#include <array>
#include <cmath>

#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/math/determinant.h"
#include "ops/math/einsum.h"
#include "ops/math/elementwise.h"
#include "ops/movement/gather.h"
#include "ops/sequence/scan.h"

namespace fuselet::onnx {
namespace {

Value convolve(const Node& node, Value bias, Value x_zero, Value weights_zero) {
  const Value x = channels_last(node[0]);
  const Value weights = channels_last(node[1]);
  return channels_first(emit(conv_of(node, x, weights), {x, weights, bias, x_zero, weights_zero}));
}

Value gemm_rule(const Node& node) {
  for (const std::string_view name : {"alpha", "beta"}) {
    const double factor = node.real(name, 1);
    require(is_float(node[0].dtype()) || factor == std::trunc(factor),
            "{} = {} is not supported on integers", name, factor);
  }
  const double beta = node.real("beta", 1);
  Value c = node[2];
  if (beta == 0) c = {};
  if (c && beta != 1) c = c * beta;
  return gemm(node, node[0], node[1], c);
}

Value integer_matmul(const Node& node) {
  const Value a = node[0];
  const Value b = node[1];
  const bool is_plain = a.rank() >= 2 && b.rank() >= 2 && (!node[2] || node[2].size() == 1) &&
                        (!node[3] || node[3].rank() <= 1);
  if (is_plain) return emit(MatMul{}, {a, b, {}, node[2], node[3]});
  const auto centred = [](Value x, Value zero) {
    x = cast(x, DataType::int32);
    return zero ? x - cast(zero, DataType::int32) : x;
  };
  return matmul(centred(a, per_row(node[2])), centred(b, node[3]));
}

/// Each token takes a turn, so that only the matrices which it selects are copied at one time.
Value grouped_matmul(const Node& node) {
  const Value x = node[0];
  const Value weights = node[1];
  const Value groups = node[2];
  require(
      x.rank() == 2 && weights.rank() == 3 && groups.rank() == 2 && groups.extent(0) == x.extent(0),
      "the tokens {}, the weights {} and the group indices {} do not fit together", x, weights,
      groups);
  const MatMul op{.transposed_weights = node.flag("transB")};
  const Extents shape{x.extent(0), groups.extent(1), weights.extent(op.transposed_weights ? 1 : 2)};
  const Value bias = node[3];
  if (groups.size() == 0) return broadcast_to(scalar_like(x, 0), shape);
  const Values stacks = scan({}, {unsqueeze(x, {1}), groups}, false, [&](const Values& turn) {
    return Values{
        emit(op, {turn[0], gather(weights, turn[1], 0, NegativeIndex::is_error), {}, {}, {}})};
  });
  const Value y = cast(reshape(stacks[0], shape), x.dtype());
  return bias ? y + gather(bias, groups, 0, NegativeIndex::is_error) : y;
}

constexpr auto product_table = std::to_array<Rule>({
    {"Conv", 3, "auto_pad dilations group kernel_shape pads strides",
     [](const Node& n) { return convolve(n, n[2], {}, {}); }},
    {"ConvInteger", 4, "auto_pad dilations group kernel_shape pads strides",
     [](const Node& n) { return convolve(n, {}, n[2], n[3]); }},
    {"Det", 1, "", [](const Node& n) { return emit(Determinant{}, {n[0]}); }},
    {"Einsum", any_number, "equation",
     [](const Node& n) { return einsum(n.string("equation"), n.inputs()); }},
    {"Gemm", 3, "alpha beta transA transB", gemm_rule},
    {"GroupedMatMul", 4, "transB", grouped_matmul},
    {"MatMul", 2, "", [](const Node& n) { return cast(matmul(n[0], n[1]), n[0].dtype()); }},
    {"MatMulInteger", 4, "", integer_matmul},
});

}  // namespace

Rules product_rules() { return product_table; }

}  // namespace fuselet::onnx
