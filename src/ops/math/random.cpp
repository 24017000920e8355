#include "ops/math/random.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace fuselet {

Types Multinomial::infer(const Values& inputs) const {
  const Value logits = inputs[0];
  require(is_float(logits.dtype()) && logits.rank() == 2 && logits.extent(1) > 0,
          "the logits {} must be floats [batch, classes]", logits);
  require(inputs[1].size() == 2, "{} must hold two seeds", inputs[1]);
  require(samples >= 0, "there cannot be {} samples", samples);
  return {{DataType::int32, {logits.extent(0), samples}}};
}

void Multinomial::reference(Inputs inputs, Outputs outputs) const {
  Ints seeds = inputs[1].read<int64_t>();
  if (seeds == Ints{0, 0}) seeds = {std::random_device()(), std::random_device()()};
  std::mt19937_64 generator(static_cast<uint64_t>(seeds[0]) << 32 ^
                            static_cast<uint32_t>(seeds[1]));
  std::vector<double> logits = inputs[0].read<double>();
  const int64_t classes = inputs[0].shape()[1];
  int32_t* drawn = outputs[0].as<int32_t>();
  for (auto row = logits.begin(); row != logits.end(); row += classes) {
    const std::span bounds(row, row + classes);
    double top = -HUGE_VAL;
    for (const double logit : bounds) top = std::isfinite(logit) ? std::max(top, logit) : top;
    double total = 0;
    for (double& bound : bounds) bound = total += std::isfinite(bound) ? std::exp(bound - top) : 0;
    for (int64_t i = 0; i < samples; ++i) {
      const double point = static_cast<double>(generator() >> 11) * 0x1p-53 * total;
      *drawn++ = static_cast<int32_t>(std::upper_bound(bounds.begin(), bounds.end() - 1, point) -
                                      bounds.begin());
    }
  }
}

}  // namespace fuselet
