#include "ops/detection/detection.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <queue>
#include <unordered_map>

namespace fuselet {
namespace {

/// What stays of one image, in the order of the outputs. `scores` is [anchors, classes].
std::vector<Finding> findings_of(const Detect& op, const std::vector<Box>& boxes,
                                 const std::vector<float>& scores, int64_t& count) {
  const int64_t classes = op.scores.classes;
  const auto box_of = [&](int32_t anchor) { return boxes[anchor]; };
  const auto is_better = [](const Finding& a, const Finding& b) { return b < a; };
  std::vector<float> column(boxes.size(), -HUGE_VALF);
  std::vector<Finding> all;
  if (op.boxes_per_class > 0) {
    Suppression rule = op.rule;
    rule.limit = op.boxes_per_class;
    for (int32_t label = 0; label < classes; ++label) {
      for (size_t anchor = 0; anchor < boxes.size(); ++anchor)
        column[anchor] = scores[anchor * classes + label];
      for (const auto [score, anchor] : suppress(column, box_of, rule))
        all.push_back({score, label, anchor});
    }
    std::ranges::sort(all, is_better);
    all.resize(count = std::min<int64_t>(std::ssize(all), op.rule.limit));
    return all;
  }
  for (size_t i = 0; i < scores.size(); ++i)
    column[i / classes] = std::max(column[i / classes], scores[i]);
  for (const auto [best, anchor] : suppress(column, box_of, op.rule)) {
    std::vector<Finding> ranked;
    for (int32_t label = 0; label < classes; ++label) {
      if (const float score = scores[anchor * classes + label]; !std::isnan(score))
        ranked.push_back({score, label, anchor});
    }
    std::ranges::sort(ranked, is_better);
    ranked.resize(op.classes_per_box, {.score = 0, .label = 0, .anchor = -1});
    all.insert(all.end(), ranked.begin(), ranked.end());
    ++count;
  }
  return all;
}

}  // namespace

Types Detect::infer(const Values& inputs) const {
  const Value offsets = inputs[0];
  const Value anchors = inputs[1];
  const Value stored = inputs[2];
  const Shape& shape = stored.shape();
  require(stored.rank() == 3 && scores.classes >= 1 && stored.size() <= INT32_MAX &&
              (shape[2] == scores.classes || shape[2] - 1 == scores.classes),
          "the scores {} must be [batch, anchors, {} classes and perhaps the background]", stored,
          scores.classes);
  require((is_8_bit(stored.dtype()) || stored.dtype() == DataType::float32) && scores.scale > 0,
          "the scores {} must be float32, or bytes with a positive scale", stored);
  require(offsets.dtype() == DataType::float32 && offsets.rank() == 3 &&
              offsets.extent(0) == shape[0] && offsets.extent(1) == shape[1] &&
              offsets.extent(2) >= 4,
          "the box offsets {} must be float32 [{}, {}, 4 or more]", offsets, shape[0], shape[1]);
  require(anchors.dtype() == DataType::float32 && anchors.shape() == Shape{shape[1], 4},
          "the anchors {} must be float32 [{}, 4]", anchors, shape[1]);
  require(rule.limit >= 0 && boxes_per_class >= 0 && classes_per_box >= 1,
          "there cannot be {} detections of {} classes each, and {} in a class", rule.limit,
          classes_per_box, boxes_per_class);
  const ValueType list{DataType::float32, {shape[0], checked_mul(rule.limit, classes_per_box)}};
  return {list.with_shape({shape[0], list.shape[1], 4}), list, list, list.with_shape({shape[0]})};
}

void Detect::reference(Inputs inputs, Outputs outputs) const {
  for (const MutableArray& output : outputs) std::fill_n(output.as<float>(), output.size(), 0.0F);
  const int64_t anchors = inputs[0].shape()[1];
  const int64_t columns = inputs[2].shape()[2];
  const std::vector<double> stored = inputs[2].read<double>();
  for (int64_t image = 0; image < outputs[3].size(); ++image) {
    std::vector<Box> boxes;
    std::vector<float> reals;
    for (int64_t row = image * anchors; row < (image + 1) * anchors; ++row) {
      boxes.push_back(decode(inputs[0].as<float>() + row * inputs[0].shape()[2],
                             inputs[1].as<float>() + row % anchors * 4));
      for (int64_t column = columns - scores.classes; column < columns; ++column)
        reals.push_back(scores.real(static_cast<float>(stored[row * columns + column])));
    }
    int64_t count = 0;
    int64_t next = image * outputs[1].shape()[1];
    for (const auto [score, label, anchor] : findings_of(*this, boxes, reals, count)) {
      const int64_t place = next++;
      if (anchor < 0) continue;
      std::memcpy(outputs[0].as<float>() + place * 4, &boxes[anchor], sizeof(Box));
      outputs[1].as<float>()[place] = static_cast<float>(label);
      outputs[2].as<float>()[place] = score;
    }
    outputs[3].as<float>()[image] = static_cast<float>(count);
  }
}

Box Detect::decode(const float* offsets, const float* anchor) const {
  const auto offset = [&](int which) { return double{offsets[which]} / divisors[which]; };
  const auto ends = [&](int axis) {
    const auto centre = static_cast<float>(offset(axis) * anchor[axis + 2] + anchor[axis]);
    const auto half = static_cast<float>(0.5 * std::exp(offset(axis + 2)) * anchor[axis + 2]);
    return std::pair(centre - half, centre + half);
  };
  const auto [top, bottom] = ends(0);
  const auto [left, right] = ends(1);
  return {top, left, bottom, right};
}

}  // namespace fuselet
