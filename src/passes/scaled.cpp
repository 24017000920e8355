#include "passes/scaled.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet {
namespace {

using Result = std::optional<RealOrScaled>;

Result scaled(Value stored, Value scale, Value zero_point) {
  const auto slim = [](Value v) { return v.size() == 1 ? reshape(v, {}) : v; };
  return RealOrScaled{.scaled = Scaled{stored, slim(scale), slim(zero_point)}};
}

bool is_positive(Value scale) { return scale.constant() && scale.size() == 1 && scale.real() > 0; }

bool is_zero(Value zero_point) {
  return zero_point.constant() && std::ranges::count(zero_point.ints(), 0) == zero_point.size();
}

/// Whether a parameter of `x` is the same along all axes but `axis`.
bool varies_only_along(Value parameter, Value x, int axis) {
  const int own_axis = axis - (x.rank() - parameter.rank());
  return parameter.size() == (own_axis < 0 ? Extent(1) : parameter.extent(own_axis));
}

/// Whether it is a constant whose elements are all equal.
bool is_uniform(Value parameter) {
  if (!parameter.constant() || parameter.size() == 0) return false;
  const std::vector<double> elements = parameter.reals();
  return std::ranges::adjacent_find(elements, std::not_equal_to()) == elements.end();
}

/// A parameter of `from` with an element for each index of the fewest axes of `to` that it needs.
Value spread_parameter(Value parameter, Value from, const Shape& to) {
  parameter = with_rank(parameter, from.rank());
  int first = 0;
  int last = from.rank();
  while (parameter.extent(first) == 1) ++first;
  while (parameter.extent(last - 1) == 1) --last;
  Shape varying = parameter.shape();
  std::copy(from.shape().begin() + first, from.shape().begin() + last, varying.begin() + first);
  Shape loops{product(from.shape(), 0, first), element_count(varying),
              product(from.shape(), last, from.rank())};
  Shape shape = to;
  for (size_t axis = 0; loops[0] % shape[axis] == 0; ++axis) {
    loops[0] /= std::exchange(shape[axis], 1);
  }
  for (size_t axis = to.size() - 1; loops[2] % shape[axis] == 0; --axis) {
    loops[2] /= std::exchange(shape[axis], 1);
  }
  return reshape(broadcast_to(reshape(broadcast_to(parameter, varying), {-1, 1}), loops), shape);
}

/// A parameter of `from`, made to fit the same elements in the shape `to`. Null if it would have to
/// grow for a tensor that is not constant.
Value reshape_parameter(Value parameter, Value from, const Extents& to) {
  if (parameter.size() == 1) return reshape(parameter, {});
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (!varies_only_along(parameter, from, axis)) continue;
    for (size_t moved = 0; moved < to.size(); ++moved) {
      if (!same(to[moved], from.extent(axis)) ||
          !same(product(to, 0, moved), product(from.shape(), 0, axis)))
        continue;
      Shape shape(to.size() - moved, 1);
      shape[0] = to[moved];
      return reshape(parameter, shape);
    }
  }
  return from.constant() && from.size() > 0 ? spread_parameter(parameter, from, to) : Value{};
}

/// Whether no 16-bit input can take a sum past int32, which backends are far quicker at.
bool sums_fit_int32(const Scaled& weights, int axis, const Scaled& x, Value bias) {
  if (!weights.stored.constant() || weights.stored.size() == 0 || !is_zero(weights.zero_point) ||
      !is_zero(x.zero_point) || x.stored.dtype() != DataType::int16 || (bias && !bias.constant())) {
    return false;
  }
  const Shape& shape = weights.stored.shape();
  std::vector<double> bounds = bias ? bias.reals() : std::vector<double>(shape[axis]);
  for (double& bound : bounds) bound = std::fabs(bound);
  const Ints elements = weights.stored.ints();
  const int64_t period = product(shape, axis + 1, shape.size());
  for (int64_t run = 0; run * period < std::ssize(elements); ++run) {
    for (const int64_t weight : std::span(elements).subspan(run * period, period)) {
      bounds[run % shape[axis]] += 32768.0 * static_cast<double>(std::abs(weight));
    }
  }
  return std::ranges::max(bounds) <= INT32_MAX;
}

