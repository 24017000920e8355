#include "import/onnx/rules/block_weights.h"

#include "ops/math/elementwise.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::onnx {
namespace {

/// Blocks of `size` elements along one axis of `integers`. The parameters must have that grid.
DequantizeBlocks blocks_along(Value integers, int64_t axis, int64_t size,
                              const Values& parameters) {
  DequantizeBlocks op{Shape(integers.rank(), 1)};
  op.block[integers.axis(axis)] = size;
  for (const Value parameter : parameters) {
    if (!parameter) continue;
    require(size > 0 && parameter.shape() == op.grid(integers.shape()),
            "{} does not fit blocks of {} along axis {} of {}", parameter, size, axis, integers);
  }
  return op;
}

/// ONNX Runtime packs zero points as it does the weights, with each row in whole bytes.
Value unpacked_zero_points(Value bytes, int64_t bits, Extent blocks) {
  return slice(bit_fields(bytes, bits), -1, 0, blocks);
}

Value middle_of(Graph& graph, int64_t bits) {
  return graph.scalar(DataType::float32, 1 << (bits - 1));
}

}  // namespace

Value constant_blocks(const Node& node) {
  const auto is_known = [](Value input) { return !input || input.constant(); };
  if (!node.has("block_size") || node.integer("block_size") == 0 || node[1].size() == 1 ||
      !is_8_bit(node[0].dtype()) || !std::ranges::all_of(node.inputs(), is_known)) {
    return {};
  }
  const Value zero_points = node[2] && node[2].size() != 1 ? node[2] : Value{};
  return emit(blocks_along(node[0], node.integer("axis", 1), node.integer("block_size"),
                           {node[1], zero_points}),
              {node[0], node[1], node[2]});
}

Value blocked_matmul(const Node& node) {
  // The levels below this one allow float16 and bfloat16, which are no quicker here.
  constexpr int64_t int8_level = 4;
  node.refuse_other_than("weight_prepacked", 0);
  const int64_t bits = node.integer("bits", 4);
  const int64_t depth = node.integer("K");
  const int64_t columns = node.integer("N");
  const int64_t block = node.integer("block_size");
  require(depth > 0 && columns > 0 && block > 0, "K, N and block_size must be positive");
  require(!node[4], "the input g_idx is not supported");
  const int64_t blocks = ceil_div(depth, block);
  const auto per_column = [&](Value v) { return reshape(v, {columns, -1}); };
  const Value integers = bit_fields(per_column(node[1]), bits);
  require(integers.extent(1) >= checked_mul(blocks, block),
          "the weights {} do not have {} blocks of {} in each column", node[1], blocks, block);
  Value zero_points = node[3] ? per_column(node[3]) : middle_of(node.graph(), bits);
  if (!is_float(zero_points.dtype())) zero_points = unpacked_zero_points(zero_points, bits, blocks);
  const BlockMatrix weights{{depth, block, static_cast<int>(bits)},
                            integers,
                            per_column(node[2]),
                            cast(zero_points, DataType::float32)};
  const bool may_round = node.integer("accuracy_level", 0) == int8_level;
  return weights.multiply(node[0], node[5], may_round ? Rounding::allowed : Rounding::never);
}

Value gather_blocks(const Node& node) {
  Value integers = node[0];
  const Value scales = node[2];
  Value zero_points = node[3];
  const int64_t bits = node.integer("bits", 4);
  const int gather_axis = integers.axis(node.integer("gather_axis", 0));
  const int block_axis = integers.axis(node.integer("quantize_axis", 1));
  const int64_t block = node.integer("block_size", 128);
  // Bytes hold several integers along the last axis. The 4-bit types have been widened already.
  const bool in_bytes = stored_bits(integers) == 8;
  require(in_bytes || bits == stored_bits(integers), "bits = {} does not fit {}", bits, integers);
  if (in_bytes) integers = bit_fields(integers, bits);
  if (in_bytes && zero_points)
    zero_points = unpacked_zero_points(zero_points, bits, scales.extent(-1));
  const DequantizeBlocks op = blocks_along(integers, block_axis, block, {scales, zero_points});
  if (!zero_points) zero_points = in_bytes ? middle_of(node.graph(), bits) : scalar_like(scales, 0);
  if (integers.rank() != 2 || gather_axis != 0 || block_axis != 1)
    return gather(emit(op, {integers, scales, zero_points}), node[1], gather_axis);
  const BlockMatrix table{{integers.extent(1), block, static_cast<int>(bits)},
                          integers,
                          scales,
                          cast(zero_points, DataType::float32)};
  return table.gather(node[1]);
}

}  // namespace fuselet::onnx
