// Convolution, pooling, resizing and warping.
#include <algorithm>

#include "base/function_ref.h"
#include "functions/call.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/layers/sampling.h"
#include "ops/layers/transposed_conv.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"

namespace fuselet::functions {
namespace {

Value to_channels_last(Value x, Layout layout, size_t spatial_axes) {
  require(x.rank() == static_cast<int>(spatial_axes) + 2, "{} must have {} axes", x,
          spatial_axes + 2);
  return known(layout, Layout::nchw, "layout") == Layout::nchw ? move_axis(x, 1, -1) : x;
}

Value in_layout(Value y, Layout layout) { return layout == Layout::nchw ? move_axis(y, -1, 1) : y; }

Ints sides_of(const Padding2d& padding) {
  return {padding.top, padding.bottom, padding.left, padding.right};
}
Ints sides_of(const Padding3d& padding) {
  return {padding.front, padding.back, padding.top, padding.bottom, padding.left, padding.right};
}

template <class Op>
Window window_of(const Op& op, Value weights) {
  const Ints sides = sides_of(op.padding);
  Window window;
  for (size_t axis = 0; axis < op.stride.size(); ++axis) {
    window.push_back({weights.shape()[axis + 1], op.stride[axis], op.dilation[axis],
                      sides[2 * axis], sides[2 * axis + 1]});
  }
  return window;
}

void require_fit(const Window& window, Value x) {
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    const int64_t span = along.span();
    require(span <= x.shape()[axis + 1] + along.pad_before + along.pad_after,
            "a window of {} cells does not fit {} cells with padding {} and {}", span,
            x.shape()[axis + 1], along.pad_before, along.pad_after);
  }
}

/// `weights` are as the graph has them. As they were given, `output_axis` counted the outputs.
template <class Op>
Value convolved(const Op& op, const Call& call, Value weights, int output_axis, int64_t groups,
                Rounding rounding = Rounding::floor) {
  const Value x = to_channels_last(call.floats(0), op.layout, op.stride.size());
  Window window = window_of(op, weights);
  require_fit(window, x);
  const bool rounds_up = known(rounding, Rounding::ceil, "rounding") == Rounding::ceil;
  for (size_t axis = 0; rounds_up && axis < window.size(); ++axis) {
    WindowAxis& along = window[axis];
    const int64_t slack = x.shape()[axis + 1] + along.pad_before + along.pad_after - along.span();
    along.pad_after += round_up(slack, along.stride) - slack;
  }
  const Value bias = call.bias(weights.extent(0), output_axis);
  const Value y = conv(x, weights, bias, {std::move(window), groups});
  return call.result(in_layout(activated(y, op.activation), op.layout));
}

/// Plain 8- and 16-bit integers, such as pixels, are averaged as floats and rounded.
Value averaged(const Call& call, FunctionRef<Value(Value)> average) {
  const Value x = call.real(0);
  if (is_float(x.dtype())) return call.result(average(x), true);
  require(is_8_bit(x.dtype()) || is_16_bit(x.dtype()),
          "{} must be floats, or integers of 8 or 16 bits", x);
  return call.result(
      compute(ScalarOp::quantize, {average(cast(x, DataType::float32)), scalar_like(x, 0)}));
}

template <class Op>
Value pooled(const Op& op, const Call& call) {
  call.takes(1, 1);
  const Ints sides = sides_of(op.padding);
  Pool pool{op.kind == Pooling::max ? Reduction::max : Reduction::mean, {}, op.count_padding};
  for (size_t axis = 0; axis < op.size.size(); ++axis) {
    const int64_t size = op.size[axis];
    pool.window.push_back({size, op.stride[axis] == 0 ? size : op.stride[axis], 1, sides[2 * axis],
                           sides[2 * axis + 1],
                           known(op.rounding, Rounding::ceil, "rounding") == Rounding::ceil});
    require(std::max(sides[2 * axis], sides[2 * axis + 1]) < pool.window.back().span(),
            "the padding must be less than the size {}", size);
  }
  const auto apply = [&](Value x) {
    x = to_channels_last(x, op.layout, op.size.size());
    require_fit(pool.window, x);
    return in_layout(op.kind == Pooling::l2 ? sqrt(emit(pool, {x * x})) : emit(pool, {x}),
                     op.layout);
  };
  return known(op.kind, Pooling::l2, "pooling") == Pooling::max
             ? call.result(apply(call.real(0)), true)
             : averaged(call, apply);
}

ResizeOptions options_of(const Resize& op) {
  using enum Resize::Sampling;
  constexpr std::array methods{Interpolation::nearest, Interpolation::linear, Interpolation::cubic,
                               Interpolation::area};
  ResizeOptions options{
      methods[static_cast<size_t>(known(op.method, Resize::Method::area, "method"))]};
  const Resize::Sampling sampling = known(op.sampling, align_corners, "sampling");
  if (sampling != half_pixel) {
    options.coordinates =
        sampling == top_left ? Coordinates::asymmetric : Coordinates::align_corners;
  } else if (op.method == Resize::Method::nearest) {
    options.coordinates = Coordinates::half_pixel_corner;
  }
  options.rounding = sampling == align_corners ? NearestRounding::half_up : NearestRounding::down;
  options.has_border =
      known(op.border, Resize::Border::constant, "border") == Resize::Border::constant;
  options.fill = op.border_value;
  return options;
}

}  // namespace

Value lowered(const Conv2d& op, const Call& call) {
  call.takes(2, 3);
  return convolved(op, call, to_channels_last(call.floats(1), op.layout, 2), 0, op.groups);
}

