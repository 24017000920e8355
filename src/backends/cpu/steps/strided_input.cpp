#include "backends/cpu/steps/strided_input.h"

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet::cpu {

bool is_widened(Value x) {
  const auto* op = made_by<Elementwise>(x);
  return op != nullptr && op->widens(DataType::float16);
}

StridedInput::StridedInput(const Request& request, Value x, Match& match, bool takes_halves) {
  if (!x) return;
  const Extents shape = x.shape();
  bool is_private = std::ranges::count(request.node.inputs, x) == 1;
  // A node that others read too still runs, but this step need not wait for it.
  const auto look_behind = [&] {
    is_private = is_private && x.sole_user() != nullptr && !is_taken(request, *x.producer());
    if (is_private) match.nodes.insert(match.nodes.begin(), x.producer());
    x = x.producer()->inputs[0];
  };
  if (takes_halves && is_widened(x)) look_behind();
  Extents strides = dense_strides(shape);
  if (const auto* copy = made_by<StridedCopy>(x)) {
    const std::optional<Extents> found = copy->strides_of_axes();
    if (found && same(found->back(), 1)) {
      strides = *found;
      offset_ = copy->offset;
      look_behind();
    }
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides_ = strides;
  size_ = element_size(x);
  port_ = match.inputs.size();
  match.inputs.push_back({x});
}

}  // namespace fuselet::cpu
