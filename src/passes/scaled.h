// Real tensors that are held as integers, and the operators that can work on those directly.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace fuselet {

/// scale * (stored - zero_point), with both parameters broadcasting to `stored`.
struct Scaled {
  Value stored{};
  Value scale{};
  Value zero_point{};
  /// If not null, a bias that joins `stored` as a float, since their integer sum could overflow.
  /// While both are below 2^24, that gives the same bits.
  Value bias{};

  [[nodiscard]] bool is_per_tensor() const { return scale.size() == 1 && zero_point.size() == 1; }

  /// The float32 tensor with another scale.
  [[nodiscard]] Value real(Value with_scale) const;
  [[nodiscard]] Value real() const { return real(scale); }
};

/// An operand in one of its two forms.
struct RealOrScaled {
  Value plain{};
  std::optional<Scaled> scaled{};

  [[nodiscard]] Value real() const { return scaled ? scaled->real() : plain; }
};

/// Whether both are constants of one element, and equal.
bool same_scalar(Value a, Value b);

/// The result of `node` from integer arithmetic on its `inputs`, if it has such a form.
std::optional<RealOrScaled> on_integers(const Node& node, const std::vector<RealOrScaled>& inputs);

}  // namespace fuselet
