// Copies between two strided views of the same extents.
#pragma once

#include "backends/backend.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

/// Picks a matrix of two axes that a kernel moves well, and walks the other axes around it.
class StridedMover {
 public:
  /// Strides are in elements of `size` bytes.
  StridedMover(const kernels::Kernels& kernels, Shape extents, Ints from, Ints to, int64_t size);

  void run(const StepContext& context, const std::byte* from, std::byte* to) const;
  [[nodiscard]] bool transposes() const { return transposes_; }

 private:
  struct Axis {
    int64_t extent = 1;
    /// In bytes.
    int64_t from = 0;
    int64_t to = 0;
  };

  void (*kernel_)(const kernels::Rows&);
  bool transposes_ = false;
  Shape outer_;
  Ints outer_from_;
  Ints outer_to_;
  Axis rows_;
  Axis columns_;
  int64_t cycles_ = 0;
};

}  // namespace fuselet::cpu
