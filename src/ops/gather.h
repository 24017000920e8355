// Reading a tensor at indices that are data.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// (x, indices): replaces `axis` of x by the axes of the indices. A negative index counts from the
/// end, and one out of range is an error.
struct Gather {
  static constexpr std::string_view name = "Gather";
  int axis = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Becomes a slice where the indices are constant and evenly spaced.
Value gather(Value x, Value indices, int64_t axis);

/// `index` counted from the front. Throws if it is outside `extent`.
inline int64_t checked_index(int64_t index, int64_t extent) {
  require(index >= -extent && index < extent, "the index {} is outside an axis of extent {}", index,
          extent);
  return index < 0 ? index + extent : index;
}

}  // namespace fuselet
