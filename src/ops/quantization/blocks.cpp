#include "ops/quantization/blocks.h"

#include <algorithm>
#include <utility>

#include "base/odometer.h"
#include "graph/folding.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet {
namespace {

/// Checks the three operands of a matrix, which are inputs 1 to 3.
void check_rows(const BlockRows& rows, const Values& inputs) {
  const Value integers = inputs[1];
  require(rows.block > 0, "a block must have a positive size, not {}", rows.block);
  require(is_8_bit(integers.dtype()) && integers.rank() == 2 && integers.extent(1) >= rows.depth,
          "the weights {} do not have rows of {} integers", integers, rows.depth);
  const Extents grid{integers.extent(0), ceil_div(rows.depth, rows.block)};
  for (const Value parameter : {inputs[2], inputs[3]}) {
    require(parameter.dtype() == DataType::float32 &&
                (parameter.shape() == grid || (parameter == inputs[3] && parameter.size() == 1)),
            "{} must have a float32 for each of {} blocks", parameter, grid);
  }
}

Value real_rows(const BlockRows& rows, const Values& inputs) {
  return emit(DequantizeBlocks{{1, rows.block}},
              {slice(inputs[1], 1, 0, rows.depth), inputs[2], inputs[3]});
}

/// Undoes a transposition that made the constant, where there is one.
Value swapped_axes(Value matrix) {
  const ConstantPtr source = transposed_source(matrix);
  if (!source) return transpose(matrix, {1, 0});
  return matrix.graph().add_constant({matrix.dtype(), {matrix.extent(1), matrix.extent(0)}},
                                     source);
}

/// The extents of a block along both axes, if `parameters` are those of whole rows or columns.
std::optional<Shape> block_of_broadcast(const Shape& matrix, const Values& parameters) {
  Shape block = matrix;
  for (const Value parameter : parameters) {
    if (parameter.rank() > 2) return {};
    for (int axis = 0; axis < 2; ++axis) {
      if (with_rank(parameter, 2).extent(axis) > 1) block[axis] = 1;
    }
  }
  return block;
}

}  // namespace

Shape DequantizeBlocks::grid(const Shape& shape) const {
  require(!shape.empty() && block.size() == shape.size() && element_count(block) > 0,
          "blocks of {} do not fit {}", block, shape);
  Shape counts(shape.size());
  std::ranges::transform(shape, block, counts.begin(),
                         [](int64_t a, int64_t b) { return ceil_div(a, b); });
  return counts;
}

Types DequantizeBlocks::infer(const Values& inputs) const {
  require(is_8_bit(inputs[0].dtype()), "{} cannot be quantised in blocks", inputs[0]);
  require(static_cast<bool>(inputs[1]), "the scales of the blocks are missing");
  const Shape counts = grid(inputs[0].shape());
  for (const Value parameter : {inputs[1], inputs[2]}) {
    require(!parameter || parameter.size() == 1 || parameter.size() == element_count(counts),
            "{} does not fit {} blocks", parameter, counts);
  }
  return {{DataType::float32, inputs[0].shape()}};
}

void DequantizeBlocks::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const Shape counts = grid(shape);
  const std::vector<double> scales = inputs[1].read<double>();
  const std::vector<double> zeros = inputs[2].read<double>(1);
  const std::byte* from = inputs[0].data;
  auto* to = outputs[0].as<float>();
  std::vector<double> row(shape.back());
  for_each_position({shape.begin(), shape.end() - 1}, [&](const Ints& position) {
    size_t at = 0;
    for (size_t axis = 0; axis < position.size(); ++axis)
      at = (at + position[axis] / block[axis]) * counts[axis + 1];
    read_elements(inputs[0].dtype(), std::exchange(from, from + row.size()), 1, std::span(row));
    for (int64_t i = 0; i < shape.back(); ++at) {
      const double zero = zeros[at % zeros.size()];
      const double scale = scales[at % scales.size()];
      for (const int64_t end = std::min(i + block.back(), shape.back()); i < end; ++i)
        *to++ = static_cast<float>((row[i] - zero) * scale);
    }
  });
}

