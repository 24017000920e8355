// Reading and writing at indices along several axes. Each form joins those axes into one, computes
// offsets along that, and ends in one `Gather` or `Scatter`.
#pragma once

#include "ops/movement/gather.h"
#include "ops/movement/scatter.h"

namespace fuselet {

/// Integers [..., k] -> int64 [...]: the sum of k indices, each times its stride. An index outside
/// its extent is an error.
struct Offsets {
  static constexpr std::string_view name = "Offsets";
  Extents extents{};
  Extents strides{};
  NegativeIndex negative = NegativeIndex::counts_from_end;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Blocks of a tensor: `offsets` count along its first `axes` axes, taken as one.
struct Selection {
  Value offsets{};
  int axes = 0;
};

/// The last axis of `indices` holds an index for each axis of `x` after the `batch_axes` that the
/// two share.
Selection select_tuples(Value x, Value indices, int64_t batch_axes, NegativeIndex negative);

/// Each element of `indices` selects its own position in `x`, but along `axis` the one that it
/// holds. If it has fewer axes than x, the others are taken whole.
Selection select_along(Value x, Value indices, int64_t axis, NegativeIndex negative);

/// The result, like the updates, has the axes of the offsets and then those taken whole.
Value gather(Value x, const Selection& selection);
Value scatter(Value x, const Selection& selection, Value updates, Merge merge = {});

/// (x, indices): the `gather` of `select_along`, for indices of x's rank that may count from the
/// end.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  int axis = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// As `gather` along `axis`, with indices of their own for each position in the `batch_axes`.
Value gather_batched(Value x, Value indices, int64_t axis, int64_t batch_axes,
                     NegativeIndex negative);

/// `x` with `update` in it. The corner `starts` is moved as far as it takes to fit.
Value update_slice(Value x, Value update, Value starts);

}  // namespace fuselet
