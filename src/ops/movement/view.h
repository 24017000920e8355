// Operators that only read their input in another order. `sink_layouts` composes them.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace fuselet {

/// Reads its input's bytes as another type. It never costs a copy.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  ValueType type{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  static void reference(Inputs inputs, Outputs outputs);
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

/// Walks the input from `offset` in nested loops of `extents` and `strides`, all in elements, and
/// writes what it meets into a dense tensor of `shape`.
struct StridedCopy {
  static constexpr std::string_view name = "StridedCopy";
  Extents shape{};
  Extent offset = 0;
  Extents extents{};
  Extents strides{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;

  /// Describes the copy by one stride for each axis of `shape`, if no axis spans two loops.
  [[nodiscard]] std::optional<Extents> strides_of_axes() const;
  /// Whether it transposes each of `count` matrices, which have so many rows and columns before.
  [[nodiscard]] bool transposes(Extent count, Extent rows, Extent columns) const;
};

/// Axis i of the output is axis `order[i]` of the input.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  Ints order{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

/// Takes `count` indices along one axis, from `start` and `step` apart. All must be in range. A
/// step of 0 repeats one index, which is how an axis is broadcast.
struct Slice {
  static constexpr std::string_view name = "Slice";
  int axis = 0;
  Extent start = 0;
  Extent count = 0;
  int64_t step = 1;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

// These take negative axes, and add no node where nothing would change.

/// One extent may be -1, for what is left.
Value reshape(Value x, Extents shape);
/// Another element type, shape or quantisation over the same bytes.
Value reinterpret(Value x, const ValueType& type);
Value squeeze(Value x, const Ints& axes);
/// `axes` are positions in the result.
Value unsqueeze(Value x, const Ints& axes);
/// Adds leading axes of extent 1.
Value with_rank(Value x, int rank);
Value transpose(Value x, Ints order);
/// Moves one axis, and keeps the order of the others.
Value move_axis(Value x, int64_t from, int64_t to);
Value slice(Value x, int64_t axis, Extent start, Extent count, int64_t step = 1);
/// Python's `x[start:stop:step]`: negative bounds count from the end, and all are clamped.
Value slice_range(Value x, int64_t axis, Extent start, Extent stop, int64_t step = 1);
/// The sizes must add up to the axis.
Values split(Value x, int64_t axis, const Extents& sizes);
Value broadcast_to(Value x, const Extents& shape);

/// The value whose bytes `x` only renames, or `x` itself.
Value behind_reshapes(Value x);

/// 0, 1, ..., `rank` - 1.
Ints all_axes(int rank);
/// The order that undoes `order`.
Ints inverse(const Ints& order);
/// `values[order[0]]`, `values[order[1]]`, and so on.
template <class List>
List permuted(const List& values, const Ints& order) {
  List result;
  result.reserve(order.size());
  for (const int64_t axis : order) result.push_back(values[axis]);
  return result;
}

}  // namespace fuselet
