#include "ops/signal/fourier.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/signal/fft.h"

namespace fuselet {
namespace {

void require_length(int64_t length) {
  require(length >= 1 && length <= Fft::longest, "the transform's length {} must be from 1 to {}",
          length, Fft::longest);
}

}  // namespace

Types Fourier::infer(const Values& inputs) const {
  const Value x = inputs[0];
  require(is_float(x.dtype()) && x.rank() >= 2 && (x.extent(-1) == 1 || x.extent(-1) == 2),
          "the signal {} must be floats with a last axis of 1 or 2", x);
  require_length(length);
  Extents shape = x.shape();
  shape[x.axis(-2)] = one_sided ? length / 2 + 1 : length;
  shape.back() = 2;
  return {{x.dtype(), std::move(shape)}};
}

void Fourier::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  const int64_t parts = shape.back();
  const int64_t samples = shape[shape.size() - 2];
  const int64_t bins = outputs[0].shape()[shape.size() - 2];
  const DataType dtype = inputs[0].dtype();
  const auto size = static_cast<int64_t>(size_of(dtype));
  Fft fft(length, parts == 1);
  std::vector<double> signal(length * parts);
  std::vector<double> spectrum(length * 2);
  for (int64_t row = 0; row < outputs[0].size() / (2 * bins); ++row) {
    read_elements(dtype, inputs[0].data + row * samples * parts * size, 1,
                  std::span(signal).first(std::min(samples, length) * parts));
    fft.run(signal, spectrum, inverse);
    write_elements(std::span<const double>(spectrum).first(2 * bins), dtype,
                   outputs[0].data + row * 2 * bins * size);
  }
}

Value fourier(Value x, int64_t axis, const Fourier& op) {
  require(x.axis(axis) + 1 < x.rank(), "axis {} of {} holds the parts of each number", axis, x);
  return move_axis(emit(op, {move_axis(x, axis, -2)}), -2, axis);
}

Value real_inverse_fourier(Value spectrum, int64_t axis, int64_t length) {
  require_length(length);
  // A bin counts twice if it also stands for its mirror image.
  const int64_t bins = std::min<int64_t>(length / 2 + 1, spectrum.extent(axis));
  Ints counts(bins);
  for (int64_t bin = 0; bin < bins; ++bin) counts[bin] = bin == 0 || 2 * bin == length ? 1 : 2;
  Shape shape(spectrum.rank() - spectrum.axis(axis), 1);
  shape[0] = bins;
  const Value weighted =
      slice(spectrum, axis, 0, bins) * spectrum.graph().constant(spectrum.dtype(), shape, counts);
  return slice(fourier(weighted, axis, {.length = length, .inverse = true}), -1, 0, 1);
}

Value frames_of(Value signal, int64_t length, int64_t step) {
  require(signal.rank() == 3, "the signal {} must have 3 axes", signal);
  const Extent samples = signal.extent(1);
  const int64_t parts = signal.extent(2);
  require(length >= 1 && length <= samples && step >= 1,
          "{} cannot be cut into frames of {} samples in steps of {}", signal, length, step);
  const Extents shape{signal.extent(0), (samples - length) / step + 1, length, parts};
  return emit(
      StridedCopy{
          shape, 0, shape, {samples * parts, std::min<Extent>(step, samples) * parts, parts, 1}},
      {signal});
}

Value as_pairs(Value x) {
  require(is_complex(x.dtype()), "{} must be complex", x);
  ValueType type{x.dtype() == DataType::complex64 ? DataType::float32 : DataType::float64,
                 x.shape()};
  type.shape.push_back(2);
  return reinterpret(x, type);
}

Value as_complex(Value pairs) {
  return reinterpret(
      pairs, {pairs.dtype() == DataType::float64 ? DataType::complex128 : DataType::complex64,
              {pairs.shape().begin(), pairs.shape().end() - 1}});
}

Value magnitude(Value pairs) {
  const auto size_of_part = [&](int64_t part) {
    return compute(ScalarOp::abs, {squeeze(slice(pairs, -1, part, 1), {-1})});
  };
  const Value a = size_of_part(0);
  const Value b = size_of_part(1);
  const Value larger = maximum(a, b);
  // Two zeros and two infinities have no quotient.
  const Value ratio = select(equal(a, b), scalar_like(a, 1), minimum(a, b) / larger);
  return larger * compute(ScalarOp::sqrt, {ratio * ratio + 1});
}

}  // namespace fuselet
