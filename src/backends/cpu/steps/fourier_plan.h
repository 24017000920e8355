// A Fourier transform of one length as a list of kernels, on a signal in each lane of a vector.
#pragma once

#include "kernels/kernels.h"
#include "ops/signal/fourier.h"

namespace fuselet::cpu {

/// Lengths with small prime factors take one pass for each. Any other becomes a convolution with a
/// chirp (Bluestein's method). A real signal of even length runs as a complex one of half.
template <class Real>
class FourierPlan {
 public:
  /// Beyond this, lanes without a signal would take too much memory.
  static constexpr int64_t longest = 1 << 18;

  FourierPlan(const Fourier& op, bool is_real, const kernels::FourierKernels<Real>& kernels);

  /// Whether each point holds one real sample, instead of two floats in their order.
  [[nodiscard]] bool has_real_points() const { return has_real_points_; }
  [[nodiscard]] int64_t input_points() const { return points_; }
  /// What both buffers must have room for.
  [[nodiscard]] int64_t most_points() const { return most_points_; }

  /// Overwrites both, and returns the one that has the bins.
  std::byte* run(std::byte* signal, std::byte* spare) const;

 private:
  struct Stage {
    /// Null for a stage that mixes points.
    void (*pass)(const kernels::FourierPass<Real>&) = nullptr;
    int64_t groups = 0;
    int64_t run = 0;
    std::vector<kernels::Complex<Real>> factors{};
    std::vector<kernels::Mixture<Real>> mixtures{};
  };

  void add_passes(int64_t points);
  void add_convolution_with_chirp();

  const kernels::FourierKernels<Real>& kernels_;
  bool has_real_points_;
  /// Of the complex transform.
  int64_t points_;
  int64_t most_points_;
  std::vector<Stage> stages_;
};

}  // namespace fuselet::cpu
