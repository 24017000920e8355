// Convolution and the matrix product. Both take (x, weights, bias, x's zero point, the weights'
// zero points), of which the last three may be left out. The bias has an element per output
// channel, x one zero point, and the weights one in all or one per output channel.
//
// Floats give their own type. Integers give sums of (x - zero) * (weight - zero) in the type of the
// bias, int32 or int64. Without a bias, that is int64 where x has 16 or 64 bits, and int32
// otherwise. A sum that does not fit wraps around.
#pragma once

#include "graph/graph.h"
#include "ops/layers/window.h"

namespace fuselet {

/// [batch, spatial axes..., channels] with weights [output channels, window..., channels / groups].
/// Padding counts as x's zero point.
struct Conv {
  static constexpr std::string_view name = "Conv";
  Window window{};
  int64_t groups = 1;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// [..., rows, depth] times [..., depth, columns], with the leading axes broadcast.
struct MatMul {
  static constexpr std::string_view name = "MatMul";
  /// The weights are [..., columns, depth].
  bool transposed_weights = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Whether the node is a `Conv` or a `MatMul`.
bool is_product(const Node& node);
/// The axis of such a node's weights that counts output channels.
int output_channel_axis(const Node& node);

DataType accumulator_type(DataType x);

/// Those that count a `MatMul`'s matrices.
template <class List>
List leading_axes(const List& shape) {
  return {shape.begin(), shape.end() - 2};
}

/// The window's sizes must be those of the weights.
inline Value conv(Value x, Value weights, Value bias, const Conv& op) {
  return emit(op, {x, weights, bias, {}, {}});
}

/// As NumPy's, so either operand may be a vector.
Value matmul(Value a, Value b);

/// x [..., depth] times weights [units, depth], plus an optional bias.
Value fully_connected(Value x, Value weights, Value bias);

}  // namespace fuselet
