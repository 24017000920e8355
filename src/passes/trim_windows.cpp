#include <algorithm>

#include "graph/rewriter.h"
#include "ops/layers/product.h"
#include "ops/movement/view.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// How many taps at the start and at the end of the window lie in the padding for every output.
std::pair<int64_t, int64_t> idle_taps(const WindowAxis& along, Extent input, Extent output) {
  if (!input.is_fixed() || !output.is_fixed()) return {};
  // A dilated tap stays if dropping it would take more padding away than there is.
  const int64_t first =
      std::min(along.first_tap_from(output.seen() - 1, 0), along.pad_before / along.dilation);
  const int64_t end = along.first_tap_from(0, input.seen());
  const int64_t after = std::min(along.size - end, along.pad_after / along.dilation);
  return first + after < along.size ? std::pair(first, after) : std::pair<int64_t, int64_t>();
}

std::pair<int64_t, int64_t> idle_taps(const Node& node, int axis) {
  return idle_taps(node.op.as<Conv>()->window[axis], node.inputs[0].extent(axis + 1),
                   node.outputs[0].extent(axis + 1));
}

bool has_idle_taps(const Node& node) {
  const auto* conv = node.op.as<Conv>();
  for (int axis = 0; conv != nullptr && axis < std::ssize(conv->window); ++axis) {
    const auto [before, after] = idle_taps(node, axis);
    if (before + after > 0) return node.inputs[1].constant() != nullptr;
  }
  return false;
}

}  // namespace

GraphPtr trim_windows(GraphPtr graph) {
  if (std::ranges::none_of(graph->nodes(), has_idle_taps)) return graph;
  return rewrite(*graph, [](Rewriter& now, const Node& node) {
    if (!has_idle_taps(node)) return Values{};
    Conv op = *node.op.as<Conv>();
    Values inputs = now(node.inputs);
    for (int axis = 0; WindowAxis & along : op.window) {
      const auto [before, after] = idle_taps(node, axis++);
      along.size -= before + after;
      along.pad_before -= before * along.dilation;
      along.pad_after -= after * along.dilation;
      inputs[1] = slice(inputs[1], axis, before, along.size);
    }
    return Values{emit(op, std::move(inputs))};
  });
}

}  // namespace fuselet
