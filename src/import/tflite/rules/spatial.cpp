// Pooling, resizing and other work on the spatial axes of images.
#include "import/tflite/rules/windows.h"
#include "import/tflite/table.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Value pooled(const Operation& op, Reduction kind, Value x) {
  using Options = schema::Pool2DOptionsT;
  const Window window{
      {.size = op.option(&Options::size_h), .stride = op.option(&Options::stride_h)},
      {.size = op.option(&Options::size_w), .stride = op.option(&Options::stride_w)}};
  return emit(Pool{kind, padded(window, op.option(&Options::padding), x)}, {x});
}

Value pool_activated(const Operation& op, Value y) {
  return op.activate(y, op.option(&schema::Pool2DOptionsT::activation));
}

Value average_pool(const Operation& op) {
  return pool_activated(op, pooled(op, Reduction::mean, op.real(0)));
}

Value max_pool(const Operation& op) {
  return pool_activated(op, pooled(op, Reduction::max, op.like_output(0)));
}

Value l2_pool(const Operation& op) {
  const Value x = op.real(0);
  return pool_activated(op, compute(ScalarOp::sqrt, {pooled(op, Reduction::mean, x * x)}));
}

std::vector<ResizedAxis> resized_axes(const Operation& op) {
  require(op[0].rank() == 4, "the input {} must have 4 axes", op[0]);
  require(op[1].size() == 2, "the size {} must be a height and a width", op[1]);
  const Extents size = op[1].elements();
  return {{.axis = 1, .extent = size[0]}, {.axis = 2, .extent = size[1]}};
}

template <class Options>
Coordinates coordinates(const Operation& op, Coordinates half_pixel) {
  const bool is_shifted = op.option(&Options::half_pixel);
  if (op.option(&Options::align_corners))
    return is_shifted ? Coordinates::shifted_corners : Coordinates::align_corners;
  return is_shifted ? half_pixel : Coordinates::asymmetric;
}

Value resize_bilinear(const Operation& op) {
  using Options = schema::BilinearOptionsT;
  require(!op.option(&Options::align_corners) || !op.option(&Options::half_pixel),
          "align_corners and half_pixel_centers exclude each other");
  return resize(op.real(0), resized_axes(op),
                {Interpolation::linear, coordinates<Options>(op, Coordinates::half_pixel)});
}

Value resize_nearest(const Operation& op) {
  using Options = schema::NearestOptionsT;
  return resize(op[0], resized_axes(op),
                {.interpolation = Interpolation::nearest,
                 .coordinates = coordinates<Options>(op, Coordinates::half_pixel_corner),
                 .rounding = op.option(&Options::align_corners) ? NearestRounding::half_up
                                                                : NearestRounding::down,
                 .float32_ratio = true});
}

Value blocks_to_batch(const Operation& op) {
  const auto [before, after] = margins_of(op[2], op[1].size());
  return space_to_batch(op[0], op[1].ints(), before, after, op.zero());
}

Value batch_to_blocks(const Operation& op) {
  const auto [before, after] = margins_of(op[2], op[1].size());
  Value x = batch_to_space(op[0], op[1].ints());
  for (int64_t axis = 1; axis <= op[1].size(); ++axis) {
    const Extent cropped = before[axis - 1] + after[axis - 1];
    x = slice(x, axis, before[axis - 1], x.extent(axis) - cropped);
  }
  return x;
}

constexpr Rule spatial_table[] = {
    {"AVERAGE_POOL_2D", average_pool},
    {"BATCH_TO_SPACE_ND", batch_to_blocks},
    {"DEPTH_TO_SPACE",
     [](const Operation& op) {
       return depth_to_space(op[0], op.option(&schema::DepthToSpaceOptionsT::block));
     }},
    {"L2_POOL_2D", l2_pool},
    {"MAX_POOL_2D", max_pool},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
    {"SPACE_TO_BATCH_ND", blocks_to_batch},
    {"SPACE_TO_DEPTH",
     [](const Operation& op) {
       return space_to_depth(op[0], op.option(&schema::SpaceToDepthOptionsT::block));
     }},
};

}  // namespace

std::span<const Rule> spatial_rules() { return spatial_table; }

}  // namespace fuselet::tflite
