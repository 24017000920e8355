#include "ops/layers/normalization.h"

#include <algorithm>
#include <cmath>

#include "base/portable_math.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"

namespace fuselet {

Types Softmax::infer(const Values& inputs) {
  require(is_float(inputs[0].dtype()) && inputs[0].rank() > 0, "{} has no softmax", inputs[0]);
  return {inputs[0].type()};
}

Values Softmax::decompose(const Values& inputs) const {
  const Value x = beta == 1 ? inputs[0] : inputs[0] * beta;
  const Value powers = compute(ScalarOp::exp, {x - reduce(Reduction::max, x, {-1}, true)});
  return {powers / reduce(Reduction::sum, powers, {-1}, true)};
}

Types QuantizedSoftmax::infer(const Values& inputs) {
  return {{DataType::float32, inputs[0].shape()}};
}

void QuantizedSoftmax::reference(Inputs inputs, Outputs outputs) const {
  const std::vector<int32_t> powers = table(inputs[0].dtype());
  const Ints q = inputs[0].read<int64_t>();
  const auto length = static_cast<size_t>(inputs[0].shape().back());
  auto* to = outputs[0].as<float>();
  for (size_t first = 0; first < q.size(); first += length) {
    const auto row = std::span(q).subspan(first, length);
    const int64_t highest = std::ranges::max(row);
    int64_t sum = 0;
    for (const int64_t element : row) sum += powers[highest - element];
    const float share = 1 / static_cast<float>(sum);
    for (const int64_t element : row) *to++ = static_cast<float>(powers[highest - element]) * share;
  }
}

std::vector<int32_t> QuantizedSoftmax::table(DataType dtype) const {
  std::vector<int32_t> powers(size_t{1} << (8 * size_of(dtype)));
  for (int distance = 0; distance < std::ssize(powers); ++distance) {
    powers[distance] =
        static_cast<int32_t>(std::nearbyint(0x1p24 * portable::exp(-distance * step)));
    if (powers[distance] == 0) break;
  }
  return powers;
}

Types Standardize::infer(const Values& inputs) { return {inputs[0].type()}; }

Values Standardize::decompose(const Values& inputs) const {
  const Value centred = inputs[0] - reduce(Reduction::mean, inputs[0], {-1}, true);
  const Value variance = reduce(Reduction::mean, centred * centred, {-1}, true);
  return {centred / compute(ScalarOp::sqrt, {variance + epsilon})};
}

Types RmsNormalize::infer(const Values& inputs) { return {inputs[0].type()}; }

Values RmsNormalize::decompose(const Values& inputs) const {
  const Value x = inputs[0];
  return {x * (1 / sqrt(reduce(Reduction::mean, x * x, {-1}, true) + epsilon))};
}

Value softmax(Value x, int64_t axis, double beta) {
  return move_axis(emit(Softmax{beta}, {move_axis(x, axis, -1)}), -1, axis);
}

Value batch_norm(Value x, int64_t axis, Value scale, Value bias, Value mean, Value variance,
                 double epsilon) {
  Shape shape(x.rank() - x.axis(axis), 1);
  shape[0] = x.extent(axis);
  const auto along = [&](Value parameter) { return reshape(cast(parameter, x.dtype()), shape); };
  const Value factor = along(scale) / compute(ScalarOp::sqrt, {along(variance) + epsilon});
  return x * factor + (along(bias) - along(mean) * factor);
}

Value l2_normalize(Value x, int64_t axis) {
  constexpr double least_norm = 1e-6;
  return x / clamp(sqrt(reduce(Reduction::sum, x * x, {axis}, true)), least_norm, infinity);
}

Value local_response_normalize(Value x, int64_t radius, double bias, double alpha, double beta) {
  radius = std::min<int64_t>(radius, x.extent(-1));
  const Pool neighbours{Reduction::sum,
                        {{.size = 2 * radius + 1, .pad_before = radius, .pad_after = radius}}};
  const Extents channels_as_space{product(x.shape(), 0, x.rank() - 1), x.extent(-1), 1};
  const Value sums = reshape(emit(neighbours, {reshape(x * x, channels_as_space)}), x.shape());
  return x * compute(ScalarOp::pow, {sums * alpha + bias, scalar_like(x, -beta)});
}

}  // namespace fuselet
