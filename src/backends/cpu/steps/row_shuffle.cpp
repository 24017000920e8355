#include "backends/cpu/steps/row_shuffle.h"

#include <algorithm>
#include <cstring>

namespace fuselet::cpu {

std::optional<RowShuffle> RowShuffle::plan(const kernels::Kernels& kernels, const Ints& sources,
                                           int64_t size) {
  const int64_t width = size == 1 ? 16 : kernels.lanes;
  const int64_t span = std::ranges::max(sources) + 1;
  const int64_t count = std::ssize(sources);
  if ((size != 1 && size != 4) || span < width || count < width) return {};
  RowShuffle shuffle;
  shuffle.kernel_ = size == 1 ? kernels.shuffle_bytes : kernels.shuffle_words;
  for (int64_t next = 0; next < count; next += width) {
    // The last vector overlaps the one before it.
    const int64_t first = std::min(next, count - width);
    kernels::Shuffle& vector = shuffle.vectors_.emplace_back(kernels::Shuffle{.to = first * size});
    for (Ints left(sources.begin() + first, sources.begin() + first + width); !left.empty();
         ++vector.inputs) {
      if (vector.inputs == std::ssize(vector.from)) return {};
      const int64_t start = std::min(std::ranges::min(left), span - width);
      const auto is_inside = [&](int64_t source) {
        return source >= start && source < start + width;
      };
      vector.from[vector.inputs] = start * size;
      for (int64_t lane = 0; lane < width; ++lane) {
        const int64_t source = sources[first + lane];
        const auto index = static_cast<int32_t>(is_inside(source) ? source - start : -1);
        const auto byte = static_cast<int8_t>(index);
        std::memcpy(&vector.indices[vector.inputs][lane * size],
                    size == 1 ? static_cast<const void*>(&byte) : &index, size);
      }
      std::erase_if(left, is_inside);
    }
  }
  return shuffle;
}

void RowShuffle::run(kernels::Rows rows) const {
  // A block of rows stays in the first-level cache while each of its vectors has its turn.
  const int64_t block = std::max<int64_t>((8 << 10) / (vectors_.back().to + 64), 8);
  for (int64_t left = rows.rows; left > 0; left -= block) {
    rows.rows = std::min(left, block);
    for (const kernels::Shuffle& vector : vectors_) kernel_(rows, vector);
    rows.from += block * rows.from_stride;
    rows.to += block * rows.to_stride;
  }
}

}  // namespace fuselet::cpu
