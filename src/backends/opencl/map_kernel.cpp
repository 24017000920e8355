#include "backends/opencl/anchors.h"
#include "backends/opencl/elements.h"
#include "ops/layers/resize.h"
#include "ops/movement/concat.h"

namespace fuselet::opencl {
namespace {

std::string write_parts(Writer& writer, int axis) {
  const std::span all(writer.anchor.inputs);
  const Value y = writer.anchor.outputs[0];
  const auto extent_of = [&](std::span<const Value> parts) {
    int64_t extent = 0;
    for (const Value part : parts) extent += part.extent(axis);
    return extent;
  };
  const size_t first = writer.group.first_part;
  const std::span parts = all.subspan(first, writer.group.last_part - first);
  Shape shape = y.shape();
  shape[axis] = extent_of(parts);
  const Indices position = writer.code.split(item_among(writer, element_count(shape)), shape);
  const Writer::Element element{
      flat_index(position, y.shape()), {}, concatenated(writer, parts, axis, position, {})};
  writer.finish({&element, 1}, extent_of(all.first(first)) * dense_strides(y.shape())[axis]);
  return "concat";
}

}  // namespace

Index item_among(Writer& writer, int64_t items) {
  const int64_t size = std::min(writer.target.family->group_size, writer.target.limits.group_size);
  const Index local = writer.local_index(size);
  const Index number = writer.group_index(ceil_div(items, size)) * size + local;
  if (number.highest() >= items) writer.code.line("if ({} >= {}) return;", number, items);
  return writer.code.index(to_text(number), items);
}

std::string write_map(Writer& writer) {
  const Node& node = writer.anchor;
  if (writer.group.last_part > 0) return write_parts(writer, node.op.as<Concat>()->axis);
  const Value y = node.outputs[0];
  const std::optional<Folding> folding = Folding::of(node);
  const int64_t busy = writer.target.busy_items();
  const int64_t row = row_length(y);
  const int64_t lanes =
      row % 4 == 0 || (!folding && y.size() % 4 == 0 && y.size() >= 4 * busy) ? 4 : 1;

  // Neighbouring windows share their loads.
  int64_t run = 1;
  for (const int64_t pixels : {2, 7, 4}) {
    if (folding && node.op.as<Reduce>() == nullptr && y.extent(-2) % pixels == 0 &&
        pixels * folding->count() <= 100 && y.size() / lanes / pixels >= busy) {
      run = pixels;
    }
  }
  const Index item = item_among(writer, y.size() / lanes / run);
  Index first = item * lanes;
  if (run > 1) {
    const auto [pixels, channels] = writer.code.divide(item, row / lanes);
    const auto [line, place] = writer.code.divide(pixels, y.extent(-2) / run);
    first = (line * y.extent(-2) + place * run) * row + channels * lanes;
  }
  std::vector<Writer::Element> elements;
  for (int64_t pixel = 0; pixel < run; ++pixel) {
    for (int64_t lane = 0; lane < lanes; ++lane) elements.push_back({first + (pixel * row + lane)});
  }
  writer.finish(elements);
  if (folding) return folding->name();
  return node.op.as<Resize>() != nullptr ? "resize" : "map";
}

}  // namespace fuselet::opencl
