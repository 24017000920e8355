// A fast Fourier transform of one length, in double precision.
#pragma once

#include <span>

#include "base/sizes.h"

namespace fuselet {

/// Powers of two take radix-2 steps. Any other length becomes a convolution with a chirp, which is
/// done with those (Bluestein's method). A real signal of even length runs as a complex one of
/// half.
class Fft {
 public:
  static constexpr int64_t longest = int64_t{1} << 26;

  Fft(int64_t length, bool is_real);

  /// Complex numbers are pairs. The inverse divides by the length.
  void run(std::span<const double> signal, std::span<double> spectrum, bool inverse);

 private:
  /// Unlike `std::complex`, it multiplies without a library call for infinities.
  struct Complex {
    double re = 0;
    double im = 0;

    friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    friend Complex operator*(Complex a, Complex b) {
      return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    [[nodiscard]] Complex conjugate() const { return {re, -im}; }
  };

  /// exp(-2 pi i * part / whole).
  static Complex turn(int64_t part, int64_t whole);
  /// Both transform `data_` in place: all of it, or its first `points_`.
  void power_of_two();
  void any_length();

  int64_t length_;
  bool is_real_;
  /// Of the complex transform.
  int64_t points_;
  std::vector<Complex> data_;
  std::vector<Complex> spare_;
  std::vector<Complex> twiddles_;
  /// Empty where they are not needed.
  std::vector<Complex> chirp_;
  std::vector<Complex> chirp_spectrum_;
  std::vector<Complex> half_twiddles_;
};

}  // namespace fuselet
