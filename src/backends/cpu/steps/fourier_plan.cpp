#include "backends/cpu/steps/fourier_plan.h"

#include <complex>
#include <numbers>

#include "ops/signal/fft.h"

namespace fuselet::cpu {
namespace {

using Exact = std::complex<double>;

/// exp(-2 pi i * part / whole), exactly so at the quarters.
Exact turn(int64_t part, int64_t whole) {
  if (4 * part % whole == 0)
    return std::array<Exact, 4>{{1, {0, -1}, -1, {0, 1}}}[4 * part / whole % 4];
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole));
}

template <class Real>
kernels::Complex<Real> rounded(Exact z) {
  return {static_cast<Real>(z.real()), static_cast<Real>(z.imag())};
}

template <class Real>
kernels::Mixture<Real> mixture(int64_t i, Exact a, int64_t j, Exact b) {
  return {static_cast<int32_t>(i), static_cast<int32_t>(j), rounded<Real>(a), rounded<Real>(b)};
}

/// Empty if a prime factor has no kernel.
Ints radices_of(int64_t points) {
  Ints radices;
  for (const int64_t radix : {8, 4, 2, 3, 5, 7, 11, kernels::largest_radix}) {
    // Two steps of 4 are quicker than 8 and 2.
    for (; points % radix == 0 && !(radix == 8 && points % 32 == 16); points /= radix)
      radices.push_back(radix);
  }
  return points == 1 ? radices : Ints{};
}

}  // namespace

template <class Real>
FourierPlan<Real>::FourierPlan(const Fourier& op, bool is_real,
                               const kernels::FourierKernels<Real>& kernels)
    : kernels_(kernels),
      has_real_points_(is_real && op.length % 2 != 0),
      points_(is_real && !has_real_points_ ? op.length / 2 : op.length),
      most_points_(op.length) {
  points_ == 1 || !radices_of(points_).empty() ? add_passes(points_) : add_convolution_with_chirp();
  if (points_ == op.length && !op.inverse) return;

  // The inverse has the same bins in the opposite order.
  const double scale = op.inverse ? 1 / static_cast<double>(op.length) : 1;
  auto& mixtures = stages_.emplace_back().mixtures;
  for (int64_t bin = 0; bin < (op.one_sided ? op.length / 2 + 1 : op.length); ++bin) {
    const int64_t k = op.inverse ? (op.length - bin) % op.length : bin;
    // Halves separate the transforms of the even and the odd samples, and take a last radix-2 step.
    const Exact odd = Exact(0, -1) * turn(k, op.length);
    mixtures.push_back(points_ == op.length
                           ? mixture<Real>(k, scale, k, 0)
                           : mixture<Real>(k % points_, (1.0 + odd) * (scale / 2),
                                           (op.length - k) % points_, (1.0 - odd) * (scale / 2)));
  }
}

template <class Real>
void FourierPlan<Real>::add_passes(int64_t points) {
  int64_t run = 1;
  for (const int64_t radix : radices_of(points)) {
    Stage stage{kernels_.pass[radix], points / radix, run};
    for (int64_t k = 0; k < radix; ++k) stage.factors.push_back(rounded<Real>(turn(k, radix)));
    for (int64_t group = 0; group < stage.groups; ++group) {
      for (int64_t k = 1; k < radix; ++k)
        stage.factors.push_back(rounded<Real>(turn(group * k, points)));
    }
    stages_.push_back(std::move(stage));
    points /= radix;
    run *= radix;
  }
}

template <class Real>
void FourierPlan<Real>::add_convolution_with_chirp() {
  int64_t size = round_up(2 * points_ - 1, 16);
  for (Ints radices; (radices = radices_of(size)).empty() || radices.back() > 8;) size += 16;
  most_points_ = std::max(most_points_, size);
  std::vector<Exact> chirp;
  std::vector<Exact> filter(size);
  for (int64_t k = 0; k < points_; ++k) {
    chirp.push_back(turn(k * k % (2 * points_), 2 * points_));
    filter[k] = filter[(size - k) % size] = std::conj(chirp[k]) / static_cast<double>(size);
  }
  const std::span parts(reinterpret_cast<double*>(filter.data()), 2 * size);
  Fft(size, false).run(parts, parts, false);

  const auto add_mixtures = [&](int64_t count, const auto& make) {
    auto& mixtures = stages_.emplace_back().mixtures;
    for (int64_t k = 0; k < count; ++k) mixtures.push_back(make(k));
  };
  add_mixtures(size, [&](int64_t k) {
    return k < points_ ? mixture<Real>(k, chirp[k], k, 0) : kernels::Mixture<Real>{};
  });
  add_passes(size);
  // Between two conjugations, the transform is its own inverse.
  add_mixtures(size, [&](int64_t k) { return mixture<Real>(k, 0, k, std::conj(filter[k])); });
  add_passes(size);
  add_mixtures(points_, [&](int64_t k) { return mixture<Real>(k, 0, k, chirp[k]); });
}

template <class Real>
std::byte* FourierPlan<Real>::run(std::byte* signal, std::byte* spare) const {
  for (const Stage& stage : stages_) {
    if (stage.pass != nullptr) {
      stage.pass({signal, spare, stage.groups, stage.run, stage.factors.data()});
    } else {
      kernels_.mix_points(signal, stage.mixtures.data(), std::ssize(stage.mixtures), spare);
    }
    std::swap(signal, spare);
  }
  return signal;
}

template class FourierPlan<float>;
template class FourierPlan<double>;

}  // namespace fuselet::cpu
