// Suppression, detection, and reading images at boxes and points.
#include "ops/detection/detection.h"

#include "backends/cases/cases.h"
#include "ops/detection/regions.h"
#include "ops/layers/sampling.h"
#include "ops/math/elementwise.h"

namespace fuselet::test {
namespace {

Values suppressed_boxes(Builder& b) {
  const int64_t images = b.between(1, 2);
  const int64_t boxes = b.pick({1, 9, 400});
  const Suppression rule{b.pick({1, 5, 1000}), b.pick({-9.0F, 1.0F, 9.0F}), b.pick({0.0F, 0.4F}),
                         b.pick({0.0F, 0.0F, 0.5F})};
  // Rounding makes many scores equal.
  const Value scores = compute(
      ScalarOp::round, {b.input({DataType::float32, {images, b.between(1, 20), boxes}}, 0, 3)});
  return b.graph().add(NonMaxSuppression{rule}, {b.activation({images, boxes, 4}), scores});
}

Values detected_boxes(Builder& b) {
  const int64_t images = b.between(1, 3);
  const int64_t anchors = b.pick({1, 30, 500});
  const int64_t classes = b.pick({1, 5, 37});
  const bool by_class = b.one_in(2);
  const Detect op{.scores = {classes, is_float(b.dtype()) ? 1.0F : 0.01F,
                             b.dtype() == DataType::uint8 ? 100.0F : 0.0F},
                  .divisors = {10, 10, 5, 5},
                  .rule = {b.pick({1, 10, 100}), b.pick({-9.0F, 0.9F}), 0.4F},
                  .boxes_per_class = by_class ? b.pick({1, 3, 100}) : 0,
                  .classes_per_box = by_class ? 1 : b.between(1, 3)};
  return b.graph().add(op, {b.input({DataType::float32, {images, anchors, b.between(4, 6)}}),
                            b.constant({DataType::float32, {anchors, 4}}, 0.1, 0.9),
                            b.input({b.dtype(), {images, anchors, classes + b.between(0, 1)}})});
}

Values pooled_boxes(Builder& b) {
  const int64_t boxes = b.between(1, 20);
  const Values inputs{b.activation({2, b.between(1, 20), b.between(1, 20), b.channels(40)}),
                      b.input({DataType::float32, {boxes, 4}}, -4, 30),
                      b.input({DataType::int64, {boxes}}, 0, 1)};
  const Bins bins{b.between(1, 5), b.between(1, 5), b.pick({1.0, 0.5})};
  return {
      emit(RoiAlign{bins, {b.between(0, 3), b.between(0, 3)}, b.one_in(2), b.one_in(3)}, inputs),
      emit(RoiPool{bins}, inputs)};
}

Values sampled_images(Builder& b) {
  const Shape points{2, b.between(1, 300)};
  const Value x = b.activation({2, b.between(1, 9), b.between(1, 9), b.channels(40)});
  return {sample(
      x,
      {b.input({DataType::float32, points}, -20, 30), b.input({DataType::float32, points}, -2, 10)},
      b.pick({Interpolation::nearest, Interpolation::linear}),
      b.pick({Outside::zeros, Outside::border, Outside::mirror_at_edges,
              Outside::mirror_at_centres}))};
}

}  // namespace

Cases detection_cases() {
  return {{"suppression", suppressed_boxes, 16, floats, Agreement::same_bits},
          {"detection", detected_boxes, 16, floats_and_quantized, Agreement::same_bits},
          {"regions", pooled_boxes, 16, floats},
          through("sample_grid", "sampling", sampled_images, 24)};
}

}  // namespace fuselet::test
