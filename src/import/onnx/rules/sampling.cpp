// Operators that read images at computed places, and those that put patches back.

#include <algorithm>
#include <array>

#include "base/odometer.h"
#include "import/onnx/rules/common.h"
#include "import/onnx/table.h"
#include "ops/detection/regions.h"
#include "ops/layers/sampling.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// Index `i` of the last axis, without that axis.
Value component(Value x, int64_t i) { return squeeze(slice(x, -1, i, 1), {-1}); }

Value grid_sample(const Node& node) {
  const Value x = channels_last(node[0]);
  const Value grid = node[1];
  const int axes = x.rank() - 2;
  require(grid.rank() == x.rank() && grid.extent(-1) == axes, "the grid {} does not fit {}", grid,
          node[0]);
  const bool corners = node.flag("align_corners");
  Values coordinates;
  for (int axis = 0; axis < axes; ++axis) {
    const Extent extent = x.extent(axis + 1);
    const Value from_edge = component(grid, axes - 1 - axis) + 1;
    coordinates.push_back(corners ? from_edge * 0.5 * (extent - 1)
                                  : (from_edge * extent - 1) * 0.5);
  }
  const auto interpolation =
      node.choice<Interpolation>("mode", {{"linear", Interpolation::linear},
                                          {"bilinear", Interpolation::linear},
                                          {"nearest", Interpolation::nearest},
                                          {"cubic", Interpolation::cubic},
                                          {"bicubic", Interpolation::cubic}});
  const auto outside = node.choice<Outside>(
      "padding_mode",
      {{"zeros", Outside::zeros},
       {"border", Outside::border},
       {"reflection", corners ? Outside::mirror_at_centres : Outside::mirror_at_edges}});
  return channels_first(sample(x, coordinates, interpolation, outside));
}

Value affine_grid(const Node& node) {
  const Value theta = node[0];
  const Shape size = node.list(1, "size");
  element_count(size);
  const int axes = static_cast<int>(size.size()) - 2;
  require(axes >= 1 && theta.shape() == Shape{size[0], axes, axes + 1},
          "the matrices {} do not fit the size {}", theta, size);
  Shape shape(axes + 2, 1);
  shape.front() = size[0];
  shape.back() = axes;
  const auto column = [&](int i) { return reshape(component(theta, i), shape); };
  Value grid = column(axes);
  for (int i = 0; i < axes; ++i) {
    const int64_t count = size[axes + 1 - i];
    const auto extent = static_cast<double>(count);
    const Value twice = cast(iota(node.graph(), count, i + 1), DataType::float64) * 2;
    const Value places =
        node.flag("align_corners") ? twice / std::max(extent - 1, 1.0) : (twice + 1) / extent;
    grid = grid + cast(places - 1, theta.dtype()) * column(i);
  }
  return grid;
}

Value roi_align(const Node& node) {
  const bool half_pixel =
      node.opset() >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                              {{"half_pixel", true}, {"output_half_pixel", false}});
  const int64_t samples = std::max<int64_t>(node.integer("sampling_ratio", 0), 0);
  const RoiAlign op{{node.integer("output_height", 1), node.integer("output_width", 1),
                     node.real("spatial_scale", 1)},
                    {samples, samples},
                    half_pixel,
                    node.choice<bool>("mode", {{"avg", false}, {"max", true}})};
  return channels_first(emit(op, {channels_last(node[0]), node[1], node[2]}));
}

Value roi_pool(const Node& node) {
  const Ints& bins = node.ints("pooled_shape");
  require(bins.size() == 2, "pooled_shape {} must have 2 elements", bins);
  const Values parts = split(node[1], 1, {1, 4});
  return channels_first(emit(RoiPool{{bins[0], bins[1], node.real("spatial_scale", 1)}},
                             {channels_last(node[0]), parts[1], parts[0]}));
}

/// [output pixels, taps]: where each tap of each window lies along `axis`.
Value tap_places(Value like, const Window& window, const Shape& image, size_t axis) {
  Shape shape = image;
  for (const WindowAxis& along : window) shape.push_back(along.size);
  const auto count = [&](size_t which) {
    return iota(like.graph(), shape[which], static_cast<int>(shape.size() - 1 - which));
  };
  const WindowAxis& along = window[axis];
  const Value places = count(axis) * static_cast<double>(along.stride) +
                       count(image.size() + axis) * static_cast<double>(along.dilation) -
                       static_cast<double>(along.pad_before);
  return reshape(broadcast_to(cast(places, like.dtype()), shape),
                 {element_count(image), product(shape, image.size(), shape.size())});
}

