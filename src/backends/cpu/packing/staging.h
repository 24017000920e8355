// Copies the part of the input that a block of outputs reads into scratch, with its padding and in
// the kernel's element type. Every window then has the same shape there, so one list of offsets
// serves all rows of the indirect GEMM, and no input is repeated for each tap.
#pragma once

#include "backends/cpu/layers/geometry.h"
#include "backends/cpu/packing/filters.h"

namespace fuselet::cpu {

class Staging {
 public:
  Staging(const std::array<WindowAxis, 3>& window, int64_t channels, int64_t element_size);

  /// A block holds about `pixels` outputs, if their input fits `budget` bytes.
  void schedule(const Geometry& geometry, int64_t pixels, int64_t budget);

  /// Elements that lie together in one window, and the bytes from its start to each such stretch.
  [[nodiscard]] int64_t stretch_length() const { return stretch_length_; }
  [[nodiscard]] const std::vector<kernels::Index>& stretches() const { return stretches_; }
  /// From the window of one output to that of the next, but for the ends of rows.
  [[nodiscard]] int64_t step() const { return offsets_.size() > 1 ? offsets_[1] : 0; }
  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] int64_t most_pixels() const { return rows_ * columns_; }

  /// Consecutive outputs within one plane.
  struct Block {
    int64_t pixel;
    int64_t pixels;
    Geometry::Row row;
    int64_t rows;
    /// The columns that are staged.
    int64_t left;
    int64_t columns;
    /// From the start of the scratch to each output's window.
    const kernels::Index* offsets;
  };
  /// The block that starts at `first`, and ends at `last` or sooner.
  [[nodiscard]] Block block(int64_t first, int64_t last) const;

  /// `input` starts at the group's first channel.
  void stage(const Block& block, const Image& input, const Filters& filters,
             const kernels::ByteFormat& format, const kernels::Kernels& kernels,
             std::byte* to) const;

 private:
  /// The rows that `rows` outputs need.
  [[nodiscard]] int64_t staged_rows(int64_t rows) const;
  [[nodiscard]] int64_t staged_columns(int64_t columns) const;

  Geometry geometry_;
  int64_t channels_;
  int64_t pixel_bytes_;
  /// The largest block.
  int64_t rows_ = 1;
  int64_t columns_ = 1;
  /// Whether each vertical tap has rows of its own, which is less where windows do not overlap.
  bool rows_by_tap_ = false;
  /// Input columns from one staged pixel to the next.
  int64_t column_step_ = 1;
  int64_t row_bytes_ = 0;
  int64_t plane_bytes_ = 0;
  int64_t stretch_length_ = 0;
  std::vector<kernels::Index> stretches_;
  std::vector<kernels::Index> offsets_;
};

}  // namespace fuselet::cpu
