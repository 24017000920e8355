// Convolutions and matrix products, alone and with epilogues.
#include "backends/cases/cases.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/quantization/quantize.h"
#include "ops/sequence/usual_cells.h"

namespace fuselet::test {
namespace {

Value image(Builder& b, int64_t rank, int64_t longest, int64_t channels) {
  Shape shape = b.shape(rank + 2, longest);
  shape.front() = b.pick({1, 1, 2, 3});
  shape.back() = channels;
  return b.activation(shape);
}

Window any_window(Builder& b, Value x, int64_t largest) {
  Window window;
  for (int axis = 1; axis < x.rank() - 1; ++axis) {
    window.push_back(b.window_axis(x.extent(axis), largest));
  }
  return window;
}

Value convolution(Builder& b, Value x, int64_t outputs, int64_t largest, int64_t groups = 1) {
  return b.convolve(x, outputs, {any_window(b, x, largest), groups});
}

/// One layer of each kind that takes an epilogue.
Value any_product(Builder& b) {
  const Value x = image(b, 2, 10, b.channels(70));
  switch (b.between(0, 4)) {
    case 0:
      return convolution(b, x, b.channels(70), 3);
    case 1:
      return b.pointwise(x, b.channels());
    case 2:
      return b.connect(x, b.channels());
    case 3:
      return depthwise(b, x, same_window(x, 3, b.between(1, 2)));
    default:
      return depthwise(b, x, any_window(b, x, 4), b.between(1, 2));
  }
}

Case epilogue(const std::string& name, Value (*apply)(Builder&, Value)) {
  return {"epilogue_" + name,
          [=](Builder& b) -> Values { return {b.stored(apply(b, b.passed_on(any_product(b))))}; }};
}

/// Gives the exact sums of integers, with the extreme values that saturating instructions get
/// wrong.
Values integer_sums(Builder& b, bool extreme, bool zero_point_is_input) {
  const auto range = [&](DataType dtype) {
    const auto low = static_cast<double>(lowest_integer(dtype));
    const double end = dtype == DataType::int8 && b.one_in(2) ? low : low + 255;
    return extreme ? std::pair(end, end) : std::pair(low, low + 255);
  };
  const auto constant = [&](DataType dtype, const Shape& shape) {
    const auto [low, high] = range(dtype);
    return b.constant({dtype, shape}, low, high);
  };
  const int64_t kind = b.between(0, 2);
  const int64_t depth = b.channels(70);
  const int64_t outputs = kind == 1 ? depth : b.channels(70);
  const auto [low, high] = range(b.dtype());
  const Value x = b.input({b.dtype(), {1, b.between(1, 9), b.between(1, 9), depth}}, low, high);
  const DataType weight_type = b.pick({DataType::int8, DataType::uint8});
  const Value zero = zero_point_is_input ? b.input({b.dtype()}) : constant(b.dtype(), {});
  const Value weight_zero =
      b.one_in(2) ? Value() : constant(weight_type, b.one_in(2) ? Shape{} : Shape{outputs});
  const Value bias = b.constant({DataType::int32, {outputs}}, -9999, 9999);
  if (kind == 2) {
    return {emit(MatMul{}, {x, constant(weight_type, {depth, outputs}), bias, zero, weight_zero})};
  }
  const Conv op{any_window(b, x, 3), kind == 1 ? depth : 1};
  const Value weights =
      constant(weight_type, {outputs, op.window[0].size, op.window[1].size, depth / op.groups});
  return {emit(op, {x, weights, bias, zero, weight_zero})};
}

/// Older x86 multiplies bytes as they are where no two products can overflow 16 bits.
Values sums_of_small_weights(Builder& b) {
  const int64_t depth = b.channels(300);
  const int64_t outputs = b.channels(70);
  const auto least = static_cast<double>(lowest_integer(b.dtype()));
  const Value x = b.input({b.dtype(), {1, b.between(1, 5), b.between(1, 5), depth}},
                          least + b.pick({0, 255}), least + 255);
  const DataType weight_type = b.pick({DataType::int8, DataType::uint8});
  const double middle = weight_type == DataType::uint8 ? 128 : 0;
  const double largest = b.pick({64, 64, 65});
  const double low = middle + largest * b.pick({-1, -1, 1});
  const double high = std::max(low, middle + largest * b.pick({-1, 1, 1}));
  const Value zero = b.input({b.dtype()});
  const Value weight_zero = b.constant({weight_type}, middle, middle);
  const Conv op{any_window(b, x, 2)};
  const Shape shape{outputs, op.window[0].size, op.window[1].size, depth};
  return {emit(op, {x, b.constant({weight_type, shape}, low, high), {}, zero, weight_zero})};
}

/// With one scale for a matrix, most weights are tiny. A few runs of the largest are the excess.
Values sums_with_outliers(Builder& b) {
  const int64_t depth = 8 * b.between(2, 40);
  const int64_t outputs = 16 + b.channels(70);
  const auto least = static_cast<double>(lowest_integer(b.dtype()));
  const Value x = b.input({b.dtype(), {b.pick({1, 2, 3, 9, 30}), depth}}, least + b.pick({0, 255}),
                          least + 255);
  Ints weights(outputs * depth);
  for (int64_t& weight : weights) weight = b.between(-20, 20);
  for (int64_t runs = std::ssize(weights) / 200; runs > 0; --runs)
    std::fill_n(&weights[b.between(0, std::ssize(weights) - 8)], b.between(1, 8),
                b.pick({-128, 127}));
  return {emit(MatMul{.transposed_weights = true},
               {x,
                b.graph().constant(DataType::int8, {outputs, depth}, weights),
                {},
                b.input({b.dtype()}),
                {}})};
}

Values usual_cell(Builder& b) {
  const bool is_lstm = b.one_in(2);
  const int64_t units = b.channels(200);
  const int64_t sums = (is_lstm ? 4 : 3) * units;
  const Shape state{b.pick({1, 1, 2, 3, 7}), units};
  Values inputs{b.activation({b.between(1, 5), state[0], sums}),
                b.constant({DataType::float32, {sums, units}}, -0.1, 0.1), b.activation(state)};
  inputs.push_back(is_lstm ? b.activation(state) : b.parameter({sums}));
  const bool is_backward = b.one_in(2);
  return b.graph().add(is_lstm ? Operator(Lstm{is_backward}) : Operator(Gru{is_backward}), inputs);
}

/// AMX loads 16 evenly spaced rows at once, across the ends of an image's rows and up to the last.
Values conv_of_uneven_rows(Builder& b) {
  const int64_t depth = 4 * b.pick({4, 5, 16, 17, 18, 32});
  const Value x = b.activation({1, b.between(4, 34), b.pick({1, 2, 5, 7, 15, 16, 17}), depth});
  return {b.stored(convolution(b, x, b.channels(70), b.pick({1, 3, 3})))};
}

Values batched_product(Builder& b) {
  const int64_t depth = b.channels(70);
  const int64_t columns = b.channels(100);
  const bool transposed = b.one_in(2);
  const Value x = b.activation({b.pick({1, 2}), b.pick({1, 3}), b.channels(40), depth});
  const Shape shape{b.pick({1, 2}), b.pick({1, 3}), transposed ? columns : depth,
                    transposed ? depth : columns};
  const Value weights = b.one_in(4) ? b.parameter(shape) : b.activation(shape);
  const Value bias = b.one_in(2) ? b.activation({columns}) : Value();
  const Value y = emit(MatMul{transposed}, {x, weights, bias, {}, {}});
  return {b.one_in(2) ? y : clamp(y + b.activation(y.shape()), 0, 6)};
}

Values winograd_in_3d(Builder& b) {
  const Value x = b.activation(
      {b.between(1, 2), b.between(1, 4), b.between(9, 17), b.between(9, 17), b.pick({16, 21})});
  Window window(3, {.size = 3, .pad_before = 1, .pad_after = b.between(0, 2)});
  window[0] = b.window_axis(x.extent(1), 3);
  window[0].pad_after += b.between(0, 3);
  return {b.convolve(x, b.pick({32, 41}), {window})};
}

Values winograd_along_rows(Builder& b) {
  Shape shape{b.between(1, 2), b.between(60, 130), b.pick({48, 53})};
  Window window{{b.pick({3, 5, 6, 7, 11}), 1, b.between(1, 5), b.between(0, 20), b.between(0, 20)}};
  if (b.one_in(2)) {
    shape.insert(shape.begin() + 1, b.between(2, 4));
    window.insert(window.begin(), b.window_axis(shape[1], 2));
  }
  const Value y = b.convolve(b.activation(shape), b.pick({64, 75}), {window});
  return {b.one_in(2) ? y : clamp(y + b.activation(y.shape()), 0, 6)};
}

Values narrow_groups(Builder& b) {
  const int64_t groups = b.between(2, 40);
  const Value x = image(b, b.between(1, 2), 15, groups * b.pick({2, 2, 4, 8}));
  return {clamp(convolution(b, x, x.extent(-1), 3, groups), -1, 6)};
}

/// The extremes give the largest sums that the transforms must hold.
Values winograd_of_integers(Builder& b) {
  const bool extreme = b.one_in(4);
  const int64_t depth = extreme ? 917 : b.between(24, 70);
  const auto highest = static_cast<double>(highest_integer(b.dtype()));
  const Value x = b.input(
      {b.dtype(), {b.between(1, 2), b.between(5, 8), b.between(5, extreme ? 6 : 14), depth}},
      extreme ? highest : highest - 255, highest);
  const Value weights =
      b.constant({DataType::uint8, {b.between(24, 40), 3, 3, depth}}, extreme ? 255 : 0, 255);
  return {emit(Conv{b.one_in(3) ? Window(2, {3}) : same_window(x, 3)},
               {x, weights, {}, b.input({b.dtype()}), {}})};
}

Values residual_with_added_channels(Builder& b) {
  const Value x = image(b, 2, 12, b.channels(40));
  const int64_t added = b.between(1, 40);
  const Value y = b.pointwise(depthwise(b, x, same_window(x, 3)), x.extent(-1) + added);
  return {clamp(y + pad(x, {0, 0, 0, 0}, {0, 0, 0, added}), 0, infinity)};
}

/// As exporters spell it, between two products.
Values layer_norm(Builder& b) {
  const Value x = b.pointwise(image(b, 2, 12, 8), b.channels() + 3) + 5;
  const Value centred = x - reduce(Reduction::mean, x, {-1}, true);
  const Value square =
      b.one_in(2) ? centred * centred : compute(ScalarOp::pow, {centred, scalar_like(x, 2)});
  const Value deviation =
      compute(ScalarOp::sqrt, {reduce(Reduction::mean, square, {-1}, true) + 1e-2});
  const Value scores = b.one_in(2) ? centred / deviation : centred * (1 / deviation);
  return {b.connect(scores * b.parameter({x.extent(-1)}) + b.parameter({x.extent(-1)}),
                    b.channels(20))};
}

Values product_of_int16(Builder& b) {
  const int64_t depth = b.channels(50);
  const int64_t groups = b.pick<int64_t>({1, depth});
  const int64_t outputs = groups == 1 ? b.channels(70) : depth * b.between(1, 2);
  const Value q = b.input({DataType::int16, {1, b.between(1, 12), b.between(1, 12), depth}});
  const Conv op{any_window(b, q, 3), groups};
  const Value weights = b.constant(
      {DataType::int8, {outputs, op.window[0].size, op.window[1].size, depth / groups}}, -128, 127);
  const Value y = conv(dequantize(q, {{1e-4F}, {0}}), dequantize(weights, {{0.01F}, {0}}), {}, op);
  return {quantize(clamp(y, 0, infinity), DataType::int16, {{1e-3F}, {0}})};
}

}  // namespace

Values conv_with_a_large_window(Builder& b) {
  const int64_t groups = b.between(1, 2);
  const auto padded = [&](int64_t size) {
    return WindowAxis{size, 1, 1, b.between(0, 12), b.between(0, 12)};
  };
  if (b.one_in(2)) {
    const Value x = b.activation({1, b.between(110, 120), b.between(110, 120), groups});
    return {
        b.convolve(x, groups, {{padded(b.between(39, 43)), padded(b.between(39, 43))}, groups})};
  }
  Shape shape{b.between(1, 2), b.between(5000, 9000), groups * b.between(1, 2)};
  Window window{padded(b.between(900, 1000))};
  if (b.one_in(2)) {
    shape.insert(shape.begin() + 1, 1);
    window.insert(window.begin(), WindowAxis{});
  }
  return {b.convolve(b.activation(shape), groups * b.between(1, 2), {window, groups})};
}

Cases product_cases() {
  return {
      through("winograd4x4", "winograd_in_3d", winograd_in_3d, 6),
      through("winograd1x4", "winograd_along_rows", winograd_along_rows, 10),
      through("narrow_groups", "narrow_groups", narrow_groups, 16),
      {.name = "winograd_of_integers",
       .recipe = winograd_of_integers,
       .dtypes = quantized,
       .kernel = "winograd2x2_i16",
       .kernel_with_dot_products = "indirect_gemm"},

      through(
          "indirect_dots", "conv_to_few_channels",
          [](Builder& b) -> Values {
            const int64_t groups = b.pick({1, 1, 2});
            const Value x = image(b, b.between(1, 3), 9, groups * (b.channels(70) + 8));
            return {b.stored(clamp(convolution(b, x, groups * b.between(1, 7), 3, groups), -1, 6))};
          },
          12, floats_and_quantized),
      through(
          "[dots_f32", "pointwise_to_few_channels",
          [](Builder& b) -> Values {
            const Value y = b.pointwise(image(b, 2, 14, b.channels(300) + 30), b.between(1, 9));
            return {b.stored(b.passed_on(y) + b.activation(y.shape()))};
          },
          8, floats_and_quantized),
      {"depthwise_of_wide_or_dilated_windows",
       [](Builder& b) -> Values {
         const Value x = b.activation({1, b.between(1, 5), b.between(40, 70), b.channels(40)});
         Window window = any_window(b, x, 3);
         window[1] = {b.between(1, 13), b.pick({1, 1, 2}), b.pick({1, 1, 2, 3}), b.between(0, 20),
                      b.between(0, 20)};
         const Value y = b.passed_on(depthwise(b, x, window));
         return {b.stored(y + b.activation(y.shape()))};
       },
       24, floats},
      through(
          "winograd2x2", "winograd_of_small_images",
          [](Builder& b) -> Values {
            const Value x =
                b.activation({b.between(2, 5), b.between(2, 3), b.between(2, 6), b.pick({64, 71})});
            return {b.convolve(x, 64, {same_window(x, 3)})};
          },
          6),
      through("then max(add(x0, x1), 0)", "residual_with_added_channels",
              residual_with_added_channels, 10),
      through("standardize", "layer_norm", layer_norm, 10),
      through("depthwise_i16", "product_of_int16", product_of_int16, 16, {DataType::int16}),
      {"conv_1d",
       [](Builder& b) -> Values {
         const Value x = image(b, 1, 60, b.channels());
         return {b.stored(convolution(b, x, b.channels(), 7))};
       }},
      {"conv_2d",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 12, b.channels());
         return {b.stored(convolution(b, x, b.channels(), 4))};
       },
       16},
      {"conv_3d",
       [](Builder& b) -> Values {
         const Value x = image(b, 3, 7, b.channels(20));
         return {b.stored(convolution(b, x, b.channels(40), 3))};
       }},
      {"conv_of_few_channels",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 40, b.between(1, 4));
         return {b.stored(convolution(b, x, b.channels(40), 7))};
       }},
      {"conv_of_wide_rows",
       [](Builder& b) -> Values {
         const Value x = b.activation({1, b.between(1, 4), b.between(300, 1100), b.channels(12)});
         return {b.stored(convolution(b, x, b.channels(20), 3))};
       },
       4},
      {"conv_of_uneven_rows", conv_of_uneven_rows, 16, quantized},
      {"conv_in_groups",
       [](Builder& b) -> Values {
         const int64_t groups = b.between(2, 5);
         const Value x = image(b, b.between(1, 3), 8, groups * b.channels(20));
         return {b.stored(convolution(b, x, groups * b.channels(35), 3, groups))};
       }},
      {"conv_with_windows_wholly_in_the_padding",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 6, b.channels(20));
         Window window = any_window(b, x, 3);
         for (WindowAxis& axis : window) {
           axis.pad_before += b.between(0, 5);
           axis.pad_after += b.between(0, 5);
         }
         return {b.stored(b.convolve(x, b.channels(20), {window})),
                 b.stored(depthwise(b, x, window))};
       }},
      {"conv_after_a_pad",
       [](Builder& b) -> Values {
         const Value x = pad(image(b, 2, 9, b.channels(20)), {0, b.between(0, 2), 1, 0},
                             {0, 1, b.between(0, 2), 0});
         return {b.stored(convolution(b, x, b.channels(20), 3))};
       },
       4},
      {"conv_3x3_on_an_image",
       [](Builder& b) -> Values {
         const int64_t depth = b.between(16, 64);
         const Value x =
             b.activation({1, b.between(30, 36), b.between(30, depth > 32 ? 36 : 60), depth});
         const Window window = b.one_in(4) ? Window(2, {3}) : same_window(x, 3);
         return {b.stored(clamp(b.convolve(x, b.between(16, 80 - depth), {window}), 0, infinity))};
       },
       2},
      {"conv_3x3_with_a_residual",
       [](Builder& b) -> Values {
         const Value x = b.activation(
             {b.between(1, 2), b.between(5, 17), b.between(5, 17), b.pick({16, 24, 32, 64})});
         const Value y = b.passed_on(b.convolve(x, x.extent(-1), {same_window(x, 3)}));
         return {b.stored(clamp(y + x, 0, infinity))};
       },
       3},
      {"conv_with_weights_as_input",
       [](Builder& b) -> Values {
         const Value x = image(b, b.between(1, 3), 7, b.channels(40));
         const Conv op{any_window(b, x, 3), b.pick<int64_t>({1, x.extent(-1)})};
         Shape shape{op.groups * b.between(1, op.groups == 1 ? 70 : 2)};
         for (const WindowAxis& along : op.window) shape.push_back(along.size);
         shape.push_back(x.extent(-1) / op.groups);
         const bool late_bias = is_float(b.dtype()) && b.one_in(2);
         const Value weights = late_bias && b.one_in(2) ? b.parameter(shape) : b.activation(shape);
         return {b.stored(conv(x, weights, late_bias ? b.activation({shape[0]}) : Value(), op))};
       },
       10},
      {"quantized_matmul_of_two_inputs",
       [](Builder& b) -> Values {
         const Value x = b.activation({2, b.channels(20), b.channels()});
         return {b.stored(matmul(x, b.activation({x.extent(-1), b.channels()})))};
       },
       4, quantized},
      {"conv_with_a_large_window", conv_with_a_large_window, 2, floats},
      {"pointwise",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 14, b.channels());
         return {b.stored(b.pointwise(x, b.channels()))};
       },
       16},
      {"pointwise_with_a_stride",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 14, b.channels());
         return {b.stored(convolution(b, x, b.channels(), 1))};
       }},
      {"pointwise_of_many_channels",
       [](Builder& b) -> Values {
         const Value x = b.activation({1, 3, b.between(1, 7), b.between(300, 1100)});
         return {b.stored(b.pointwise(x, b.between(150, 330)))};
       },
       2},
      {"depthwise_usual",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 22, b.channels());
         const int64_t size = b.pick({3, 3, 5, 7});
         return {b.stored(depthwise(b, x, same_window(x, size, b.between(1, 2))))};
       },
       12},
      {"depthwise_of_any_window",
       [](Builder& b) -> Values {
         const Value x = image(b, b.pick({1, 2, 2, 2, 3}), 11, b.channels());
         return {b.stored(depthwise(b, x, any_window(b, x, 6)))};
       },
       16},
      {"depthwise_with_a_multiplier",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 12, b.channels(34));
         const int64_t multiplier = b.pick({2, 3, 4, 8, 17});
         return {b.stored(depthwise(b, x, any_window(b, x, 4), multiplier))};
       }},
      {"depthwise_with_windows_wholly_in_the_padding",
       [](Builder& b) -> Values {
         const Value x = image(b, 2, 6, b.channels(20));
         Window window = any_window(b, x, 3);
         for (WindowAxis& axis : window) axis.pad_before = axis.pad_after = axis.span() + 1;
         return {b.stored(depthwise(b, x, window)), b.stored(depthwise(b, x, window, 3))};
       }},
      {"depthwise_of_wide_rows",
       [](Builder& b) -> Values {
         const Value x = b.activation({1, b.between(1, 6), b.between(300, 900), b.channels(24)});
         return {b.stored(depthwise(b, x, same_window(x, 3, b.between(1, 2))))};
       },
       4},
      {"depthwise_of_many_channels",
       [](Builder& b) -> Values {
         const Value x = b.activation({1, 7, b.between(3, 14), b.between(250, 1000)});
         return {b.stored(depthwise(b, x, same_window(x, 3, b.between(1, 2))))};
       },
       2},
      {"fully_connected",
       [](Builder& b) -> Values {
         const Value x = b.activation({b.pick({1, 1, 2, 7, 33}), b.channels(700)});
         return {b.stored(b.connect(x, b.channels(300)))};
       }},
      {"conv_to_one_pixel",
       [](Builder& b) -> Values {
         const int64_t groups = b.between(1, 2);
         const Value x = b.activation({b.between(1, 2), 2, 3, groups * b.channels(40)});
         return {b.stored(b.convolve(x, groups * b.channels(90), {{{2}, {3}}, groups}))};
       },
       6},
      {"matmul_with_constant_columns",
       [](Builder& b) -> Values {
         const Value x = b.activation({2, b.channels(20), b.channels()});
         return {b.stored(matmul(x, b.parameter({x.extent(-1), b.channels()})))};
       },
       4},
      {"batched_matmul", batched_product, 24, floats},
      {"integer_sums", [](Builder& b) { return integer_sums(b, false, false); }, 16, quantized},
      {"integer_sums_of_extremes", [](Builder& b) { return integer_sums(b, true, false); }, 16,
       quantized},
      {"integer_sums_with_a_zero_point_as_input",
       [](Builder& b) { return integer_sums(b, false, true); }, 16, quantized},
      {"usual_cell", usual_cell, 16, floats},
      {"sums_of_small_weights", sums_of_small_weights, 24, quantized},
      {"sums_with_outliers", sums_with_outliers, 10, quantized},
      {"scale_and_zero_point_as_inputs",
       [](Builder& b) -> Values {
         const Value q = b.input({b.dtype(), {b.channels(20), b.channels()}});
         const Value scale = b.input({DataType::float32}, 0.01, 0.02);
         const Value x = dequantize(q, scale, b.input({b.dtype()}));
         return {matmul(x, b.parameter({x.extent(-1), b.channels()}))};
       },
       4, quantized},
      {"epilogue_clamp",
       [](Builder& b) -> Values { return {b.stored(clamp(any_product(b), -0.5, 1))}; }},
      {"epilogue_of_real_results",
       [](Builder& b) -> Values { return {clamp(any_product(b), 0, 6)}; }, 8, quantized},
      epilogue("prelu",
               [](Builder& b, Value y) { return leaky_relu(y, b.parameter({y.extent(-1)})); }),
      epilogue("leaky_relu", [](Builder&, Value y) { return leaky_relu(y, scalar_like(y, 0.1)); }),
      epilogue("residual",
               [](Builder& b, Value y) { return clamp(y + b.activation(y.shape()), 0, 6); }),
      epilogue("residual_and_prelu",
               [](Builder& b, Value y) {
                 const Value sum = b.passed_on(b.activation(y.shape()) + y);
                 return leaky_relu(sum, b.parameter({y.extent(-1)}));
               }),
      epilogue("broadcast_operand",
               [](Builder& b, Value y) {
                 Shape shape = y.shape();
                 for (int64_t& extent : shape) extent = b.one_in(2) ? 1 : extent;
                 return y * b.activation(shape);
               }),
      epilogue("factor_and_term",
               [](Builder& b, Value y) {
                 const Value scaled = b.passed_on(y * b.parameter({y.extent(-1)}));
                 return scaled + b.parameter({y.extent(-1)});
               }),
      epilogue("swish", [](Builder&, Value y) { return y * compute(ScalarOp::sigmoid, {y}); }),
      epilogue("hard_swish", [](Builder&, Value y) { return hard_swish(y); }),
      epilogue("gelu", [](Builder& b, Value y) { return gelu(y, b.one_in(2)); }),
      epilogue("tanh", [](Builder&, Value y) { return compute(ScalarOp::tanh, {y}); }),
  };
}

}  // namespace fuselet::test