Types BlockMatMul::infer(const Values& inputs) const {
  check_rows(weights, inputs);
  const Value x = inputs[0];
  const Value bias = inputs[4];
  require(x.dtype() == DataType::float32 && x.extent(-1) == weights.depth,
          "the input {} must have rows of {} floats", x, weights.depth);
  Extents shape = x.shape();
  shape.back() = inputs[1].extent(0);
  require(!bias || (bias.dtype() == x.dtype() && bias.size() == shape.back()),
          "the bias {} must have {} elements of float32", bias, shape.back());
  return {{x.dtype(), std::move(shape)}};
}

Values BlockMatMul::decompose(const Values& inputs) const {
  return {fully_connected(inputs[0], real_rows(weights, inputs), inputs[4])};
}

Types BlockGather::infer(const Values& inputs) const {
  check_rows(table, inputs);
  require(is_integer(inputs[0].dtype()), "the indices {} must be integers", inputs[0]);
  Extents shape = inputs[0].shape();
  shape.emplace_back(table.depth);
  return {{DataType::float32, std::move(shape)}};
}

Values BlockGather::decompose(const Values& inputs) const {
  return {gather(real_rows(table, inputs), inputs[0], 0)};
}

Value BlockMatrix::real() const { return real_rows(rows, {{}, integers, scales, zero_points}); }

std::optional<BlockMatrix> BlockMatrix::behind_all(const Values& constants) {
  std::optional<BlockMatrix> all;
  std::array<Values, 3> parts;
  for (const Value constant : constants) {
    const std::optional<BlockMatrix> part = behind(constant);
    if (!part) return {};
    if (!all) all = part;
    if (part->rows.depth != all->rows.depth || part->rows.block != all->rows.block ||
        part->integers.dtype() != all->integers.dtype())
      return {};
    all->rows.bits = std::max(all->rows.bits, part->rows.bits);
    parts[0].push_back(part->integers);
    parts[1].push_back(part->scales);
    parts[2].push_back(broadcast_to(part->zero_points, part->scales.shape()));
  }
  if (!all) return {};
  return BlockMatrix{all->rows, concat(parts[0], 0), concat(parts[1], 0), concat(parts[2], 0)};
}

std::optional<BlockMatrix> BlockMatrix::behind(Value constant, bool along_columns) {
  if (!constant.constant() || constant.rank() != 2 || constant.dtype() != DataType::float32)
    return {};
  if (transposed_source(constant)) return behind(swapped_axes(constant), !along_columns);
  const Evaluation* evaluation = constant.constant()->evaluation();
  const Shape shape = constant.shape();
  if (evaluation == nullptr || evaluation->inputs.size() != 3 ||
      evaluation->input_types[0].shape != shape || !is_8_bit(evaluation->input_types[0].dtype)) {
    return {};
  }
  Graph& graph = constant.graph();
  Values operands;
  for (size_t i = 0; const ConstantPtr& input : evaluation->inputs) {
    const TensorType& type = evaluation->input_types[i++];
    operands.push_back(input ? graph.add_constant(type, input)
                             : graph.scalar(DataType::float32, 0));
  }

  std::optional<Shape> block;
  const auto* program = evaluation->op.as<Elementwise>();
  if (const auto* op = evaluation->op.as<DequantizeBlocks>()) {
    block = op->block;
  } else if (program != nullptr && program->program.code.size() == 4 &&
             program->program[3].op == ScalarOp::dequantize) {
    std::swap(operands[1], operands[2]);
    block = block_of_broadcast(shape, {operands[1], operands[2]});
  }
  const int across = along_columns ? 1 : 0;
  if (!block) return {};
  const Shape grid = DequantizeBlocks{*block}.grid(shape);
  // Rows that share a block get its parameters each.
  if ((*block)[across] != 1 && grid[across] != 1) return {};
  Shape per_row = grid;
  per_row[across] = shape[across];
  const auto as_rows = [&](Value matrix) { return along_columns ? swapped_axes(matrix) : matrix; };
  const auto parameter = [&](Value given) {
    const Shape own = given.size() == 1 ? Shape{1, 1} : grid;
    return as_rows(broadcast_to(reshape(cast(given, DataType::float32), own), per_row));
  };
  if (program != nullptr && (*block)[1 - across] == 1) return {};
  return BlockMatrix{
      {shape[1 - across], (*block)[1 - across], stored_bits(operands[0])},
      as_rows(operands[0]),
      parameter(operands[1]),
      operands[2].size() == 1 ? cast(operands[2], DataType::float32) : parameter(operands[2])};
}

}  // namespace fuselet
