// Rotary position embedding.
#include "kernels/attention.h"
#include "kernels/families.h"
#include "kernels/simd/simd.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

FUSELET_INLINE void turn_halves(const Rotation& rotation, const Byte* from, const Byte* cosines,
                                const Byte* sines, Byte* to) {
  const Index half = rotation.width * 2;
  const Index later_angles = rotation.pairs_share_angles ? 0 : half;
  for_vectors(rotation.width / 2, [&](Index pair, Index count) FUSELET_LAMBDA {
    const auto read = [&](const Byte* row)
                          FUSELET_LAMBDA { return load_words(row + pair * 4, count); };
    const F32 a = read(from);
    const F32 b = read(from + half);
    store_words(to + pair * 4, a * read(cosines) - b * read(sines), count);
    store_words(to + half + pair * 4,
                b * read(cosines + later_angles) + a * read(sines + later_angles), count);
  });
}

FUSELET_INLINE void turn_neighbours(const Rotation& rotation, const Byte* from, const Byte* cosines,
                                    const Byte* sines, Byte* to) {
  for_vectors(rotation.width, [&](Index at, Index count) FUSELET_LAMBDA {
    const auto read = [&](const Byte* angles) FUSELET_LAMBDA {
      if (!rotation.pairs_share_angles) return load_words(angles + at * 4, count);
      const F32 some = load_words(angles + at * 2, count / 2);
      return shuffle<lanes, [](int i) { return i / 2; }>(some, some);
    };
    const F32 x = load_words(from + at * 4, count);
    const F32 partners =
        shuffle<lanes, [](int i) { return i % 2 == 0 ? i + 1 : int{lanes} + i - 1; }>(-x, x);
    store_words(to + at * 4, x * read(cosines) + partners * read(sines), count);
  });
}

void rotate(const Rotation& args) {
  const Rotation rotation = args;
  const Rows& rows = rotation.rows;
  for (Index row = 0; row < rows.rows; ++row) {
    const Byte* from = rows.from + row * rows.from_stride;
    const Byte* cosines = rotation.cosines + row * rotation.angle_stride;
    const Byte* sines = rotation.sines + row * rotation.angle_stride;
    Byte* to = rows.to + row * rows.to_stride;
    rotation.is_interleaved ? turn_neighbours(rotation, from, cosines, sines, to)
                            : turn_halves(rotation, from, cosines, sines, to);
    if (rotation.width == rows.count) continue;
    __builtin_memcpy(to + rotation.width * 4, from + rotation.width * 4,
                     (rows.count - rotation.width) * 4);
  }
}

}  // namespace

void add_rotary(Kernels& table) { table.attention.rotate = rotate; }

}  // namespace fuselet::kernels::FUSELET_TIER
