// Resamples along the pixels of one row, to floats.
#pragma once

#include <optional>

#include "base/buffer.h"
#include "kernels/kernels.h"
#include "ops/layers/resize.h"

namespace fuselet::cpu {

class RowResampler {
 public:
  /// The input has `pixels` pixels of `channels` elements. If they were `origin`, which is an 8-bit
  /// type, before a plain cast, it may choose to read those.
  RowResampler(AxisTaps taps, int64_t pixels, int64_t channels, std::optional<DataType> origin,
               const kernels::Kernels& kernels);

  [[nodiscard]] bool reads_bytes() const {
    return !offsets_.empty() && kind_ == kernels::ChunkKind::bytes;
  }

  /// May write a vector beyond the row. `upcoming` is from `from` to the next row that it will get.
  void run(const std::byte* from, int64_t upcoming, std::byte* to) const;

 private:
  /// `count` output elements, and where their windows start in the input.
  struct Chunk {
    int64_t first;
    int64_t count;
    Ints starts;
  };

  [[nodiscard]] int64_t source(int64_t output, int64_t tap) const;
  /// Returns false if the row is shorter than a window, or an output's taps do not fit theirs.
  bool cut_into_chunks(kernels::ChunkKind kind, bool is_signed);
  void write_tables(const std::vector<Chunk>& chunks, int64_t lanes, bool is_signed);

  const kernels::Kernels& kernels_;
  AxisTaps taps_;
  int64_t pixels_;
  int64_t channels_;
  /// Without chunks, whole vectors of channels are blended.
  kernels::ChunkKind kind_ = kernels::ChunkKind::floats;
  int64_t bundles_ = 0;
  std::vector<int32_t> offsets_;
  SharedBytes tables_;
};

}  // namespace fuselet::cpu