/// The most that an element can differ from its zero point.
double largest_offset(const Scaled& x) {
  const auto lowest = static_cast<double>(lowest_integer(x.stored.dtype()));
  const auto highest = static_cast<double>(highest_integer(x.stored.dtype()));
  if (!x.zero_point.constant() || x.zero_point.size() == 0) return highest - lowest;
  const auto [least, most] = std::ranges::minmax(x.zero_point.reals());
  return std::max(highest - least, most - lowest);
}

/// Whether adding at most `sum` to any element of `bias` stays within `dtype`.
bool leaves_room(Value bias, double sum, DataType dtype) {
  if (!bias.constant()) return false;
  const double room = static_cast<double>(highest_integer(dtype)) * (1 - 0x1p-50) - sum;
  return std::ranges::all_of(bias.reals(), [&](double term) { return std::fabs(term) <= room; });
}

/// The int64 sums of a product that could overflow int32. It is cut along the input's channels into
/// parts of at most `terms` terms, which the quick kernels can take.
Value long_sums(const Operator& op, Values operands, int64_t depth, int64_t terms) {
  const Value x = operands[0];
  const Value weights = operands[1];
  const auto* conv = op.as<Conv>();
  const int axis = conv != nullptr || op.as<MatMul>()->transposed_weights ? -1 : -2;
  const int64_t channels = weights.extent(axis);
  const int64_t most = terms / (depth / channels);
  if (most == 0 || (conv != nullptr && conv->groups > 1)) {
    const int64_t outputs = op->infer(operands)[0].shape.back();
    operands[2] = broadcast_to(x.graph().scalar(DataType::int64, 0), {outputs});
    return emit(op, operands);
  }
  constexpr int64_t nodes_for_a_part = 4;
  x.graph().count_unrolled(ceil_div(channels, most), nodes_for_a_part);
  Value total;
  for (int64_t first = 0; first < channels; first += most) {
    operands[0] = slice(x, -1, first, std::min(most, channels - first));
    operands[1] = slice(weights, axis, first, std::min(most, channels - first));
    const Value part = cast(emit(op, operands), DataType::int64);
    total = total ? total + part : part;
  }
  return total;
}

Result product_on_integers(const Node& node, const std::vector<RealOrScaled>& inputs) {
  if (!inputs[1].scaled) return {};
  const Scaled& x = *inputs[0].scaled;
  const Scaled& weights = *inputs[1].scaled;
  const int axis = output_channel_axis(node);
  if (!x.is_per_tensor() || size_of(x.stored.dtype()) > 2 || size_of(weights.stored.dtype()) > 2 ||
      size_of(weights.stored.dtype()) > size_of(x.stored.dtype()) ||
      !varies_only_along(weights.scale, weights.stored, axis) ||
      !varies_only_along(weights.zero_point, weights.stored, axis)) {
    return {};
  }
  const Value scale = reshape(x.scale, {}) * reshape(weights.scale, {-1});
  const DataType sum_type = accumulator_type(x.stored.dtype());

  const Extent depth = node.op.as<Conv>() != nullptr
                           ? product(weights.stored.shape(), 1, weights.stored.rank())
                           : x.stored.extent(-1);
  const double largest_term = largest_offset(x) * largest_offset(weights);
  const auto most_terms = static_cast<int64_t>(std::min(INT32_MAX / largest_term, 0x1p40));
  // A bias in the sum's own scale joins the sum. Any other is added to the real result.
  const std::optional<Scaled>& bias = inputs[2].scaled;
  const auto near_one = [](double ratio) {
    return std::fabs(ratio - 1) < 1e-5 || std::isnan(ratio);
  };
  const bool joins = bias && is_zero(bias->zero_point) && scale.constant() &&
                     bias->scale.constant() && size_of(bias->stored.dtype()) <= size_of(sum_type) &&
                     std::ranges::all_of((reshape(bias->scale, {-1}) / scale).reals(), near_one);
  const auto unless_zero = [](Value zero_point) {
    return is_zero(zero_point) ? Value{} : zero_point;
  };
  const bool starts_the_sum =
      joins && leaves_room(bias->stored, largest_term * static_cast<double>(depth), sum_type);
  Value start = starts_the_sum ? cast(bias->stored, sum_type) : Value{};
  if (sum_type == DataType::int64 && sums_fit_int32(weights, axis, x, start)) {
    start = start ? cast(start, DataType::int32)
                  : broadcast_to(x.stored.graph().scalar(DataType::int32, 0),
                                 {weights.stored.extent(axis)});
  }
  const Values operands{x.stored, weights.stored, start, unless_zero(x.zero_point),
                        unless_zero(weights.zero_point)};
  const Value sums = sum_type == DataType::int32 && depth > most_terms
                         ? long_sums(node.op, operands, depth, most_terms)
                         : emit(node.op, operands);
  Result result = scaled(sums, scale, scalar_like(sums, 0));
  if (joins && !starts_the_sum) result->scaled->bias = reshape(bias->stored, {-1});
  if (joins || !node.inputs[2]) return result;
  return RealOrScaled{result->real() + reshape(inputs[2].real(), {-1})};
}

