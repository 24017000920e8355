#include "support/builder.h"

#include <algorithm>
#include <cmath>

#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet::test {

Tensor Tensor::of(const TensorType& type, const std::vector<double>& elements) {
  require(std::ssize(elements) == type.size(), "{} elements do not fill {}", elements.size(), type);
  Tensor tensor{type, std::vector<std::byte>(type.bytes())};
  write_elements(elements, type.dtype, tensor.bytes.data());
  return tensor;
}

std::vector<double> Tensor::reals() const {
  std::vector<double> elements(type.size());
  read_elements(type.dtype, bytes.data(), 1, elements);
  return elements;
}

Example Builder::build(const Recipe& recipe, DataType dtype, uint64_t seed) {
  Builder builder(dtype, Digest().add(seed).add(name_of(dtype)).value());
  builder.graph().finish(recipe(builder));
  return std::move(builder.example_);
}

int64_t Builder::channels(int64_t most) {
  if (one_in(2)) return between(1, most);
  const int64_t round = pick({2, 4, 8, 16, 32, 48, 64, 128});
  return (round + between(-1, 1) - 1) % most + 1;
}

Shape Builder::shape(int64_t rank, int64_t longest) {
  Shape extents(rank);
  for (int64_t& extent : extents) extent = between(1, longest);
  return extents;
}

Ints Builder::permutation(int rank) {
  Ints order = all_axes(rank);
  for (int i = 1; i < rank; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

WindowAxis Builder::window_axis(int64_t extent, int64_t largest) {
  while (true) {
    WindowAxis axis{between(1, largest), pick({1, 1, 2, 2, 3}), pick({1, 1, 1, 2, 3})};
    axis.pad_before = between(0, axis.size - 1);
    axis.pad_after = between(0, axis.size - 1);
    if (axis.span() <= extent + axis.pad_before + axis.pad_after) return axis;
  }
}

std::vector<double> Builder::elements(const TensorType& type, double low, double high) {
  std::vector<double> result(type.size());
  const bool floats = is_float(type.dtype);
  for (double& element : result) {
    element = floats ? uniform(low, high) : std::floor(uniform(low, high + 1));
  }
  return result;
}

Value Builder::input(const TensorType& type, const std::vector<double>& elements) {
  example_.inputs.push_back(Tensor::of(type, elements));
  return graph().add_input(type);
}

Value Builder::input(const TensorType& type, double low, double high) {
  return input(type, elements(type, low, high));
}

Value Builder::input(const TensorType& type) {
  if (is_float(type.dtype)) return input(type, -2, 2);
  return input(type, static_cast<double>(lowest_integer(type.dtype)),
               static_cast<double>(highest_integer(type.dtype)));
}

Value Builder::constant(const TensorType& type, double low, double high) {
  return graph().constant(type.dtype, type.shape, elements(type, low, high));
}

Quantization Builder::quantization() {
  const int64_t zero_point = lowest_integer(dtype_) + (one_in(6) ? 0 : between(80, 176));
  return {{static_cast<float>(uniform(0.012, 0.025))}, {static_cast<int32_t>(zero_point)}};
}

Value Builder::activation(const Shape& shape) {
  const Value x = input({dtype_, shape});
  return is_float(dtype_) ? x : dequantize(x, quantization());
}

Value Builder::parameter(const Shape& shape) {
  if (is_float(dtype_)) return constant({dtype_, shape}, -1.5, 1.5);
  const auto lowest = static_cast<double>(lowest_integer(dtype_));
  const Value q = constant({dtype_, shape}, lowest, lowest + 255);
  return dequantize(q, quantization());
}

Value Builder::stored(Value x) {
  return is_float(dtype_) ? x : quantize(x, dtype_, quantization());
}

Value Builder::passed_on(Value x) {
  const Value q = stored(x);
  return is_float(dtype_) ? q : dequantize(q, q.type().quantization);
}

Values Builder::filter(Value x, const Shape& shape) {
  const double limit = std::sqrt(3.0 / static_cast<double>(product(shape, 1, shape.size())));
  const bool has_bias = !one_in(5);
  if (is_float(dtype_)) {
    return {constant({dtype_, shape}, -limit, limit),
            has_bias ? constant({dtype_, {shape[0]}}, -1, 1) : Value()};
  }
  while (made_by<Dequantize>(x) == nullptr) x = x.producer()->inputs[0];
  const auto input_scale = static_cast<float>(x.producer()->inputs[1].real());
  const bool per_channel = dtype_ == DataType::int8;
  Quantization of_weights;
  Quantization of_bias;
  for (int64_t i = 0; i < (per_channel ? shape[0] : 1); ++i) {
    of_weights.scales.push_back(static_cast<float>(limit / 128 * uniform(0.5, 1.2)));
    of_weights.zero_points.push_back(per_channel ? 0 : static_cast<int32_t>(between(110, 146)));
    of_bias.scales.push_back(input_scale * of_weights.scales.back());
    of_bias.zero_points.push_back(0);
  }
  const auto lowest = static_cast<double>(lowest_integer(dtype_));
  const double largest_bias = 1 / of_bias.scales[0];
  const Value bias = constant({DataType::int32, {shape[0]}}, -largest_bias, largest_bias);
  return {dequantize(constant({dtype_, shape}, lowest, lowest + 255), of_weights),
          has_bias ? dequantize(bias, of_bias) : Value()};
}

Value Builder::convolve(Value x, int64_t outputs, const Conv& op) {
  Shape extents{outputs};
  for (const WindowAxis& axis : op.window) extents.push_back(axis.size);
  extents.push_back(x.extent(-1) / op.groups);
  const Values operands = filter(x, extents);
  return conv(x, operands[0], operands[1], op);
}

Value Builder::pointwise(Value x, int64_t outputs) {
  return convolve(x, outputs, {Window(x.rank() - 2)});
}

Value Builder::connect(Value x, int64_t units) {
  const Values operands = filter(x, {units, x.extent(-1)});
  return fully_connected(x, operands[0], operands[1]);
}

Window same_window(Value x, int64_t size, int64_t stride) {
  Window window(2, {size, stride});
  window[0].pad_to_same(x.extent(1));
  window[1].pad_to_same(x.extent(2));
  return window;
}

}  // namespace fuselet::test
