// Fourier transforms, and resampling.
#include "backends/cases/cases.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/signal/fourier.h"

namespace fuselet::test {
namespace {

Values transform(Builder& b, int64_t length) {
  const int64_t samples = b.one_in(3) ? b.between(1, 2 * length) : length;
  const Value x = b.activation({b.pick({1, 3, 16, 19}), samples, b.between(1, 2)});
  return {emit(Fourier{length, b.one_in(2), b.one_in(2)}, {x})};
}

Values resize_of_pictures(Builder& b) {
  const Value x =
      b.input({b.dtype(),
               {b.between(1, 2), b.between(1, 12), b.between(1, 90), b.pick({1, 2, 3, 3, 4, 19})}});
  const ResizeOptions options{
      .interpolation = b.pick({Interpolation::linear, Interpolation::cubic, Interpolation::area}),
      .has_border = b.one_in(5),
      .fill = 3};
  const Value y =
      resize(cast(x, DataType::float32),
             {{1, b.between(1, 20)}, {2, b.between(1, b.pick({12, 200, 900}))}}, options);
  return {is_float(b.dtype()) ? y : compute(ScalarOp::quantize, {y, scalar_like(x, 0)})};
}

}  // namespace

Cases signal_cases() {
  return {
      through(
          "fourier", "fourier_of_short_signals",
          [](Builder& b) { return transform(b, b.between(1, 70)); }, 80),
      through(
          "fourier", "fourier_of_long_signals",
          [](Builder& b) { return transform(b, b.pick({169, 400, 512, 1009, 1024, 2310})); }, 12),
      through(
          "long_fourier", "fourier_of_single_signals",
          [](Builder& b) -> Values {
            const int64_t length = b.pick({512, 1000, 1920, 2310, 17 * 59, 16384, 70000});
            const Value x =
                b.activation({b.between(1, 2), b.one_in(2) ? b.between(1, 2 * length) : length,
                              b.between(1, 2)});
            return {emit(Fourier{length, b.one_in(2), b.one_in(2)}, {x})};
          },
          14),
      {"resize_of_pictures",
       resize_of_pictures,
       32,
       {DataType::float32, DataType::uint8, DataType::int8},
       Agreement::same_value},
  };
}

}  // namespace fuselet::test
