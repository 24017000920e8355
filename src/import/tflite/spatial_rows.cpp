// Pooling, resizing and other work on the spatial axes of images.
#include "import/tflite/rows.h"
#include "import/tflite/windows.h"
#include "ops/concat.h"
#include "ops/elementwise.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/resize.h"
#include "ops/view.h"

namespace fuselet::tflite {
namespace {

Value pooled(const Operation& op, Reduction kind, Value x) {
  const auto& options = op.options<schema::Pool2DOptions>();
  const Window window{{.size = options.size_h(), .stride = options.stride_h()},
                      {.size = options.size_w(), .stride = options.stride_w()}};
  return emit(Pool{kind, padded(window, options.padding(), x)}, {x});
}

Value pool_activated(const Operation& op, Value y) {
  return op.activate(y, op.options<schema::Pool2DOptions>().activation());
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
  const Ints size = op[1].ints();
  return {{.axis = 1, .extent = size[0]}, {.axis = 2, .extent = size[1]}};
}

template <class Options>
Coordinates coordinates(const Options& options, Coordinates half_pixel) {
  require(!options.align_corners() || !options.half_pixel(),
          "align_corners and half_pixel_centers exclude each other");
  if (options.align_corners()) return Coordinates::align_corners;
  return options.half_pixel() ? half_pixel : Coordinates::asymmetric;
}

Value resize_bilinear(const Operation& op) {
  const auto& options = op.options<schema::BilinearOptions>();
  return resize(op.real(0), resized_axes(op),
                {Interpolation::linear, coordinates(options, Coordinates::half_pixel)});
}

Value resize_nearest(const Operation& op) {
  const auto& options = op.options<schema::NearestOptions>();
  return resize(
      op[0], resized_axes(op),
      {.interpolation = Interpolation::nearest,
       .coordinates = coordinates(options, Coordinates::half_pixel_corner),
       .rounding = options.align_corners() ? NearestRounding::half_up : NearestRounding::down,
       .float32_ratio = true});
}

/// The extents of a block along the axes that follow the batch.
Shape block_shape(const Operation& op) {
  Shape block = op[1].ints();
  require(std::ssize(block) < op[0].rank() && element_count(block) > 0,
          "the block {} does not fit {}", block, op[0]);
  return block;
}

// In both directions the batch counts [position within a block..., image].

Value space_to_batch(const Operation& op) {
  const Shape block = block_shape(op);
  const int64_t count = std::ssize(block);
  auto [before, after] = op.margins(2, count);
  for (Ints* side : {&before, &after}) {
    side->insert(side->begin(), 0);
    side->resize(op[0].rank());
  }
  Value x = pad(op[0], before, after, op.zero());
  for (int64_t axis = count; axis > 0; --axis) {
    const int64_t cells = block[axis - 1];
    require(x.extent(axis) % cells == 0, "the padded input {} does not divide into blocks of {}", x,
            block);
    Shape shape = x.shape();
    shape[axis] /= cells;
    Shape apart = shape;
    apart.insert(apart.begin() + axis + 1, cells);
    shape[0] = checked_mul(shape[0], cells);
    x = reshape(move_axis(reshape(x, std::move(apart)), axis + 1, 0), std::move(shape));
  }
  return x;
}

Value batch_to_space(const Operation& op) {
  const Shape block = block_shape(op);
  const int64_t count = std::ssize(block);
  const auto [before, after] = op.margins(2, count);
  Value x = op[0];
  require(x.extent(0) % element_count(block) == 0, "the batch of {} does not fill blocks of {}", x,
          block);
  for (int64_t axis = 1; axis <= count; ++axis) {
    const int64_t cells = block[axis - 1];
    Shape shape = x.shape();
    shape[0] /= cells;
    Shape apart = shape;
    apart.insert(apart.begin(), cells);
    shape[axis] = checked_mul(shape[axis], cells);
    x = reshape(move_axis(reshape(x, std::move(apart)), 0, axis + 1), std::move(shape));
  }
  for (int64_t axis = 1; axis <= count; ++axis) {
    const int64_t cropped = checked_add(before[axis - 1], after[axis - 1]);
    x = slice(x, axis, before[axis - 1], x.extent(axis) - cropped);
  }
  return x;
}

constexpr Row spatial_table[] = {
    {"AVERAGE_POOL_2D", average_pool},
    {"BATCH_TO_SPACE_ND", batch_to_space},
    {"DEPTH_TO_SPACE",
     [](const Operation& op) {
       return depth_to_space(op[0], op.options<schema::DepthToSpaceOptions>().block());
     }},
    {"L2_POOL_2D", l2_pool},
    {"MAX_POOL_2D", max_pool},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
    {"SPACE_TO_BATCH_ND", space_to_batch},
    {"SPACE_TO_DEPTH",
     [](const Operation& op) {
       return space_to_depth(op[0], op.options<schema::SpaceToDepthOptions>().block());
     }},
};

}  // namespace

std::span<const Row> spatial_rows() { return spatial_table; }

}  // namespace fuselet::tflite
