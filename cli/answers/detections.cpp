// The layouts in which detectors give their boxes.
#include <algorithm>
#include <cmath>

#include "answers/answer.h"

namespace fuselet::cli {
namespace {

using Detections = std::vector<Detection>;

std::size_t class_of(double value) {
  return value > 0 ? static_cast<std::size_t>(std::min(value, 1e9)) : 0;
}

std::array<double, 4> around(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

/// The boxes, classes and scores lie in an output each, and perhaps their count in a fourth.
Detections read_lists(const Output& boxes, const Output& classes, const Output& scores,
                      const Output* count) {
  const std::vector<double> corners = boxes.values();
  const std::vector<double> labels = classes.values();
  const std::vector<double> values = scores.values();
  if (corners.size() != 4 * labels.size() || labels.size() != values.size())
    boxes.refuse("[1, count, 4], with a class and a score for each");
  std::size_t size = labels.size();
  if (count != nullptr && element_count(count->tensor.shape) == 1)
    size = std::min(size, class_of(count->values()[0]));
  const std::size_t x = boxes.info.meaning == "boxes_yxyx" ? 1 : 0;
  Detections all;
  for (std::size_t i = 0; i < size; ++i) {
    const double* box = &corners[4 * i];
    all.push_back({class_of(labels[i]), values[i], {box[x], box[1 - x], box[2 + x], box[3 - x]}});
  }
  return all;
}

/// Each row has a box's corners, its score and its class.
Detections read_suppressed_yolo(const Output& output) {
  const Shape& shape = output.tensor.shape;
  if (shape.size() != 3 || shape[0] != 1 || shape[2] < 6) output.refuse("[1, count, 6]");
  const std::vector<double> values = output.values();
  Detections all;
  for (std::size_t at = 0; at < values.size(); at += shape[2])
    all.push_back({class_of(values[at + 5]),
                   values[at + 4],
                   {values[at], values[at + 1], values[at + 2], values[at + 3]}});
  return all;
}

/// Each anchor has a box's centre and size, and a score for each class. YOLOv5 has the anchors
/// first, and before those scores one for there being any object.
Detections read_anchors(const Output& output, bool is_v5) {
  const Shape& shape = output.tensor.shape;
  const std::int64_t first_class = is_v5 ? 5 : 4;
  if (shape.size() != 3 || shape[0] != 1 || shape[is_v5 ? 2 : 1] <= first_class)
    output.refuse(is_v5 ? "[1, anchors, 5 + classes]" : "[1, 4 + classes, anchors]");
  const std::int64_t anchors = shape[is_v5 ? 1 : 2];
  // The weights of masks, or key points, may follow the classes that the metadata names.
  const std::int64_t fields = shape[is_v5 ? 2 : 1];
  const std::int64_t end = output.info.labels.empty()
                               ? fields
                               : std::min(fields, first_class + std::ssize(output.info.labels));
  const std::vector<double> values = output.values();
  Detections all;
  for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
    const auto field = [&](std::int64_t which) {
      return values[is_v5 ? anchor * fields + which : which * anchors + anchor];
    };
    std::int64_t best = first_class;
    for (std::int64_t which = best + 1; which < end; ++which)
      best = field(which) > field(best) ? which : best;
    all.push_back({static_cast<std::size_t>(best - first_class),
                   field(best) * (is_v5 ? field(4) : 1),
                   around(field(0), field(1), field(2), field(3))});
  }
  return all;
}

/// Each query has logits, and a box's centre and size. With as many logits as there are labels,
/// each is a class of its own. Otherwise they share a softmax, whose last class is for no object.
Detections read_queries(const Output& logits, const Output& boxes) {
  const Shape& shape = logits.tensor.shape;
  if (shape.size() != 3 || shape[0] != 1 || shape[2] < 1 ||
      boxes.tensor.shape != Shape{1, shape[1], 4})
    logits.refuse("[1, queries, classes], before boxes of [1, queries, 4]");
  const bool has_softmax = shape[2] != std::ssize(logits.info.labels) && shape[2] > 1;
  const std::vector<double> values = logits.values();
  const std::vector<double> sides = boxes.values();
  Detections all;
  for (std::int64_t query = 0; query < shape[1]; ++query) {
    const auto row = std::span(values).subspan(query * shape[2], shape[2]);
    const auto best = std::max_element(row.begin(), row.end() - (has_softmax ? 1 : 0));
    double sum = has_softmax ? 0 : 1 + std::exp(-*best);
    for (std::size_t i = 0; has_softmax && i < row.size(); ++i) sum += std::exp(row[i] - *best);
    const double* box = &sides[4 * query];
    all.push_back({static_cast<std::size_t>(best - row.begin()), 1 / sum,
                   around(box[0], box[1], box[2], box[3])});
  }
  return all;
}

/// Suppresses within each class, at the overlap that Ultralytics uses.
Detections suppressed(const Detections& all) {
  std::map<std::size_t, Detections> by_class;
  for (const Detection& one : all) by_class[one.label].push_back(one);
  Detections kept;
  for (const auto& [label, rivals] : by_class) {
    std::vector<double> boxes;
    std::vector<double> scores;
    for (const Detection& one : rivals) {
      boxes.insert(boxes.end(), one.box.begin(), one.box.end());
      scores.push_back(one.score);
    }
    std::array<std::int64_t, 300> positions{};
    functions::Function(
        functions::NonMaxSuppression{.limit = positions.size(), .max_overlap = 0.7F},
        {{DataType::float64, {std::ssize(rivals), 4}}, {DataType::float64, {std::ssize(rivals)}}},
        {.threads = 1})
        .run({boxes.data(), scores.data()}, positions.data());
    for (const std::int64_t position : positions) {
      if (position >= 0) kept.push_back(rivals[position]);
    }
  }
  return kept;
}

}  // namespace

std::optional<Detections> read_detections(std::span<const Output> outputs,
                                          const Placement& placement, const BoxOptions& options) {
  const auto find = [&](std::string_view meaning) { return find_meaning(outputs, meaning); };
  const Output* boxes = find("boxes_yxyx") != nullptr ? find("boxes_yxyx") : find("boxes_xyxy");
  const Output* anchors = find("yolo") != nullptr ? find("yolo") : find("yolo_v5");
  const bool is_yolo = anchors != nullptr || find("yolo_nms") != nullptr;
  Detections all;
  if (is_yolo) {
    all = anchors != nullptr ? read_anchors(*anchors, anchors->info.meaning == "yolo_v5")
                             : read_suppressed_yolo(*find("yolo_nms"));
  } else if (find("detr_logits") != nullptr) {
    all = read_queries(*find("detr_logits"), *find("detr_boxes"));
  } else if (boxes != nullptr && find("box_classes") != nullptr && find("box_scores") != nullptr) {
    all = read_lists(*boxes, *find("box_classes"), *find("box_scores"), find("box_count"));
  } else {
    return {};
  }
  const double threshold = options.threshold.value_or(is_yolo ? 0.25 : 0.5);
  std::erase_if(all, [&](const Detection& one) {
    return !(one.score >= threshold) ||
           !std::ranges::all_of(one.box, [](double side) { return std::abs(side) < 1e9; });
  });
  if (anchors != nullptr) all = suppressed(all);
  const bool counts_shares = !is_yolo || options.counts_shares;
  for (Detection& one : all) {
    for (double* corner : {one.box.data(), one.box.data() + 2}) {
      const auto [x, y] = placement.to_picture(
          static_cast<float>(corner[0] * (counts_shares ? placement.input_width : 1)),
          static_cast<float>(corner[1] * (counts_shares ? placement.input_height : 1)));
      corner[0] = std::clamp<double>(x, 0, placement.picture_width);
      corner[1] = std::clamp<double>(y, 0, placement.picture_height);
    }
  }
  std::ranges::stable_sort(all, std::greater(), &Detection::score);
  return all;
}

}  // namespace fuselet::cli
