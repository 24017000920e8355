#include "ops/signal/fourier_conv.h"

#include <algorithm>
#include <cmath>

#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/signal/fourier.h"

namespace fuselet {
namespace {

/// Along one axis. A block of `length` inputs gives `step` outputs.
struct Blocks {
  Blocks(const WindowAxis& along, int64_t input_extent)
      : outputs(along.output_extent(input_extent)), count(outputs) {
    if (along.size == 1) return;
    // Long enough for the overlap to be a small part, and even, as real transforms prefer.
    const int64_t even_step =
        ceil_div(outputs, ceil_div(outputs, std::max<int64_t>(7 * along.size, 256)));
    for (length = round_up(even_step + along.size - 1, 4);; length += 4) {
      int64_t rest = length;
      for (const int64_t prime : {2, 3, 5}) {
        while (rest % prime == 0) rest /= prime;
      }
      if (rest == 1) break;
    }
    step = length - along.size + 1;
    count = ceil_div(outputs, step);
  }

  int64_t outputs;
  int64_t count;
  int64_t length = 1;
  int64_t step = 1;
};

std::vector<Blocks> blocks_of(const Conv& op, Value x) {
  std::vector<Blocks> blocks;
  for (const WindowAxis& along : op.window)
    blocks.emplace_back(along, x.shape()[blocks.size() + 1]);
  return blocks;
}

/// Real [..., samples of each axis...] to the real and the imaginary parts of the spectrum.
std::pair<Value, Value> spectrum_of(Value x, const std::vector<Blocks>& blocks) {
  x = unsqueeze(x, {x.rank()});
  for (int64_t back = 1; back <= std::ssize(blocks); ++back)
    x = fourier(x, -1 - back, {blocks.end()[-back].length, back == 1});
  return {slice(x, -1, 0, 1), slice(x, -1, 1, 1)};
}

/// [batch, spatial axes..., channels] to [batch and blocks, channels, a block's samples...].
Value cut_into_blocks(Value x, const Conv& op, const std::vector<Blocks>& blocks) {
  x = move_axis(x, -1, 1);
  Ints before(2);
  Ints after(2);
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    const Blocks& along = blocks[axis];
    before.push_back(op.window[axis].pad_before);
    after.push_back((along.count - 1) * along.step + along.length - before.back() -
                    x.shape()[axis + 2]);
  }
  x = pad(x, before, after);
  const Ints dense = dense_strides(x.shape());
  StridedCopy copy{.extents = {x.extent(0)}, .strides = {dense[0]}};
  for (size_t axis = 0; axis < blocks.size(); ++axis) {
    copy.extents.push_back(blocks[axis].count);
    copy.strides.push_back(blocks[axis].step * dense[axis + 2]);
  }
  copy.shape = {element_count(copy.extents)};
  for (size_t axis = 1; axis < dense.size(); ++axis) {
    copy.shape.push_back(axis == 1 ? x.extent(1) : Extent(blocks[axis - 2].length));
    copy.extents.push_back(copy.shape.back());
    copy.strides.push_back(dense[axis]);
  }
  return emit(copy, {x});
}

/// The reverse, with only the outputs that are valid.
Value join_blocks(Value y, int64_t batch, const std::vector<Blocks>& blocks) {
  const int64_t rank = std::ssize(blocks);
  Shape split{batch};
  Shape joined{batch};
  Ints order{0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    y = slice(y, axis + 2, 0, blocks[axis].step);
    split.push_back(blocks[axis].count);
    joined.push_back(blocks[axis].count * blocks[axis].step);
    order.insert(order.end(), {axis + 1, rank + 2 + axis});
  }
  split.insert(split.end(), y.shape().begin() + 1, y.shape().end());
  joined.push_back(y.extent(1));
  order.push_back(rank + 1);
  y = reshape(transpose(reshape(y, split), order), joined);
  for (int64_t axis = 0; axis < rank; ++axis) y = slice(y, axis + 1, 0, blocks[axis].outputs);
  return y;
}

}  // namespace

std::optional<FourierConvWork> fourier_conv_work(const Node& node) {
  const auto* op = node.op.as<Conv>();
  const auto is_plain = [](const WindowAxis& along) {
    return along.stride == 1 && along.dilation == 1;
  };
  if (op == nullptr || node.outputs[0].dtype() != DataType::float32 ||
      node.outputs[0].size() == 0 || node.inputs[0].size() == 0 || !node.inputs[1].constant() ||
      op->window.empty() || op->window.size() > 3 || !std::ranges::all_of(op->window, is_plain)) {
    return {};
  }
  const Value x = node.inputs[0];
  const Value weights = node.inputs[1];
  double points = 1;
  auto count = static_cast<double>(x.extent(0));
  for (const Blocks& along : blocks_of(*op, x)) {
    points *= static_cast<double>(along.length);
    count *= static_cast<double>(along.count);
  }
  const auto pairs = static_cast<double>(weights.extent(0) * weights.extent(-1));
  return FourierConvWork{
      count * static_cast<double>(x.extent(-1) + weights.extent(0)) * points * std::log2(points),
      count * pairs * points / 2, pairs * points * 4};
}

Value fourier_conv(const Conv& op, const Values& inputs) {
  const std::vector<Blocks> blocks = blocks_of(op, inputs[0]);
  const Value weights = inputs[1];
  const auto [real, imaginary] = spectrum_of(cut_into_blocks(inputs[0], op, blocks), blocks);
  const auto [weight_real, weight_imaginary] = spectrum_of(move_axis(weights, -1, 1), blocks);

  // [blocks, groups, outputs of a group, inputs of a group, bins], with the weights conjugated.
  const int64_t depth = weights.extent(-1);
  const auto input = [&, count = real.extent(0)](Value part) {
    return reshape(part, {count, op.groups, 1, depth, -1});
  };
  const auto filter = [&](Value part) {
    return reshape(part, {op.groups, weights.extent(0) / op.groups, depth, -1});
  };
  Shape shape = real.shape();
  shape[1] = weights.extent(0);
  const auto summed = [&](Value terms) {
    return reshape(reduce(Reduction::sum, terms, {3}, true), shape);
  };
  Value y = concat(
      {summed(input(real) * filter(weight_real) + input(imaginary) * filter(weight_imaginary)),
       summed(input(imaginary) * filter(weight_real) - input(real) * filter(weight_imaginary))},
      -1);

  for (int64_t axis = 0; axis + 1 < std::ssize(blocks); ++axis)
    y = fourier(y, axis + 2, {.length = blocks[axis].length, .inverse = true});
  y = join_blocks(squeeze(real_inverse_fourier(y, -2, blocks.back().length), {-1}),
                  inputs[0].extent(0), blocks);
  return inputs[2] ? y + reshape(inputs[2], {-1}) : y;
}

}  // namespace fuselet
