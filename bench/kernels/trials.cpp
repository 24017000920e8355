#include "trials.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "base/buffer.h"

namespace fuselet::kernels {
namespace {

/// Every tile's height divides this.
constexpr Index gemm_rows = 48;
constexpr Index depthwise_pixels = 56;
constexpr Index depthwise_channels = 32;

/// Memory for all of a trial's operands, which its copies share.
class Operands {
 public:
  /// Its floats are so small that sums stay normal numbers, and no byte of them is zero.
  Byte* take(Index bytes) {
    const Buffer& buffer = *buffers_.emplace_back(std::make_shared<Buffer>(bytes));
    std::fill_n(buffer.as<float>(), bytes / 4, 1.2345e-12F);
    return buffer.data();
  }

  /// A bias and a ReLU for floats. A bias and requantisation for integers.
  Finish finish(const Words& words, Index channels) {
    const Byte* bias = take(channels * 4);
    if (words.elements == 1) return {.bias = bias, .min = 0};
    const auto* factors = reinterpret_cast<const float*>(take(channels * 4));
    return {.bias = bias, .factors = factors, .to_bytes = true};
  }

 private:
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

Trial peak_trial(const Words& words) {
  constexpr Index turns = 512;
  Operands operands;
  Byte* memory = operands.take(4096);
  return {"peak, GMAC/s", turns * words.peak.words_per_turn * words.elements,
          [operands, memory, run = words.peak.run] { run(memory, turns); }};
}

Trial gemm_trial(const Kernels& table, const Words& words, Index width, Index depth) {
  static constexpr Index only_tap = 0;
  const Index channels = width * table.lanes;
  Operands operands;
  const Gemm gemm{.input = operands.take(gemm_rows * depth * 4),
                  .row_stride = depth * 4,
                  .rows = gemm_rows,
                  .taps = &only_tap,
                  .depth = depth,
                  .panel = operands.take(depth * channels * 4),
                  .channels = channels,
                  .output = operands.take(gemm_rows * channels * 4),
                  .output_stride = channels * (words.elements == 1 ? 4 : 1),
                  .finish = operands.finish(words, channels)};
  return {fmt::format("gemm, {}, depth {}", width > 3 ? "widest" : fmt::format("width {}", width),
                      depth),
          gemm_rows * depth * words.elements * channels,
          [operands, gemm, run = words.kernels.gemm[width - 1]] { run(gemm); }};
}

std::function<void()> float_depthwise(const Kernels& table, const Words& words, Index size,
                                      Index stride) {
  constexpr Index pixel_bytes = depthwise_channels * 4;
  const Index width = depthwise_pixels * stride;
  Operands operands;
  const Depthwise row{.input = operands.take(size * width * pixel_bytes),
                      .rows = size,
                      .row_stride = width * pixel_bytes,
                      .pixel_stride = pixel_bytes,
                      .input_width = width,
                      .first_column = -(size / 2),
                      .size = size,
                      .stride = stride,
                      .weights = operands.take(size * size * pixel_bytes),
                      .tap_stride = pixel_bytes,
                      .pixels = depthwise_pixels,
                      .channels = depthwise_channels,
                      .output = operands.take(depthwise_pixels * pixel_bytes),
                      .output_stride = pixel_bytes,
                      .finish = operands.finish(words, depthwise_channels)};
  return [operands, row, run = table.depthwise] { run(row); };
}

/// Includes turning the `stride` new input rows of each output row into words.
std::function<void()> integer_depthwise(const Words& words, Index size, Index stride) {
  constexpr Index word_bytes = depthwise_channels * 4;
  const Index width = depthwise_pixels * stride;
  const Index row_words = (width + size) / 2 + 1;
  // On a stride of 1, an odd output shares its even neighbour's words, one column further in.
  const Index row_taps = ceil_div(size + (stride == 1 ? 1 : 0), words.elements);
  Operands operands;
  Byte* rows = operands.take(size * row_words * word_bytes);
  const auto taps = std::make_shared<std::vector<const Byte*>>();
  for (Index y = 0; y < size; ++y) {
    for (Index tap = 0; tap < row_taps; ++tap) {
      const Byte* even = rows + (y * row_words + tap * words.elements / 2) * word_bytes;
      taps->insert(taps->end(), {even, even + stride / 2 * word_bytes});
    }
  }
  const WordRow input{.input = operands.take(width * depthwise_channels),
                      .pixel_stride = depthwise_channels,
                      .input_width = width,
                      .first_column = -(size / 2),
                      .words = row_words,
                      .channels = depthwise_channels,
                      .output = rows};
  const WordDepthwise row{.taps = taps->data(),
                          .tap_count = size * row_taps,
                          .shared = stride == 1,
                          .three_wide = size == 3,
                          .pair_stride = stride * word_bytes,
                          .weights = operands.take(size * row_taps * 2 * word_bytes),
                          .pixels = depthwise_pixels,
                          .channels = depthwise_channels,
                          .output = operands.take(depthwise_pixels * depthwise_channels),
                          .output_stride = depthwise_channels,
                          .finish = operands.finish(words, depthwise_channels)};
  return [operands, taps, input, row, stride, kernels = words.kernels] {
    for (Index y = 0; y < stride; ++y) kernels.make_words(input);
    kernels.depthwise(row);
  };
}

Trial depthwise_trial(const Kernels& table, const Words& words, Index size, Index stride) {
  return {fmt::format("depthwise {0}x{0}, stride {1}", size, stride),
          depthwise_pixels * depthwise_channels * size * size,
          words.elements == 1 ? float_depthwise(table, words, size, stride)
                              : integer_depthwise(words, size, stride)};
}

}  // namespace

std::vector<Trial> make_trials(const Kernels& table, const Words& words) {
  std::vector<Trial> trials{peak_trial(words)};
  for (const Index depth : {256, 32}) {
    for (Index width = 1; width <= 3; ++width)
      trials.push_back(gemm_trial(table, words, width, depth));
    trials.push_back(gemm_trial(table, words, words.kernels.widest, depth));
  }
  for (const Index stride : {1, 2}) {
    for (const Index size : {3, 5}) trials.push_back(depthwise_trial(table, words, size, stride));
  }
  trials.push_back(depthwise_trial(table, words, 7, 1));
  return trials;
}

}  // namespace fuselet::kernels
