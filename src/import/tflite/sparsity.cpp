#include "import/tflite/sparsity.h"

#include <algorithm>

#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

template <class Table>
Ints values_of(const void* table) {
  return table != nullptr ? numbers(static_cast<const Table*>(table)->values()) : Ints{};
}

Ints read_indices(schema::Indices kind, const void* table) {
  if (kind == schema::Indices::Indices32) return values_of<schema::Indices32>(table);
  if (kind == schema::Indices::Indices16) return values_of<schema::Indices16>(table);
  return kind == schema::Indices::Indices8 ? values_of<schema::Indices8>(table) : Ints{};
}

/// The offsets of one level's nodes, from those of the level above.
Ints descend(const Ints& parents, const schema::Level& level, int64_t extent, int64_t stride) {
  Ints children;
  if (level.format() == schema::LevelFormat::dense) {
    require(level.extent() == extent, "a dense level of its sparsity has {} entries, not {}",
            level.extent(), extent);
    require_memory(checked_mul(std::ssize(parents) * sizeof(int64_t), extent));
    for (const int64_t parent : parents) {
      for (int64_t i = 0; i < extent; ++i) children.push_back(parent + i * stride);
    }
    return children;
  }
  require(level.format() == schema::LevelFormat::compressed,
          "there is no format {} for a level of its sparsity", static_cast<int>(level.format()));
  const Ints segments = read_indices(level.segments_type(), level.segments());
  const Ints indices = read_indices(level.indices_type(), level.indices());
  require(segments.size() == parents.size() + 1 && segments[0] == 0 &&
              std::ranges::is_sorted(segments) && segments.back() <= std::ssize(indices),
          "the segments of its sparsity do not divide {} indices among {} rows", indices.size(),
          parents.size());
  for (size_t row = 0; row < parents.size(); ++row) {
    for (int64_t at = segments[row]; at < segments[row + 1]; ++at) {
      require(indices[at] >= 0 && indices[at] < extent,
              "the index {} of its sparsity is outside an axis of extent {}", indices[at], extent);
      children.push_back(parents[row] + indices[at] * stride);
    }
  }
  return children;
}

}  // namespace

Ints sparse_offsets(const schema::Sparsity& sparsity, const Shape& shape) {
  const Ints order = numbers(sparsity.order());
  const Ints block_axes = numbers(sparsity.block_axes());
  require(block_axes.size() <= shape.size() &&
              std::ranges::is_permutation(
                  order, all_axes(static_cast<int>(shape.size() + block_axes.size()))),
          "the order {} of its sparsity does not fit the shape {}", order, shape);
  const auto level = [&](int64_t at) -> auto& {
    return entry(sparsity.levels(), at, "level of sparsity");
  };
  Shape extents = shape;
  Ints strides = dense_strides(shape);
  for (const int64_t axis : block_axes) {
    const int64_t size = level(inverse(order)[extents.size()]).extent();
    require(axis >= 0 && axis < std::ssize(shape) && size > 0 && extents[axis] % size == 0,
            "blocks of {} do not divide axis {} of the shape {}", size, axis, shape);
    extents.push_back(size);
    strides.push_back(strides[axis]);
    extents[axis] /= size;
    strides[axis] *= size;
  }
  Ints offsets{0};
  for (int64_t at = 0; at < std::ssize(order); ++at) {
    offsets = descend(offsets, level(at), extents[order[at]], strides[order[at]]);
  }
  return offsets;
}

}  // namespace fuselet::tflite
