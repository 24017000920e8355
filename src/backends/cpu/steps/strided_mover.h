// Copies between two strided views of the same extents.
#pragma once

#include "backends/backend.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

/// Picks a matrix of two axes that a kernel moves well, and walks the other axes around it.
class StridedMover {
 public:
  /// Strides are in elements of `size` bytes.
  StridedMover(const kernels::Kernels& kernels, Extents extents, Extents from, Extents to,
               int64_t size);

  void bind(const Binding& binding);
  void run(const StepContext& context, const std::byte* from, std::byte* to) const;
  [[nodiscard]] bool transposes() const { return transposes_; }

 private:
  template <class Number>
  struct Axis {
    Number extent{};
    /// In bytes.
    Number from{};
    Number to{};
  };

  void (*kernel_)(const kernels::Rows&);
  bool transposes_ = false;
  BoundExtents outer_;
  BoundExtents outer_from_;
  BoundExtents outer_to_;
  Axis<BoundExtent> rows_;
  Axis<BoundExtent> columns_;
  BoundExtent bytes_;
  int64_t cycles_ = 0;
};

}  // namespace fuselet::cpu
