// Layers that run as one step.
#include "backends/cases/cases.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"

namespace fuselet::test {
namespace {

Value relu6(Builder& b, Value x) { return b.passed_on(clamp(x, 0, 6)); }

Values inverted_residual(Builder& b) {
  const Value x = b.activation({1, b.between(30, 60), b.between(30, 60), b.pick({8, 11, 16, 24})});
  const int64_t stride = b.between(1, 2);
  Value y = relu6(b, b.pointwise(x, x.extent(-1) * b.between(2, 4)));
  y = relu6(b, depthwise(b, y, same_window(y, b.pick({3, 3, 5}), stride)));
  y = b.pointwise(y, stride == 1 ? x.extent(-1).seen() : b.channels(32));
  return {b.stored(stride == 1 ? b.passed_on(y) + x : y)};
}

Values separable_layers(Builder& b) {
  Value x = b.activation({b.between(1, 2), b.between(30, 60), b.between(30, 60), 3});
  if (b.one_in(2)) x = transpose(b.activation(permuted(x.shape(), {0, 3, 1, 2})), {0, 2, 3, 1});
  x = relu6(b, b.convolve(x, b.pick({8, 16, 19}), {same_window(x, 3, 2)}));
  for (const int64_t stride : {1, 2}) {
    x = relu6(b, depthwise(b, x, same_window(x, 3, stride)));
    x = relu6(b, b.pointwise(x, b.channels(48)));
  }
  return {b.stored(x)};
}

/// A convolution as an ONNX file has it, with planes on both sides.
Values between_planes(Builder& b, int64_t groups, int64_t group_size, int64_t window) {
  const Value planes =
      b.activation({b.between(1, 2), groups * group_size, b.between(14, 40), b.between(14, 40)});
  const Value x = move_axis(planes, 1, -1);
  const int64_t outputs = groups * (groups > 1 ? b.between(1, 4) : b.channels(40));
  const Value y = b.convolve(x, outputs, {same_window(x, window), groups});
  return {b.stored(clamp(move_axis(y, -1, 1), 0, 6))};
}

Values window_between_planes(Builder& b) { return between_planes(b, 1, b.between(2, 9), 2); }
Values pointwise_between_planes(Builder& b) {
  return between_planes(b, b.between(1, 2), b.between(5, 40), 1);
}
Values narrow_groups_between_planes(Builder& b) {
  return between_planes(b, b.between(2, 5), b.between(2, 4), 1);
}

/// Its outer taps meet only padding.
Values dilated_on_a_small_image(Builder& b) {
  const int64_t dilation = b.between(3, 9);
  const WindowAxis along{5, b.between(1, 2), dilation, 2 * dilation,
                         2 * dilation + b.between(0, 2)};
  const Value x = b.activation({b.between(1, 2), b.between(1, 7), b.between(1, 7), b.channels(20)});
  return {b.stored(b.convolve(x, b.channels(20), {{along, along}}))};
}

Values winograd_in_bands(Builder& b) {
  Value x = b.activation({b.between(1, 2), b.between(13, 30), b.between(9, 20), 16});
  x = relu6(b, b.pointwise(x, 32));
  for (int64_t left = b.between(1, 2); left > 0; --left) {
    x = relu6(b, b.convolve(x, 32, {b.one_in(3) ? Window(2, {3}) : same_window(x, 3)}));
  }
  return {b.stored(b.one_in(2) ? x : b.pointwise(x, b.channels(20)))};
}

/// With a tiny cache, not one row of these fits.
Values wide_rows(Builder& b) {
  Value x = b.activation({b.between(1, 2), b.between(8, 12), b.between(300, 600), b.between(1, 3)});
  for (int left = 4; left > 0; --left) {
    const Window window{b.window_axis(x.extent(1), 2), b.window_axis(x.extent(2), 3)};
    const int64_t kind = b.between(0, 3);
    if (kind == 0) x = b.convolve(x, b.between(1, 3), {window});
    if (kind == 1) x = depthwise(b, x, window);
    if (kind == 2) x = emit(Pool{Reduction::max, same_window(x, 2, b.between(1, 2))}, {x});
    x = relu6(b, kind == 3 ? b.pointwise(x, b.between(2, 5)) : x);
  }
  return {b.stored(x)};
}

Values squeeze_and_excite(Builder& b) {
  const Value x =
      b.activation({b.between(1, 3), b.between(3, 19), b.between(3, 19), b.channels(90) + 24});
  const Value squeezed = b.passed_on(reduce(Reduction::mean, x, {1, 2}, true));
  const Value scores = b.passed_on(b.pointwise(squeezed, x.extent(-1)));
  const Value gate = b.passed_on(clamp(scores, 0, 1));
  const Value y = b.pointwise(b.passed_on(b.one_in(2) ? x * gate : gate * x),
                              b.pick<int64_t>({x.extent(-1), 9}));
  return {b.stored(y.shape() == x.shape() ? b.passed_on(y) + x : y)};
}

/// The gate on its weights keeps it from being the operator.
Values gated_attention(Builder& b) {
  const int64_t batch = b.between(1, 2);
  const int64_t heads = b.pick({1, 2, 5});
  const int64_t depth = b.channels(20);
  const int64_t queries = b.pick({1, 7, 24, 130});
  const int64_t keys = b.channels(70);
  const auto of_heads = [&](int64_t tokens, const Ints& order) {
    return transpose(
        reshape(b.activation({batch, tokens, heads * depth}), {batch, tokens, heads, depth}),
        order);
  };
  Value scores = matmul(of_heads(queries, {0, 2, 1, 3}), of_heads(keys, {0, 2, 3, 1})) * 0.25;
  if (b.one_in(2)) scores = scores + b.activation({batch, 1, 1, keys});
  if (b.one_in(2)) scores = scores + b.parameter({queries, keys});
  return {transpose(matmul(softmax(scores, -1) * b.parameter({keys}), of_heads(keys, {0, 2, 1, 3})),
                    {0, 2, 1, 3})};
}

}  // namespace

Cases fusion_cases() {
  return {
      through("in bands", "expand_depthwise_project", inverted_residual, 3, floats_and_quantized),
      through("planes_to_pixels", "separable_layers", separable_layers, 6, floats_and_quantized),
      through("pixels_to_planes", "window_between_planes", window_between_planes, 6,
              floats_and_quantized),
      through("batched_gemm", "pointwise_between_planes", pointwise_between_planes, 8),
      through("blend_rows", "narrow_groups_between_planes", narrow_groups_between_planes, 8),
      through("gemm", "dilated_on_a_small_image", dilated_on_a_small_image, 12,
              floats_and_quantized),
      through(" | winograd", "winograd_in_bands", winograd_in_bands, 6,
              {DataType::float32, DataType::int8}),
      through("in bands", "wide_rows_in_strips", wide_rows, 12, floats_and_quantized),
      through(", then gemm", "squeeze_and_excite", squeeze_and_excite, 6, floats_and_quantized),
      through(" | batched_gemm", "gated_attention", gated_attention, 16),
  };
}

}  // namespace fuselet::test