Value lowered(const Conv3d& op, const Call& call) {
  call.takes(2, 3);
  return convolved(op, call, to_channels_last(call.floats(1), op.layout, 3), 0, op.groups,
                   op.rounding);
}

Value lowered(const DepthwiseConv2d& op, const Call& call) {
  call.takes(2, 3);
  Value weights = to_channels_last(call.floats(1), op.layout, 2);
  if (op.layout == Layout::nhwc) weights = transpose(weights, {3, 1, 2, 0});
  const int64_t channels = call[0].extent(op.layout == Layout::nhwc ? -1 : 1);
  require(weights.extent(-1) == 1 && weights.extent(0) == checked_mul(channels, op.multiplier),
          "the weights {} do not fit {} channels with a multiplier of {}", call[1], channels,
          op.multiplier);
  return convolved(op, call, weights, op.layout == Layout::nhwc ? 3 : 0, channels);
}

Value lowered(const TransposedConv2d& op, const Call& call) {
  call.takes(2, 3);
  const Value x = to_channels_last(call.floats(0), op.layout, 2);
  Value weights = to_channels_last(call.floats(1), op.layout, 2);
  if (op.layout == Layout::nchw) {
    const Shape given = weights.shape();
    require(op.groups >= 1 && given[0] % op.groups == 0, "{} input channels cannot form {} groups",
            given[0], op.groups);
    weights = reshape(weights, {op.groups, given[0] / op.groups, given[1], given[2], given[3]});
    weights = reshape(transpose(weights, {0, 4, 2, 3, 1}),
                      {op.groups * given[3], given[1], given[2], given[0] / op.groups});
  }
  std::vector<TransposedAxis> axes;
  for (const WindowAxis& along : window_of(op, weights)) {
    const int64_t span = along.span();
    const int64_t more = op.output_padding[axes.size()];
    require(more >= 0 && more < std::max(along.stride, along.dilation),
            "the output padding {} must be from 0 to below the stride or the dilation", more);
    const int64_t extent = checked_mul(x.shape()[axes.size() + 1] - 1, along.stride) + span + more -
                           along.pad_before - along.pad_after;
    require(extent > 0 && x.size() > 0, "the padding {} and {} leaves no output of {}",
            along.pad_before, along.pad_after, call[0]);
    axes.push_back({along.stride, along.dilation, along.pad_before, extent});
  }
  const Value bias = call.bias(weights.extent(0), op.layout == Layout::nchw ? 1 : 0);
  const Value y = transposed_conv(x, weights, bias, axes, op.groups);
  return call.result(in_layout(activated(y, op.activation), op.layout));
}

Value lowered(const Pool2d& op, const Call& call) { return pooled(op, call); }
Value lowered(const Pool3d& op, const Call& call) { return pooled(op, call); }

Value lowered(const WarpAffine& op, const Call& call) {
  call.takes(2, 2);
  const Value matrix = call[1].rank() == 2 ? with_rank(call[1], 3) : call[1];
  require(call[0].rank() == 4, "{} must have 4 axes", call[0]);
  const Extent batch = call[0].extent(0);
  require(matrix.dtype() == DataType::float32 &&
              (matrix.shape() == Extents{1, 2, 3} || matrix.shape() == Extents{batch, 2, 3}),
          "the matrix {} must be float32 [2, 3], or one such for each picture", call[1]);
  require(std::min(op.size[0], op.size[1]) >= 1, "the size {} by {} must be at least 1 by 1",
          op.size[0], op.size[1]);
  const Value rows = cast(iota(matrix.graph(), op.size[0], 1), DataType::float32);
  const Value columns = cast(iota(matrix.graph(), op.size[1]), DataType::float32);
  const auto coordinate = [&](int axis) {
    const auto entry = [&](int which) { return slice(slice(matrix, 1, axis, 1), 2, which, 1); };
    return broadcast_to(entry(0) * columns + (entry(1) * rows + entry(2)),
                        {batch, op.size[0], op.size[1]});
  };
  constexpr std::array methods{Interpolation::nearest, Interpolation::linear, Interpolation::cubic};
  const Interpolation method =
      methods[static_cast<size_t>(known(op.method, Resize::Method::cubic, "method of warping"))];
  const bool fills =
      known(op.border, Resize::Border::constant, "border") == Resize::Border::constant;
  return averaged(call, [&](Value x) {
    // Sampling meets zeros beyond the border, so the picture is shifted by the border's value.
    const bool shifts = fills && op.border_value != 0;
    x = to_channels_last(shifts ? x - op.border_value : x, op.layout, 2);
    const Value y =
        sample(x, {coordinate(1), coordinate(0)}, method, fills ? Outside::zeros : Outside::border);
    return in_layout(shifts ? y + op.border_value : y, op.layout);
  });
}

Value lowered(const Resize& op, const Call& call) {
  call.takes(1, 1);
  require(call[0].rank() == 4, "{} must have 4 axes", call[0]);
  require(std::min(op.size[0], op.size[1]) >= 1, "the size {} by {} must be at least 1 by 1",
          op.size[0], op.size[1]);
  const int64_t first = known(op.layout, Layout::nchw, "layout") == Layout::nchw ? 2 : 1;
  const auto apply = [&](Value x) {
    return resize(x, {{first, op.size[0]}, {first + 1, op.size[1]}}, options_of(op));
  };
  return op.method == Resize::Method::nearest ? call.result(apply(call.real(0)), true)
                                              : averaged(call, apply);
}

}  // namespace fuselet::functions