/// The exact sum of `cells` elements each, divided by `divisors`.
Result sum_on_integers(const Operator& sum, const Scaled& x, const Extents& cells,
                       const Extents& divisors) {
  const bool may_overflow = size_of(x.stored.dtype()) == 1 && std::ranges::max(cells) >= 1 << 23;
  if (size_of(x.stored.dtype()) > 2 || may_overflow) return {};
  const Value sums = emit(sum, {x.stored});
  const auto per_pixel = [&](DataType dtype, const Extents& counts) {
    if (std::ranges::count(counts, counts[0]) == std::ssize(counts)) {
      return sums.graph().extents(dtype, {}, {counts[0]});
    }
    Extents shape(sums.shape().begin() + 1, sums.shape().end());
    shape.back() = 1;
    return sums.graph().constant(dtype, shape, Ints(counts));
  };
  const Value divisor = per_pixel(DataType::float32, divisors);
  return scaled(sums, reshape(x.scale, {}) / maximum(divisor, scalar_like(divisor, 1)),
                cast(reshape(x.zero_point, {}), sums.dtype()) * per_pixel(sums.dtype(), cells));
}

/// Padding with real zeros, along axes on which the parameters do not depend.
Result pad_on_integers(const Pad& op, const Scaled& x) {
  const Value scale = with_rank(x.scale, x.stored.rank());
  for (int axis = 0; axis < scale.rank(); ++axis) {
    if (op.before[axis] + op.after[axis] > 0 && scale.extent(axis) != 1) return {};
  }
  if (x.zero_point.size() != 1 && !is_uniform(x.zero_point)) return {};
  const Value zero_point = reshape(slice(reshape(x.zero_point, {-1}), 0, 0, 1), {});
  return scaled(emit(op, {x.stored, cast(zero_point, x.stored.dtype())}), x.scale, zero_point);
}

/// For the operators that work with parameters per channel too.
Result rearrange(const Node& node, const Scaled& x) {
  const Value y = node.outputs[0];
  if (const auto* op = node.op.as<Transpose>()) {
    const auto turn = [&](Value v) {
      return v.size() == 1 ? v : transpose(with_rank(v, y.rank()), op->order);
    };
    return scaled(turn(with_rank(x.stored, y.rank())), turn(x.scale), turn(x.zero_point));
  }
  if (const auto* op = node.op.as<Slice>()) {
    const auto cut = [&](Value v) {
      v = with_rank(v, y.rank());
      return v.extent(op->axis) == 1 ? v : emit(*op, {v});
    };
    return scaled(emit(*op, {x.stored}), cut(x.scale), cut(x.zero_point));
  }
  if (node.op.as<Reshape>() != nullptr && y.dtype() == DataType::float32) {
    const Value scale = reshape_parameter(x.scale, x.stored, y.shape());
    const Value zero_point = reshape_parameter(x.zero_point, x.stored, y.shape());
    if (scale && zero_point) return scaled(reshape(x.stored, y.shape()), scale, zero_point);
  }
  return {};
}

