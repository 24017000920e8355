// Pooling, resizing and other work on the spatial axes of images.
#include "import/tflite/rows.h"
#include "import/tflite/windows.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/resize.h"

namespace fuselet::tflite {
namespace {

Value pooled(const Operation& op, Reduction kind, Value x) {
  const auto& options = op.options<schema::Pool2DOptions>();
  const Window window{{.size = options.size_h(), .stride = options.stride_h()},
                      {.size = options.size_w(), .stride = options.stride_w()}};
  return emit(Pool{kind, padded(window, options.padding(), x)}, {x});
}

Value activated(const Operation& op, Value y) {
  return op.activate(y, op.options<schema::Pool2DOptions>().activation());
}

Value average_pool(const Operation& op) {
  return activated(op, pooled(op, Reduction::mean, op.real(0)));
}

Value max_pool(const Operation& op) {
  return activated(op, pooled(op, Reduction::max, op.like_output(0)));
}

Value l2_pool(const Operation& op) {
  const Value x = op.real(0);
  return activated(op, compute(ScalarOp::sqrt, {pooled(op, Reduction::mean, x * x)}));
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
  return resize(op[0], resized_axes(op),
                {Interpolation::nearest, coordinates(options, Coordinates::half_pixel_corner),
                 options.align_corners() ? NearestRounding::half_up : NearestRounding::down});
}

constexpr Row rows[] = {
    {"AVERAGE_POOL_2D", average_pool},
    {"L2_POOL_2D", l2_pool},
    {"MAX_POOL_2D", max_pool},
    {"RESIZE_BILINEAR", resize_bilinear},
    {"RESIZE_NEAREST_NEIGHBOR", resize_nearest},
};

}  // namespace

std::span<const Row> spatial_rows() { return rows; }

}  // namespace fuselet::tflite
