// Operators that order elements. NaN comes after every number, and -0 equals 0.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// The `count` greatest or least elements along the last axis, best first, and their indices. Of
/// equal elements, the earlier comes first.
struct TopK {
  static constexpr std::string_view name = "TopK";
  int64_t count = 0;
  bool greatest = true;
  DataType index_type = DataType::int64;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Finds the distinct slices along the first axis. The outputs are int64: how many there are, and
/// three vectors as long as the axis. Those are, for each slice, which of the distinct ones it is,
/// and for each distinct one, where it first occurs and how often. The last two end in zeros.
struct Distinct {
  static constexpr std::string_view name = "Distinct";
  static constexpr size_t output_count = 4;
  /// Numbers them in ascending order, instead of in that of their first occurrence.
  bool sorted = false;

  [[nodiscard]] static Types infer(const Values& inputs);
  void reference(Inputs inputs, Outputs outputs) const;

  /// The same on raw memory, for `count` slices of `length` elements. `room` has `count * (length +
  /// 2)`.
  void find(DataType dtype, const std::byte* slices, int64_t count, int64_t length, int64_t* room,
            const std::array<int64_t*, output_count>& outputs) const;
};

}  // namespace fuselet
