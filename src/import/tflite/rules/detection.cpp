// The last stages of object detectors.
#include "ops/detection/detection.h"
#include "import/tflite/table.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

float checked_overlap(double threshold) {
  require(threshold >= 0 && threshold <= 1, "the overlap threshold {} must be from 0 to 1",
          threshold);
  return static_cast<float>(threshold);
}

Values post_process(const Operation& op) {
  CustomOptionsReader& options = op.custom_options();
  Detect detect{.scores = {options.integer("num_classes")},
                .divisors = {options.real("y_scale"), options.real("x_scale"),
                             options.real("h_scale"), options.real("w_scale")},
                .rule = {options.integer("max_detections"), options.real("nms_score_threshold"),
                         checked_overlap(options.real("nms_iou_threshold"))},
                .classes_per_box = options.integer("max_classes_per_detection")};
  // Only the regular suppression works class by class.
  const int64_t boxes_per_class = options.integer("detections_per_class", 100);
  if (options.integer("use_regular_nms", 0) != 0) {
    detect.boxes_per_class = boxes_per_class;
    require(detect.boxes_per_class > 0, "detections_per_class must be positive");
  }
  const TensorType& stored = op.input(1);
  const bool reads_bytes = is_8_bit(stored.dtype) && stored.quantization.scales.size() == 1;
  if (reads_bytes) {
    detect.scores.scale = stored.quantization.scales[0];
    detect.scores.zero_point = static_cast<float>(stored.quantization.zero_points[0]);
  }
  return op.graph().add(detect, {op.real(0), op.real(2), reads_bytes ? op[1] : op.real(1)});
}

/// Takes boxes, scores, the most to keep and two thresholds, and a sigma if `soft`. Gives indices,
/// if `soft` their scores, and how many of those count.
template <bool soft>
Values suppression(const Operation& op) {
  const Suppression rule{op[2].integer(), just_above(op[4].real()),
                         just_below(checked_overlap(op[3].real())),
                         soft ? static_cast<float>(op[5].real()) : 0};
  require(rule.limit >= 0 && rule.sigma >= 0,
          "the most boxes, {}, and sigma, {}, cannot be negative", rule.limit, rule.sigma);
  const Values kept = op.graph().add(NonMaxSuppression{rule},
                                     {unsqueeze(op.real(0), {0}), unsqueeze(op.real(1), {0, 1})});
  const auto filled = [&](Value list) { return pad(list, {0}, {rule.limit - list.size()}); };
  Values outputs{filled(cast(squeeze(slice(kept[1], 1, 2, 1), {1}), DataType::int32))};
  if (soft) outputs.push_back(filled(kept[2]));
  outputs.push_back(cast(kept[0], DataType::int32));
  return outputs;
}

constexpr Rule detection_table[] = {
    {"CUSTOM:TFLite_Detection_PostProcess", post_process},
    {"NON_MAX_SUPPRESSION_V4", suppression<false>},
    {"NON_MAX_SUPPRESSION_V5", suppression<true>},
};

}  // namespace

std::span<const Rule> detection_rules() { return detection_table; }

}  // namespace fuselet::tflite
