// A tensor described as a way to walk another one, before any copy is made.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "ops/movement/view.h"

namespace fuselet {

class LazyView {
 public:
  LazyView() = default;
  explicit LazyView(Value base);

  /// The axes from the outermost in memory to the innermost.
  [[nodiscard]] const Ints& order() const { return order_; }
  [[nodiscard]] Value base() const { return base_; }

  /// Whether it meets each element of its base exactly once.
  [[nodiscard]] bool is_rearrangement() const;
  /// This view of another tensor, which must have the base's shape.
  [[nodiscard]] LazyView over(Value base) const;

  [[nodiscard]] LazyView transposed(const Ints& order) const;
  /// Empty where strides cannot express the result.
  [[nodiscard]] std::optional<LazyView> reshaped(const Extents& shape) const;
  [[nodiscard]] std::optional<LazyView> sliced(const Slice& slice) const;

  /// The dense tensor: the base itself, a reshape of it, or a copy.
  [[nodiscard]] Value materialize() const;

  /// The nodes that the view stands for.
  Origin origin;

 private:
  struct Loop {
    Extent extent;
    Extent stride;
  };
  /// The nested loops that count through one axis. An axis of extent 1 has none.
  using Axis = std::vector<Loop>;

  static Extent extent_of(const Axis& axis);
  /// The loops of all axes, with neighbours joined where they can be.
  [[nodiscard]] Axis loops() const;
  [[nodiscard]] LazyView with_axes(std::vector<Axis> axes, Ints order) const;
  void order_by_strides();

  Value base_;
  Extent offset_ = 0;
  std::vector<Axis> axes_;
  Ints order_;
};

}  // namespace fuselet
