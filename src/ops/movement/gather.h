// Reading a tensor at indices that are data.
#pragma once

#include "graph/graph.h"

namespace fuselet {

enum class NegativeIndex : uint8_t { counts_from_end, is_error };

/// (x, indices): replaces `axis` of x by the axes of the indices. One out of range is an error.
struct Gather {
  static constexpr std::string_view name = "Gather";
  int axis = 0;
  NegativeIndex negative = NegativeIndex::counts_from_end;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  [[nodiscard]] std::optional<Extents> fold_extents(const Values& inputs) const;
};

/// Becomes a slice where the indices are constant and evenly spaced.
Value gather(Value x, Value indices, int64_t axis,
             NegativeIndex negative = NegativeIndex::counts_from_end);

/// The part of `checked_index` that loops seldom reach.
template <class Integer>
[[gnu::noinline]] Integer unusual_index(Integer index, Integer extent, NegativeIndex negative) {
  require(index >= 0 || negative == NegativeIndex::counts_from_end, "the index {} is negative",
          index);
  require(index >= -extent && index < extent, "the index {} is outside an axis of extent {}", index,
          extent);
  return index < 0 ? index + extent : index;
}

/// `index` counted from the front. Throws if it is outside `extent`.
template <class Integer>
Integer checked_index(Integer index, Integer extent,
                      NegativeIndex negative = NegativeIndex::counts_from_end) {
  return index >= 0 && index < extent ? index : unusual_index(index, extent, negative);
}

}  // namespace fuselet
