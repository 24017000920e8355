// Work-items that fold the terms of one result together.
#pragma once

#include "backends/opencl/code/writer.h"
#include "ops/math/reduce.h"

namespace fuselet::opencl {

/// `count` work-items that lie `step` apart in a group of `size`. All three are powers of two.
struct Neighbours {
  /// The work-item's place in its group.
  Index local;
  int64_t size = 1;
  int64_t count = 1;
  int64_t step = 1;

  /// Gives each of them the totals over all. The totals must be variables. The whole group must
  /// come here, and must pass a barrier before it comes again.
  void join(Writer& writer, Reduction kind, DataType dtype, std::span<const Scalar> totals) const;
};

/// A work-group takes a few results, and has several work-items for each.
class Team {
 public:
  /// With `along_rows`, neighbouring work-items take neighbouring terms, and otherwise neighbouring
  /// results. Each may hold `lanes` totals at a time.
  Team(Writer& writer, Extent results, Extent terms, bool along_rows, int64_t lanes);

  /// Calls `body` for this work-item's terms.
  void for_terms(FunctionRef<void(const Index&)> body) {
    writer_.code.loop(slice, terms_, members.count, body);
  }
  void join(Reduction kind, DataType dtype, std::span<const Scalar> totals) const {
    members.join(writer_, kind, dtype, totals);
  }

  /// The last results of all are repeated to fill their group, and do not exist.
  Index result;
  Guard exists;
  /// The work-item's place among the members.
  Index slice;
  Neighbours members;

 private:
  Writer& writer_;
  Extent terms_;
};

}  // namespace fuselet::opencl
