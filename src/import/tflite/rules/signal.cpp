// Spectra and complex numbers.
#include <algorithm>

#include "import/tflite/table.h"
#include "ops/movement/view.h"
#include "ops/signal/fourier.h"

namespace fuselet::tflite {
namespace {

Value rfft_2d(const Operation& op) {
  require(op[1].size() == 2, "{} must hold two lengths", op[1]);
  const Ints lengths = op[1].ints();
  const Value x = slice(op[0], -2, 0, std::clamp<int64_t>(lengths[0], 0, op[0].extent(-2)));
  const Value rows = fourier(unsqueeze(x, {-1}), -2, {.length = lengths[1], .one_sided = true});
  const bool is_one_row = lengths[0] == 1 && x.extent(-2) == 1;
  return as_complex(is_one_row ? rows : fourier(rows, -3, {.length = lengths[0]}));
}

template <int which>
Value part(const Operation& op) {
  return squeeze(slice(as_pairs(op[0]), -1, which, 1), {-1});
}

constexpr Rule signal_table[] = {
    {"COMPLEX_ABS", [](const Operation& op) { return magnitude(as_pairs(op[0])); }},
    {"IMAG", part<1>},
    {"REAL", part<0>},
    {"RFFT2D", rfft_2d},
};

}  // namespace

std::span<const Rule> signal_rules() { return signal_table; }

}  // namespace fuselet::tflite