/// Samples every tap, and then convolves the samples with one window for each output pixel.
Value deformable_conv(const Node& node) {
  const Value x = channels_last(node[0]);
  const Value weights = channels_last(node[1]);
  const Conv plain = conv_of(node, x, weights);
  Shape shape = plain.infer({x, weights, node[3], {}, {}})[0].shape;
  const Shape image(shape.begin() + 1, shape.end() - 1);
  const int64_t axes = std::ssize(image);
  const int64_t batch = x.extent(0);
  const int64_t channels = x.extent(-1);
  const int64_t pixels = element_count(image);
  const int64_t taps = product(weights.shape(), 1, axes + 1);
  const int64_t groups = node.integer("offset_group", 1);
  require(groups > 0 && channels >= groups && channels % groups == 0,
          "{} channels cannot form {} offset groups", channels, groups);

  // Each offset group becomes an image of its own.
  const auto per_tap = [&](Value given, int64_t each) {
    Shape expected{batch, groups * taps * each};
    expected.insert(expected.end(), image.begin(), image.end());
    require(given.shape() == expected, "{} must have the shape {}", given, expected);
    return move_axis(reshape(given, {batch * groups, taps, each, pixels}), 3, 1);
  };
  Shape grouped = node[0].shape();
  grouped[0] *= groups;
  grouped[1] /= groups;
  const Value offsets = per_tap(node[2], axes);
  Values coordinates;
  for (int64_t axis = 0; axis < axes; ++axis) {
    coordinates.push_back(component(offsets, axis) + tap_places(x, plain.window, image, axis));
  }
  Value samples = sample(channels_last(reshape(node[0], grouped)), coordinates,
                         Interpolation::linear, Outside::zeros);
  if (node[4]) samples = samples * per_tap(node[4], 1);
  samples = move_axis(reshape(samples, {batch, groups, pixels * taps, channels / groups}), 1, 2);
  const Value sums = conv(reshape(samples, {batch, pixels * taps, channels}),
                          reshape(weights, {weights.extent(0), taps, weights.extent(-1)}), node[3],
                          {{{.size = taps, .stride = taps}}, plain.groups});
  return channels_first(reshape(sums, shape));
}

/// Replaces `axis` of x, which counts [taps, windows], by the sums over the `extent` cells that
/// they cover.
Value overlap_and_add(Value x, int axis, const WindowAxis& along, int64_t extent) {
  const int64_t windows = along.output_extent(extent);
  const Shape shape{extent, along.size};
  require_memory(static_cast<int64_t>(byte_count(DataType::int64, shape)));
  Ints sources(extent * along.size, x.extent(axis));
  for_each_position(shape, [&](const Ints& at) {
    const int64_t distance = at[0] - along.source(0, at[1]);
    if (distance >= 0 && distance % along.stride == 0 && distance / along.stride < windows)
      sources[at[0] * along.size + at[1]] = at[1] * windows + distance / along.stride;
  });
  Ints one_zero(x.rank());
  one_zero[axis] = 1;
  const Value terms = gather(pad(x, Ints(x.rank()), one_zero),
                             x.graph().constant(DataType::int64, shape, sources), axis);
  return reduce(Reduction::sum, terms, {axis + 1}, false);
}

Value columns_to_image(const Node& node) {
  const Value x = node[0];
  const Shape image = node.list(1, "image_shape");
  const Shape block = node.list(2, "block_shape");
  element_count(image);
  const int64_t taps = element_count(block);
  require(x.rank() == 3 && taps > 0 && x.extent(1) % taps == 0 && image.size() == block.size(),
          "{} does not hold blocks of {} for an image of {}", x, block, image);
  Shape framed{1};
  framed.insert(framed.end(), image.begin(), image.end());
  framed.push_back(1);
  const Window window = window_of(node, broadcast_to(scalar_like(x, 0), framed), block);
  const int axes = static_cast<int>(image.size());
  Shape apart{x.extent(0), x.extent(1) / taps};
  Shape paired = apart;
  Ints order{0, 1};
  apart.insert(apart.end(), block.begin(), block.end());
  for (int axis = 0; axis < axes; ++axis) {
    apart.push_back(window[axis].output_extent(image[axis]));
    paired.push_back(checked_mul(block[axis], apart.back()));
    order.insert(order.end(), {2 + axis, 2 + axes + axis});
  }
  Value y = reshape(transpose(reshape(x, apart), order), paired);
  for (int axis = 0; axis < axes; ++axis)
    y = overlap_and_add(y, 2 + axis, window[axis], image[axis]);
  return y;
}

constexpr auto sampling_table = std::to_array<Rule>({
    {"AffineGrid", 2, "align_corners", affine_grid},
    {"Col2Im", 3, "dilations pads strides", columns_to_image},
    {"DeformConv", 5, "dilations group kernel_shape offset_group pads strides", deformable_conv},
    {"GridSample", 2, "align_corners mode padding_mode", grid_sample},
    {"MaxRoiPool", 2, "pooled_shape spatial_scale", roi_pool},
    {"RoiAlign", 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     roi_align},
    {"GridSample", 2, "align_corners mode padding_mode", grid_sample, microsoft},
});

}  // namespace

Rules sampling_rules() { return sampling_table; }

}  // namespace fuselet::onnx
