// Fourier transforms.
#include "backends/cases/cases.h"
#include "ops/fourier.h"

namespace fuselet::test {
namespace {

Values transform(Builder& b, int64_t length) {
  const int64_t samples = b.one_in(3) ? b.between(1, 2 * length) : length;
  const Value x = b.activation({b.pick({1, 3, 16, 19}), samples, b.between(1, 2)});
  return {emit(Fourier{length, b.one_in(2), b.one_in(2)}, {x})};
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
  };
}

}  // namespace fuselet::test
