#include <algorithm>

#include "graph/rewriter.h"
#include "ops/movement/concat.h"
#include "ops/sequence/cache.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// Appends `fresh` to the cache that `past` was read from, and reads them both.
Values read_after_appending(Value past, Value starts, Value fresh) {
  ReadCache read = *made_by<ReadCache>(past);
  read.length += fresh.extent(read.axis);
  return {emit(read, {append_to_cache(past.producer()->inputs[0], read.axis, starts, fresh)})};
}

Values append_in_cache(Rewriter& now, const Node& node) {
  const auto* join = node.op.as<Concat>();
  const auto* append = node.op.as<AppendTokens>();
  if (join == nullptr && append == nullptr) return {};
  const Values inputs = now(node.inputs);
  if (append != nullptr && append->is_cache) {
    // Storing what was just read from the updated cache changes nothing.
    const auto* read = made_by<ReadCache>(inputs[0]);
    const Value updated = read != nullptr ? inputs[0].producer()->inputs[0] : Value{};
    const bool is_stored = made_by<AppendTokens>(updated) != nullptr &&
                           updated.producer()->inputs[2] == inputs[2] && inputs[1].constant() &&
                           inputs[1].integer() == 0;
    return is_stored ? Values{updated} : Values{};
  }
  const Value past = inputs[join != nullptr ? 0 : 2];
  const auto* read = made_by<ReadCache>(past);
  const int axis = join != nullptr ? join->axis : append->axis;
  if (read == nullptr || read->axis != axis || (join != nullptr && inputs.size() != 2)) return {};
  const Value fresh = inputs[join != nullptr ? 1 : 0];
  const Extent length = node.outputs[0].extent(axis);
  if (length != read->length + fresh.extent(axis) ||
      length > past.producer()->inputs[0].extent(axis))
    return {};
  return read_after_appending(
      past, join != nullptr ? now.graph().extents(DataType::int64, {}, {read->length}) : inputs[1],
      fresh);
}

}  // namespace

GraphPtr append_in_caches(GraphPtr graph) {
  const auto reads = [](const Node& node) { return node.op.as<ReadCache>() != nullptr; };
  return std::ranges::any_of(graph->nodes(), reads) ? rewrite(*graph, &append_in_cache)
                                                    : std::move(graph);
}

}  // namespace fuselet
