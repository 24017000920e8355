#include "graph/operator.h"

namespace fuselet {

bool Operator::Interface::is_fixed() const {
  bool fixed = true;
  visit_extents([&](Extent extent) { fixed = fixed && extent.is_fixed(); });
  return fixed;
}

Extents Operator::Interface::extents() const {
  Extents all;
  visit_extents([&](Extent extent) { all.push_back(extent); });
  return all;
}

Operator::Operator(const Interface* held) : held_(held) {}

Operator Operator::bound(const Binding& binding) const {
  bool plain = true;
  held_->visit_extents([&](Extent extent) { plain = plain && extent.expression() == nullptr; });
  if (plain) return *this;
  Operator copy(held_->clone());
  // Nothing else sees the copy yet, so it may still change.
  copy->visit_extents([&](const Extent& extent) { const_cast<Extent&>(extent) = binding(extent); });
  return copy;
}

}  // namespace fuselet
