// Packs the bytes of a matrix product's second operand, while the product runs.
#pragma once

#include "backends/cpu/layers/work.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/packing/panels.h"

namespace fuselet::cpu {

/// Both operands become pairs of int16, which is exact for any zero points.
class LatePairs {
 public:
  /// The rows of the first operand that are widened at one time.
  static constexpr int64_t most_rows = 96;

  /// Adds a port to `coverage` for each zero point.
  LatePairs(const Request& request, Coverage& coverage);

  void lay_out(int64_t depth, int64_t widest, ScratchLayout& scratch);

  /// `from` is the panel's first weight, and either stride is 1. The share of the first operand's
  /// zero point comes off `bias`.
  void pack(const Work& work, const Panel& panel, const std::byte* from, int64_t depth_stride,
            int64_t column_stride, std::byte* to, std::byte* bias) const;
  /// Widens rows of the first operand, and makes those the input of `gemm`.
  void stage(const Work& work, kernels::Gemm& gemm) const;

  [[nodiscard]] int64_t words() const { return ceil_div(depth_, 2); }

 private:
  /// As an unsigned byte.
  [[nodiscard]] int zero_point(const Work& work, int operand, int64_t index) const;

  const kernels::Kernels& kernels_;
  /// Of the two operands.
  std::array<int, 2> flips_{};
  std::array<std::optional<size_t>, 2> zero_point_ports_{};
  bool has_zero_point_per_column_ = false;
  int64_t depth_ = 0;
  /// Offsets in the scratch.
  int64_t turned_ = 0;
  int64_t widened_ = 0;
};

}  // namespace fuselet::cpu
