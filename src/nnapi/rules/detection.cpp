// The stages of object detectors. A box is (left, top, right, bottom), unless said otherwise.
#include <cmath>

#include "nnapi/table.h"
#include "ops/detection/detection.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/sorting.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/lookup.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::nnapi {
namespace {

/// A score that suppression always discards.
Value no_score(Value like) { return scalar_like(like, NAN); }

std::pair<Value, Value> halves_of(Value x) { return {slice(x, -1, 0, 2), slice(x, -1, 2, 2)}; }

/// Moves and stretches the boxes, and clips them to images whose `sizes` are (height, width).
Value refined(Value boxes, Value deltas, Value sizes) {
  require(boxes.extent(-1) == 4 && sizes.extent(-1) == 2,
          "the boxes {} must have 4 coordinates each, and the images {} a height and a width",
          boxes, sizes);
  const auto [low, high] = halves_of(boxes);
  const auto [shift, growth] = halves_of(deltas);
  const Value centre = (low + high) * 0.5 + shift * (high - low);
  const Value half = compute(ScalarOp::exp, {growth}) * (high - low) * 0.5;
  const auto clipped = [&](Value corner) {
    return minimum(clamp(corner, 0, infinity), reverse(sizes, -1));
  };
  return concat({clipped(centre - half), clipped(centre + half)}, -1);
}

/// Input `which`, with a row of four for each class.
Value by_class(const Operation& op, size_t which) {
  const Value x = op.of_rank(which, 2);
  require(x.extent(1) % 4 == 0, "{} must have 4 numbers for each class", x);
  return op.real(which, reshape(x, {x.extent(0), x.extent(1) / 4, 4}));
}

Value transformed_boxes(const Operation& op) {
  const Value deltas = by_class(op, 1);
  const int64_t count = deltas.extent(0);
  const Value sizes = rows_of(op.real(3, op.of_rank(3, 2)), op[2]);
  return reshape(refined(reshape(op.real(0), {count, 1, 4}), deltas, reshape(sizes, {count, 1, 2})),
                 op[1].shape());
}

Values suppress_by_class(const Operation& op) {
  enum Kernel : uint8_t { hard, linear, gaussian };
  const int64_t kernel = op[5].integer();
  require(kernel >= hard && kernel <= gaussian, "there is no kernel {}", kernel);
  Suppression rule{op[4].integer() < 0 ? INT32_MAX : op[4].integer(),
                   static_cast<float>(op[8].real()), just_below(op[6].real()), 0,
                   kernel == hard ? Overlapped::zeroed : Overlapped::scaled};
  if (kernel == gaussian) {
    require(op[7].real() > 0, "sigma is {}, but must be positive", op[7].real());
    rule.max_overlap = HUGE_VALF;
    rule.sigma = static_cast<float>(op[7].real() / 2);
  }
  const Value scores = op.real(0);
  return op.graph().add(
      ClassSuppression{rule},
      {select(less(op.real(3), scores), scores, no_score(scores)), by_class(op, 1), op[2]});
}

Values boxes_by_class(const Operation& op) {
  const int64_t count = op.prelude_result(0).integer();
  const Value places = slice(op.prelude_result(1), 0, 0, count);
  const Value classes = scalar_like(places, static_cast<double>(op[0].extent(1)));
  return {slice(op.prelude_result(2), 0, 0, count),
          op.real(1, gather(reshape(op[1], {op[0].size(), 4}), places, 0)),
          compute(ScalarOp::remainder, {places, classes}), gather(op[2], places / classes, 0)};
}

/// Gives the results of a `NonMaxSuppression`, and the boxes that it chose from.
Values propose(const Operation& op) {
  const ImageLayout layout(op, 10);
  const Shape map = layout.stored().shape();
  const int64_t count = product(map, 1, 4);
  require(layout.stored(1).shape() == Shape{map[0], map[1], map[2], map[3] * 4} &&
              op[2].shape() == Shape{map[3], 4},
          "the deltas {} and the anchors {} do not fit the scores {}", op[1], op[2], op[0]);
  const auto shifts = [&](int64_t cells, int trailing, size_t ratio) {
    return broadcast_to(cast(iota(op.graph(), cells, trailing), DataType::float32) * op.real(ratio),
                        {map[1], map[2], 1, 1});
  };
  const Value down = shifts(map[1], 3, 4);
  const Value across = shifts(map[2], 2, 5);
  const Value anchors = reshape(op.real(2) + concat({across, down, across, down}, -1), {count, 4});
  const Value sizes = reshape(op.real(3), {map[0], 1, 2});
  const auto limit = [&](size_t which) {
    return op[which].integer() > 0 ? std::min(op[which].integer(), count) : count;
  };

  const Values best = op.graph().add(TopK{limit(6)}, {reshape(layout.real(), {map[0], count})});
  const Value all = refined(anchors, reshape(layout.real(1), {map[0], count, 4}), sizes);
  const Value boxes = gather_batched(all, best[1], 1, 1, NegativeIndex::is_error);
  const auto [low, high] = halves_of(boxes);
  const Value fits =
      compute(ScalarOp::bit_and, {compute(ScalarOp::less_equal, {op.real(9), high - low}),
                                  less((low + high) * 0.5, reverse(sizes, -1))});
  const Value scores = select(reduce(Reduction::min, fits, {2}, false), best[0], no_score(all));
  Values kept = op.graph().add(
      NonMaxSuppression{{.limit = limit(7), .max_overlap = just_below(op[8].real())}},
      {boxes, unsqueeze(scores, {1})});
  kept.push_back(boxes);
  return kept;
}

Values proposals(const Operation& op) {
  const int64_t count = op.prelude_result(0).integer();
  const Value places = slice(op.prelude_result(1), 0, 0, count);
  const Value boxes = op.prelude_result(3);
  return {
      slice(op.prelude_result(2), 0, 0, count),
      gather(boxes, select_tuples(boxes, slice(places, 1, 0, 2, 2), 0, NegativeIndex::is_error)),
      squeeze(slice(places, 1, 0, 1), {1})};
}

/// Here a box is (top, left, bottom, right).
Values detections(const Operation& op) {
  const auto number = [&](size_t which) { return static_cast<float>(op[which].real()); };
  const bool by_classes = op.flag(7);
  require(op[by_classes ? 10 : 9].integer() > 0,
          "the most boxes in a class, or classes of a box, must be positive");
  const Detect detect{{op.of_rank(0, 3).extent(2) - 1},
                      {number(3), number(4), number(5), number(6)},
                      {op[8].integer(), just_above(number(11)), just_below(number(12))},
                      by_classes ? op[10].integer() : 0,
                      by_classes ? 1 : op[9].integer()};
  const Values found = op.graph().add(detect, {op.real(1), op.real(2), op.real(0)});
  const Value counts = found[3] * static_cast<double>(detect.classes_per_box);
  Value labels = found[1];
  if (op.flag(13)) {
    const Value places = cast(iota(op.graph(), labels.extent(1)), DataType::float32);
    labels = labels + cast(less(places, unsqueeze(counts, {1})), DataType::float32);
  }
  return {found[2], found[0], labels, counts};
}

/// Fits a quadratic surface to the 3 by 3 cells around each map's maximum, and takes its peak.
Values keypoints(const Operation& op) {
  const Value maps = move_axis(ImageLayout(op, 2).real(), 3, 1);
  const int64_t count = maps.extent(0);
  const int64_t points = maps.extent(1);
  const int64_t size = maps.extent(2);
  require(size >= 2 && maps.extent(3) == size && op[1].shape() == Shape{count, 4},
          "the heatmaps {} must be squares of at least 2 cells, one for each of the boxes {}",
          op[0], op[1]);
  const Value best =
      position_of(Reduction::max, reshape(maps, {count, points, size * size}), 2, false);
  const Value row = best / static_cast<double>(size);
  const Value column = best - row * static_cast<double>(size);
  const Value padded = reshape(pad_with_border(maps, {0, 0, 1, 1}, {0, 0, 1, 1}, Border::reflect),
                               {count, points, (size + 2) * (size + 2)});
  const auto cell = [&](double y, double x) {
    return gather_batched(padded,
                          (row + (1 + y)) * static_cast<double>(size + 2) + column + (1 + x), 2, 2,
                          NegativeIndex::is_error);
  };
  const Value middle = cell(0, 0);
  const Value slope_x = (cell(0, 1) - cell(0, -1)) / 2;
  const Value slope_y = (cell(1, 0) - cell(-1, 0)) / 2;
  const Value xx = cell(0, -1) - middle * 2 + cell(0, 1);
  const Value yy = cell(-1, 0) - middle * 2 + cell(1, 0);
  const Value xy = (cell(1, 1) - cell(1, -1) - cell(-1, 1) + cell(-1, -1)) / 4;
  const Value determinant = xx * yy - xy * xy;
  const auto magnitude = [](Value x) { return compute(ScalarOp::abs, {x}); };
  Value step = concat({xy * slope_y - yy * slope_x, xy * slope_x - xx * slope_y}, 2) / determinant;
  step = select(less(magnitude(determinant), xx * yy * 1e-5 + 1e-7), scalar_like(step, 0), step);
  // The peak stays within the cells that were fitted.
  step = step * (1.5 / clamp(reduce(Reduction::max, magnitude(step), {2}, true), 1.5, infinity));

  const Value dx = slice(step, 2, 0, 1);
  const Value dy = slice(step, 2, 1, 1);
  const Value score =
      middle + slope_x * dx + slope_y * dy + (xx * dx * dx + yy * dy * dy) / 2 + xy * dx * dy;
  const auto [low, high] = halves_of(unsqueeze(op.real(1), {1}));
  const Value place = cast(concat({column, row}, 2), DataType::float32) + step + 0.5;
  return {squeeze(score, {2}), place / static_cast<double>(size) * (high - low) + low};
}

const Rule detection_table[] = {
    {FUSELET_OPERATION(AXIS_ALIGNED_BBOX_TRANSFORM), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {{"boxes", types::boxes},
                                {"deltas", types::main},
                                {"batch indices", types::int32},
                                {"image sizes", types::boxes}},
                     .outputs = {{"boxes", types::boxes}}}},
     .max_rank = 2, .lower = transformed_boxes},
    {FUSELET_OPERATION(BOX_WITH_NMS_LIMIT), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {{"scores", types::main},
                                {"boxes", types::boxes},
                                {"batch indices", types::int32},
                                {"score threshold", types::float_scalar},
                                {"max detections", types::int32_scalar},
                                {"kernel", types::int32_scalar},
                                {"IoU threshold", types::float_scalar},
                                {"sigma", types::float_scalar},
                                {"score threshold after suppression", types::float_scalar}},
                     .outputs = {{"scores", types::main_same_scale},
                                 {"boxes", types::boxes},
                                 {"classes", types::int32},
                                 {"batch indices", types::int32}}}},
     .max_rank = 2, .lower = boxes_by_class,
     .prelude = {.results = ClassSuppression::output_count, .lower = suppress_by_class}},
    {FUSELET_OPERATION(DETECTION_POSTPROCESSING), .main_types = types::floats,
     .signatures = {{.inputs = {{"scores", types::main},
                                {"deltas", types::main},
                                {"anchors", types::main},
                                {"delta scales", types::float_scalar, times(4)},
                                {"regular suppression", types::bool_scalar},
                                {"max detections", types::int32_scalar},
                                {"max classes per detection", types::int32_scalar},
                                {"max detections per class", types::int32_scalar},
                                {"score threshold", types::float_scalar},
                                {"IoU threshold", types::float_scalar},
                                {"background in labels", types::bool_scalar}},
                     .outputs = {{"scores", types::main},
                                 {"boxes", types::main},
                                 {"classes", types::int32},
                                 {"counts", types::int32}}}},
     .max_rank = 3, .lower = detections},
    {FUSELET_OPERATION(GENERATE_PROPOSALS), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {{"scores", types::main},
                                {"deltas", types::main},
                                {"anchors", types::anchors},
                                {"image sizes", types::boxes},
                                {"height and width ratios", types::float_scalar, times(2)},
                                {"max boxes before suppression", types::int32_scalar},
                                {"max boxes after suppression", types::int32_scalar},
                                {"IoU threshold", types::float_scalar},
                                {"min size", types::float_scalar},
                                layout_input},
                     .outputs = {{"scores", types::main_same_scale},
                                 {"boxes", types::boxes},
                                 {"batch indices", types::int32}}}},
     .max_rank = 4, .lower = proposals,
     .prelude = {.results = NonMaxSuppression::output_count + 1, .lower = propose}},
    {FUSELET_OPERATION(HEATMAP_MAX_KEYPOINT), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {{"heatmaps", types::main}, {"boxes", types::boxes}, layout_input},
                     .outputs = {{"scores", types::main}, {"keypoints", types::boxes}}}},
     .max_rank = 4, .lower = keypoints},
};

}  // namespace

std::span<const Rule> detection_rules() { return detection_table; }

}  // namespace fuselet::nnapi
