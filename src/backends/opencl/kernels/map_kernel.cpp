// Kernels in which each work-item computes a few elements by itself.
#include "backends/opencl/code/elements.h"
#include "backends/opencl/kernels/anchors.h"
#include "ops/layers/resize.h"
#include "ops/movement/concat.h"
#include "ops/sequence/cache.h"

namespace fuselet::opencl {
namespace {

std::string write_parts(Writer& writer, int axis) {
  const std::span all(writer.anchor.inputs);
  const Value y = writer.anchor.outputs[0];
  const auto extent_of = [&](std::span<const Value> parts) {
    Extent extent = 0;
    for (const Value part : parts) extent += part.extent(axis);
    return extent;
  };
  const size_t first = writer.group.first_part;
  const std::span parts = all.subspan(first, writer.group.last_part - first);
  Extents shape = y.shape();
  shape[axis] = extent_of(parts);
  const Indices position = writer.code.split(item_among(writer, element_count(shape)), shape);
  const Extent start = extent_of(all.first(first)) * dense_strides(y.shape())[axis];
  const int64_t base = start.is_fixed() ? start.seen() : 0;
  const Writer::Element element{flat_index(position, y.shape()) + (start - base),
                                {},
                                concatenated(writer, parts, axis, position, {})};
  writer.finish({&element, 1}, base);
  return "concat";
}

}  // namespace

Index item_among(Writer& writer, Extent items) {
  const int64_t size = writer.target.usual_group();
  const Index local = writer.local_index(size);
  const Index number = writer.group_index(ceil_div(items, size)) * size + local;
  if (!number.is_surely_below(items)) writer.code.line("if ({} >= {}) return;", number, items);
  return writer.code.index(to_text(number), items);
}

std::string write_map(Writer& writer) {
  const Node& node = writer.anchor;
  if (writer.group.last_part > 0) return write_parts(writer, node.op.as<Concat>()->axis);
  const Value y = node.outputs[0];
  const std::optional<Folding> folding = Folding::of(node);
  const bool is_large = y.size().typical() >= 4 * writer.target.busy_items();
  const int64_t lanes =
      is_multiple(row_length(y), 4) || (!folding && is_large && is_multiple(y.size(), 4)) ? 4 : 1;
  const Index first = item_among(writer, y.size() / lanes) * lanes;
  std::vector<Writer::Element> elements;
  for (int64_t lane = 0; lane < lanes; ++lane) elements.push_back({first + lane});
  writer.finish(elements);
  if (folding) return folding->name();
  return node.op.as<Resize>() != nullptr ? "resize" : "map";
}

std::string write_append(Writer& writer) {
  const Node& node = writer.anchor;
  const Value fresh = node.inputs[0];
  const Value y = node.outputs[0];
  const Index at = item_among(writer, fresh.size());
  Indices position = writer.code.split(at, fresh.shape());
  position[node.op.as<AppendTokens>()->axis] +=
      start_of_fresh_tokens(writer, node, position[0], {});
  writer.write(
      y, flat_index(position, y.shape()),
      apply(writer.code, ScalarOp::cast, y.dtype(), fresh.dtype(), writer.read(fresh, at)));
  return "append_tokens";
}

}  // namespace fuselet::opencl
