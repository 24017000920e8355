// Pooling, resizing and other work on the spatial axes of images.
#include <cmath>

#include "nnapi/rules/windows.h"
#include "nnapi/table.h"
#include "ops/detection/regions.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/rearrange.h"

namespace fuselet::nnapi {
namespace {

template <Reduction kind, bool of_squares = false>
Value pooling(const Operation& op) {
  const WindowOperands operands(op, 1, 3);
  const ImageLayout layout(op, operands.after(3));
  const Value x = layout.real();
  const Window window = operands.applied(
      {{op[operands.after(1)].integer()}, {op[operands.after(0)].integer()}}, x.shape());
  for (const WindowAxis& along : window) {
    require(std::max(along.pad_before, along.pad_after) < along.span(),
            "the padding must be less than the filter's size {}", along.size);
  }
  const Value y = emit(Pool{kind, window}, {of_squares ? x * x : x});
  return layout.result(op.activate(of_squares ? sqrt(y) : y, operands.after(2)));
}

template <Interpolation interpolation>
Value resized(const Operation& op) {
  constexpr bool nearest = interpolation == Interpolation::nearest;
  const ImageLayout layout(op, 3);
  const Value x = nearest ? layout.stored() : layout.real();
  std::vector<ResizedAxis> axes;
  for (const int axis : {1, 2}) {
    const Value given = op[3 - axis];
    const double extent =
        is_float(given.dtype())
            ? std::floor(static_cast<float>(x.extent(axis)) * static_cast<float>(given.real()))
            : given.real();
    require(extent >= 1 && extent <= INT32_MAX, "the output cannot have a height or width of {}",
            extent);
    axes.push_back({axis, static_cast<int64_t>(extent)});
  }
  require(!op.flag(4) || !op.flag(5), "align_corners and half_pixel_centers exclude each other");
  ResizeOptions options{interpolation, Coordinates::asymmetric, NearestRounding::down, nearest};
  if (op.flag(5))
    options.coordinates = nearest ? Coordinates::half_pixel_corner : Coordinates::half_pixel;
  if (op.flag(4)) {
    options.coordinates = Coordinates::align_corners;
    options.rounding = NearestRounding::half_up;
  }
  return layout.result(resize(x, axes, options));
}

template <bool spreads>
Value blocks(const Operation& op) {
  const ImageLayout layout(op, 2);
  const int64_t block = op[1].integer();
  return layout.result(spreads ? depth_to_space(layout.stored(), block)
                               : space_to_depth(layout.stored(), block));
}

Shape block_of(const Operation& op) {
  require(op[1].shape() == Shape{2}, "the block {} must be a height and a width", op[1]);
  return op[1].ints();
}

Value to_batch(const Operation& op) {
  const ImageLayout layout(op, 3);
  const auto [before, after] = margins_of(op[2], 2);
  return layout.result(space_to_batch(layout.stored(), block_of(op), before, after, op.zero()));
}

Value from_batch(const Operation& op) {
  const ImageLayout layout(op, 2);
  return layout.result(batch_to_space(layout.stored(), block_of(op)));
}

Value instance_normalization(const Operation& op) {
  const ImageLayout layout(op, 4);
  const Value x = layout.real();
  const Value centred = x - reduce(Reduction::mean, x, {1, 2}, true);
  const Value variance = reduce(Reduction::mean, centred * centred, {1, 2}, true);
  return layout.result(centred * (op.real(1) / sqrt(variance + op.real(3))) + op.real(2));
}

/// The boxes of input 1, in cells of the feature map.
Value regions_of(const Operation& op) {
  const double down = op[5].real();
  const double across = op[6].real();
  require(down > 0 && across > 0, "the ratios {} and {} must be positive", down, across);
  require(op.of_rank(1, 2).extent(1) == 4, "the boxes {} must have 4 coordinates each", op[1]);
  return op.real(1) * op.graph().constant(DataType::float32, {4},
                                          std::vector{1 / across, 1 / down, 1 / across, 1 / down});
}

Value aligned_regions(const Operation& op) {
  const ImageLayout layout(op, 9);
  const RoiAlign align{
      {op[3].integer(), op[4].integer()}, {op[7].integer(), op[8].integer()}, false};
  return layout.result(emit(align, {layout.real(), regions_of(op), op[2]}));
}

Value pooled_regions(const Operation& op) {
  const ImageLayout layout(op, 7);
  return layout.result(
      emit(RoiPool{{op[3].integer(), op[4].integer()}}, {layout.real(), regions_of(op), op[2]}));
}

constexpr Parameter align_corners_input{"align corners", types::bool_scalar};
constexpr Parameter half_pixel_input{"half-pixel centres", types::bool_scalar};

const Signature implicit_pool_signature{
    .inputs = {main_input,
               padding_scheme_input,
               stride_inputs,
               {"filter width and height", types::int32_scalar, times(2)},
               activation_input},
    .trailing_inputs = {layout_input},
    .outputs = {same_scale_output}};
const Signature explicit_pool_signature{
    .inputs = {main_input,
               explicit_padding_inputs,
               stride_inputs,
               {"filter width and height", types::int32_scalar, times(2)},
               activation_input},
    .trailing_inputs = {layout_input},
    .outputs = {same_scale_output}};
const Signature block_signature{.inputs = {main_input, {"block size", types::int32_scalar}},
                                .trailing_inputs = {layout_input},
                                .outputs = {same_scale_output}};

const Rule spatial_table[] = {
    {FUSELET_OPERATION(AVERAGE_POOL_2D), .main_types = types::floats | types::quant8,
     .signatures = {implicit_pool_signature, explicit_pool_signature}, .max_rank = 4,
     .lower = pooling<Reduction::mean>},
    {FUSELET_OPERATION(BATCH_TO_SPACE_ND), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"block shape", types::int32}},
                     .trailing_inputs = {layout_input},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = from_batch},
    {FUSELET_OPERATION(DEPTH_TO_SPACE), .main_types = types::floats | types::quant8,
     .signatures = {block_signature}, .max_rank = 4, .lower = blocks<true>},
    {FUSELET_OPERATION(INSTANCE_NORMALIZATION), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"gamma", types::float_scalar},
                                {"beta", types::float_scalar},
                                {"epsilon", types::float_scalar},
                                layout_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = instance_normalization},
    {FUSELET_OPERATION(L2_POOL_2D), .main_types = types::floats,
     .signatures = {implicit_pool_signature, explicit_pool_signature}, .max_rank = 4,
     .lower = pooling<Reduction::mean, true>},
    {FUSELET_OPERATION(MAX_POOL_2D), .main_types = types::floats | types::quant8,
     .signatures = {implicit_pool_signature, explicit_pool_signature}, .max_rank = 4,
     .lower = pooling<Reduction::max>},
    {FUSELET_OPERATION(RESIZE_BILINEAR), .main_types = types::floats | types::quant8,
     .signatures =
         {{.inputs = {main_input, {"output width and height", types::int32_scalar, times(2)}},
           .trailing_inputs = {layout_input, align_corners_input, half_pixel_input},
           .outputs = {same_scale_output}},
          {.inputs = {main_input, {"width and height scales", types::float_scalar, times(2)}},
           .trailing_inputs = {layout_input, align_corners_input, half_pixel_input},
           .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = resized<Interpolation::linear>},
    {FUSELET_OPERATION(RESIZE_NEAREST_NEIGHBOR), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                {"output width and height", types::int32_scalar, times(2)},
                                layout_input},
                     .trailing_inputs = {align_corners_input, half_pixel_input},
                     .outputs = {same_scale_output}},
                    {.inputs = {main_input,
                                {"width and height scales", types::float_scalar, times(2)},
                                layout_input},
                     .trailing_inputs = {align_corners_input, half_pixel_input},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = resized<Interpolation::nearest>},
    {FUSELET_OPERATION(ROI_ALIGN), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                {"boxes", types::boxes},
                                {"batch indices", types::int32},
                                {"output height and width", types::int32_scalar, times(2)},
                                {"height and width ratios", types::float_scalar, times(2)},
                                {"samples down and across", types::int32_scalar, times(2)},
                                layout_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = aligned_regions},
    {FUSELET_OPERATION(ROI_POOLING), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input,
                                {"boxes", types::boxes},
                                {"batch indices", types::int32},
                                {"output height and width", types::int32_scalar, times(2)},
                                {"height and width ratios", types::float_scalar, times(2)},
                                layout_input},
                     .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = pooled_regions},
    {FUSELET_OPERATION(SPACE_TO_BATCH_ND), .main_types = types::floats | types::quant8,
     .signatures =
         {{.inputs = {main_input, {"block shape", types::int32}, {"padding", types::int32}},
           .trailing_inputs = {layout_input},
           .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = to_batch},
    {FUSELET_OPERATION(SPACE_TO_DEPTH), .main_types = types::floats | types::quant8,
     .signatures = {block_signature}, .max_rank = 4, .lower = blocks<false>},
};

}  // namespace

std::span<const Rule> spatial_rules() { return spatial_table; }

}  // namespace fuselet::nnapi