/// Joins constant weights, such as the gates of a recurrent cell, with a scale for each channel.
Result join_constants(const Concat& op, const std::vector<RealOrScaled>& inputs) {
  Values stored;
  Values scales;
  Values zero_points;
  for (const RealOrScaled& input : inputs) {
    if (!input.scaled) return {};
    const auto& [part, scale, zero_point, no_bias] = *input.scaled;
    if (!part.constant() || part.dtype() != inputs[0].scaled->stored.dtype() ||
        zero_point.dtype() != part.dtype() || !varies_only_along(scale, part, op.axis) ||
        !varies_only_along(zero_point, part, op.axis)) {
      return {};
    }
    Shape channels(part.rank(), 1);
    channels[op.axis] = part.extent(op.axis);
    stored.push_back(part);
    scales.push_back(broadcast_to(scale, channels));
    zero_points.push_back(broadcast_to(zero_point, channels));
  }
  return scaled(emit(op, stored), emit(op, scales), emit(op, zero_points));
}

}  // namespace

Value Scaled::real(Value with_scale) const {
  if (bias) return (cast(stored, DataType::float32) + cast(bias, DataType::float32)) * with_scale;
  return Dequantize::decompose({stored, with_scale, zero_point})[0];
}

bool same_scalar(Value a, Value b) {
  return a.constant() && b.constant() && a.size() == 1 && b.size() == 1 && a.real() == b.real();
}

std::optional<RealOrScaled> on_integers(const Node& node, const std::vector<RealOrScaled>& inputs) {
  const auto has_bias = [](const RealOrScaled& input) {
    return input.scaled && input.scaled->bias;
  };
  if (inputs.empty() || !inputs[0].scaled || std::ranges::any_of(inputs, has_bias)) return {};
  const Scaled& x = *inputs[0].scaled;
  if (is_product(node)) return product_on_integers(node, inputs);
  if (const auto* op = node.op.as<Concat>()) return join_constants(*op, inputs);
  if (Result result = rearrange(node, x)) return result;
  if (const auto* op = node.op.as<Pad>()) {
    return same_scalar(inputs[1].real(), scalar_like(x.scale, 0)) ? pad_on_integers(*op, x)
                                                                  : Result{};
  }
  if (!x.is_per_tensor()) return {};

  const auto same_parameters = [&](const Values& operands) {
    return scaled(emit(node.op, operands), x.scale, x.zero_point);
  };
  if (node.op.as<Gather>() != nullptr) return same_parameters({x.stored, inputs[1].real()});
  if (const auto* op = node.op.as<Resize>(); op != nullptr && op->is_nearest()) {
    return same_parameters({x.stored});
  }
  if (const auto* op = node.op.as<Softmax>()) {
    if (!is_positive(x.scale) || !(op->beta > 0) || size_of(x.stored.dtype()) > 2) return {};
    return RealOrScaled{
        emit(QuantizedSoftmax{std::min(op->beta * x.scale.real(), 1e3)}, {x.stored})};
  }

  const auto* pool = node.op.as<Pool>();
  const auto* reduction = node.op.as<Reduce>();
  if (pool == nullptr && reduction == nullptr) return {};
  const Reduction kind = pool != nullptr ? pool->kind : reduction->kind;
  if (kind == Reduction::max || kind == Reduction::min) {
    return is_positive(x.scale) ? same_parameters({x.stored}) : Result{};
  }
  if (kind == Reduction::product) return {};
  const bool mean = kind == Reduction::mean;
  if (pool != nullptr) {
    // Windows that lie wholly in the input all have the same cells, whatever its extents.
    const auto is_plain = [](const WindowAxis& along) {
      return along == WindowAxis{along.size, along.stride, along.dilation};
    };
    if (std::ranges::all_of(pool->window, is_plain)) {
      Extent cells = 1;
      for (const WindowAxis& along : pool->window) cells *= along.size;
      return sum_on_integers(Pool{Reduction::sum, pool->window}, x, {cells},
                             {mean ? cells : Extent(1)});
    }
    const Shape shape = x.stored.shape();
    return sum_on_integers(Pool{Reduction::sum, pool->window}, x, pool->cell_counts(shape, false),
                           mean ? pool->cell_counts(shape, pool->count_padding) : Ints{1});
  }
  Extent cells = 1;
  for (const int64_t axis : reduction->axes) cells *= x.stored.extent(axis);
  return sum_on_integers(Reduce{Reduction::sum, reduction->axes}, x, {cells},
                         {mean ? cells : Extent(1)});
}

}  // namespace fuselet
