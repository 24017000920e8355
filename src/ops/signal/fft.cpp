#include "ops/signal/fft.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "base/budget.h"

namespace fuselet {

Fft::Complex Fft::turn(int64_t part, int64_t whole) {
  const double angle =
      -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole);
  return {std::cos(angle), std::sin(angle)};
}

Fft::Fft(int64_t length, bool is_real)
    : length_(length),
      is_real_(is_real),
      points_(is_real && length % 2 == 0 ? length / 2 : length) {
  const bool is_plain = std::has_single_bit(static_cast<uint64_t>(points_));
  const auto size =
      is_plain ? points_ : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * points_)));
  require_memory(7 * size * static_cast<int64_t>(sizeof(Complex)));
  data_.resize(size);
  spare_.resize(size);
  for (int64_t k = 0; k < size / 2; ++k) twiddles_.push_back(turn(k, size));
  for (int64_t k = 0; points_ < length && k < points_; ++k) {
    half_twiddles_.push_back(turn(k, length));
  }
  if (is_plain) return;
  const Complex share{1 / static_cast<double>(size), 0};
  for (int64_t k = 0; k < points_; ++k) {
    chirp_.push_back(turn(k * k % (2 * points_), 2 * points_));
    data_[k] = data_[(size - k) % size] = chirp_[k].conjugate() * share;
  }
  power_of_two();
  chirp_spectrum_ = data_;
}

// Each step goes from one array to the other, which leaves the bins in order (Stockham's method).
void Fft::power_of_two() {
  const int64_t half = std::ssize(twiddles_);
  for (int64_t run = 1; run <= half; run *= 2) {
    for (int64_t first = 0; first < half; first += run) {
      const Complex twiddle = twiddles_[first];
      const Complex* from = &data_[first];
      Complex* to = &spare_[2 * first];
      for (int64_t k = 0; k < run; ++k) {
        const Complex a = from[k];
        const Complex b = from[k + half];
        to[k] = a + b;
        to[k + run] = (a - b) * twiddle;
      }
    }
    data_.swap(spare_);
  }
}

void Fft::any_length() {
  if (chirp_.empty()) return power_of_two();
  for (int64_t k = 0; k < points_; ++k) data_[k] = data_[k] * chirp_[k];
  std::fill(data_.begin() + points_, data_.end(), Complex{});
  power_of_two();
  // Between two conjugations, the transform is its own inverse.
  for (size_t k = 0; k < data_.size(); ++k) data_[k] = (data_[k] * chirp_spectrum_[k]).conjugate();
  power_of_two();
  for (int64_t k = 0; k < points_; ++k) data_[k] = data_[k].conjugate() * chirp_[k];
}

void Fft::run(std::span<const double> signal, std::span<double> spectrum, bool inverse) {
  const bool in_pairs = !is_real_ || points_ < length_;
  for (int64_t k = 0; k < points_; ++k) {
    data_[k] = in_pairs ? Complex{signal[2 * k], signal[2 * k + 1]} : Complex{signal[k], 0};
  }
  any_length();
  const double factor = inverse ? 1 / static_cast<double>(length_) : 1;
  const auto put = [&](int64_t bin, Complex value) {
    // The inverse has the same bins in the opposite order.
    if (inverse && bin > 0) bin = length_ - bin;
    spectrum[2 * bin] = value.re * factor;
    spectrum[2 * bin + 1] = value.im * factor;
  };
  for (int64_t k = 0; k < points_; ++k) {
    if (points_ == length_) {
      put(k, data_[k]);
      continue;
    }
    // Separates the transforms of the even and the odd samples, and takes the last radix-2 step.
    const Complex mirrored = data_[k == 0 ? 0 : points_ - k].conjugate();
    const Complex even = (data_[k] + mirrored) * Complex{0.5, 0};
    const Complex odd = (data_[k] - mirrored) * Complex{0, -0.5} * half_twiddles_[k];
    put(k, even + odd);
    put(k + points_, even - odd);
  }
}

}  // namespace fuselet
