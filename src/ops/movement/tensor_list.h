// A list of tensors of one element type, held in three tensors. While its elements are values of
// the graph, working on it costs nothing. Only a list that leaves its plan, as in a loop, is
// stored.
#pragma once

#include "graph/graph.h"

namespace fuselet {

struct TensorList {
  static constexpr int64_t most_axes = 8;
  /// A row of the table has an element's offset in `elements`, its rank and its extents.
  static constexpr int64_t columns = 2 + most_axes;

  /// Checks the three tensors, since a damaged file can put any in their place.
  static TensorList stored_in(Value elements, Value table, Value sizes);
  static TensorList empty(Graph& graph, DataType dtype);
  /// `parts` must not be empty.
  static TensorList of(const Values& parts);
  /// The slices of `x` along an axis, which they keep with extent 1 if `keeps_axis`.
  static TensorList of_slices(Value x, int64_t axis, bool keeps_axis);

  [[nodiscard]] Value length() const;
  /// Positions may count from the end. Without one, these work at the end.
  [[nodiscard]] TensorList with(Value element, Value position) const;
  [[nodiscard]] TensorList without(Value position) const;

  // A result's shape may be data. So the first of each pair finds a row that describes the result,
  // and the second must be lowered in a later statement.
  [[nodiscard]] Value row_at(Value position) const;
  [[nodiscard]] Value at(Value position, Value row) const;
  [[nodiscard]] Value joined_row(int64_t axis, bool is_new_axis) const;
  [[nodiscard]] Value joined(int64_t axis, bool is_new_axis, Value row) const;

  /// A vector, and an int64 matrix. Both have room to spare, so that appending copies little.
  Value elements;
  Value table;
  /// int64: how many rows of the table, and how many of the elements, are in use.
  Value sizes;
};

/// (elements, rows of a table): the tensors that the rows describe, joined along an axis of
/// `shape`. One that does not fit the others is an error.
struct JoinList {
  static constexpr std::string_view name = "JoinList";
  Extents shape{};
  int axis = 0;
  bool is_new_axis = false;

  [[nodiscard]] Types infer(const Values& inputs) const { return {{inputs[0].dtype(), shape}}; }
  void reference(Inputs inputs, Outputs outputs) const;
  /// The same on raw memory, for a result of this shape.
  void join(std::span<const std::byte> elements, int64_t element_size,
            std::span<const int64_t> rows, std::span<const int64_t> result, std::byte* to) const;
};

}  // namespace fuselet
