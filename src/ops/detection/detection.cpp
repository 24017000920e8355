#include "ops/detection/detection.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <queue>
#include <unordered_map>

namespace fuselet {
namespace {

/// A class at an anchor. Better ones are greater: by score, then by the earlier class and anchor.
struct Finding {
  float score;
  int32_t label;
  int32_t anchor;

  bool operator<(const Finding& other) const {
    return std::tie(score, other.label, other.anchor) < std::tie(other.score, label, anchor);
  }
};

/// Ignores NaN. Blocks of a fixed length are what compilers turn into vector instructions.
template <class T>
T greatest(const T* row, int64_t length) {
  constexpr int64_t block = 16;
  T best = std::numeric_limits<T>::lowest();
  if (length < block) {
    for (int64_t i = 0; i < length; ++i) best = std::max(best, row[i]);
    return best;
  }
  std::array<T, block> lanes{};
  lanes.fill(best);
  for (int64_t first = 0; first < length; first += block) {
    // Read in place, the bytes might be the lanes themselves for all that a compiler knows.
    std::array<T, block> from{};
    std::memcpy(from.data(), row + std::min(first, length - block), sizeof from);
    for (int64_t i = 0; i < block; ++i) lanes[i] = lanes[i] < from[i] ? from[i] : lanes[i];
  }
  for (const T lane : lanes) best = best < lane ? lane : best;
  return best;
}

/// One image's inputs and outputs.
class Detector {
 public:
  Detector(const Detect& op, Inputs inputs, Outputs outputs, int64_t image)
      : op_(op),
        inputs_(inputs),
        outputs_(outputs),
        image_(image),
        anchors_(inputs[0].shape()[1]),
        best_(anchors_),
        row_(anchors_ > 0 ? op.scores.classes : 0) {
    const DataType dtype = inputs[2].dtype();
    if (dtype == DataType::uint8) find_best<uint8_t>();
    if (dtype == DataType::int8) find_best<int8_t>();
    if (dtype == DataType::float32) find_best<float>();
  }

  /// These return the count.
  int64_t across_classes() {
    const auto kept = suppress(best_, [&](int32_t anchor) { return box_at(anchor); }, op_.rule);
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      std::vector<Finding> ranked = findings_at(kept[i].index, -HUGE_VALF);
      const int64_t listed = std::min<int64_t>(op_.classes_per_box, std::ssize(ranked));
      std::partial_sort(ranked.begin(), ranked.begin() + listed, ranked.end(),
                        [](const Finding& a, const Finding& b) { return b < a; });
      for (int64_t rank = 0; rank < listed; ++rank)
        put(i * op_.classes_per_box + rank, ranked[rank]);
    }
    return std::ssize(kept);
  }

  /// Walks all classes at once in the order of their scores, so it can stop at the limit. An
  /// anchor waits as one entry without a class until its best score comes up.
  int64_t within_classes() {
    std::vector<Finding> closed;
    for (int32_t anchor = 0; anchor < anchors_; ++anchor) {
      if (best_[anchor] >= op_.rule.min_score) closed.push_back({best_[anchor], -1, anchor});
    }
    std::priority_queue<Finding> waiting({}, std::move(closed));
    std::unordered_map<int32_t, std::vector<Box>> kept;
    int64_t count = 0;
    while (!waiting.empty() && count < op_.rule.limit) {
      const Finding next = waiting.top();
      waiting.pop();
      if (next.label < 0) {
        for (const Finding& one : findings_at(next.anchor, op_.rule.min_score)) waiting.push(one);
        continue;
      }
      std::vector<Box>& rivals = kept[next.label];
      const Box box = box_at(next.anchor);
      const auto covers = [&](const Box& rival) {
        return overlap(box, rival) > op_.rule.max_overlap;
      };
      if (std::ssize(rivals) == op_.boxes_per_class || std::ranges::any_of(rivals, covers))
        continue;
      rivals.push_back(box);
      put(count++, next);
    }
    return count;
  }

 private:
  /// Of an anchor's first class among the stored scores.
  [[nodiscard]] int64_t position_of(int64_t anchor) const {
    return (image_ * anchors_ + anchor + 1) * inputs_[2].shape()[2] - op_.scores.classes;
  }

  [[nodiscard]] float real(float stored) const {
    return (stored - op_.scores.zero_point) * op_.scores.scale;
  }

  template <class T>
  void find_best() {
    for (int64_t anchor = 0; anchor < anchors_; ++anchor) {
      best_[anchor] = real(greatest(inputs_[2].as<T>() + position_of(anchor), op_.scores.classes));
    }
  }

  [[nodiscard]] Box box_at(int64_t anchor) const {
    const float* offsets =
        inputs_[0].as<float>() + (image_ * anchors_ + anchor) * inputs_[0].shape()[2];
    const float* prior = inputs_[1].as<float>() + anchor * 4;
    const auto offset = [&](int which) { return double{offsets[which]} / op_.divisors[which]; };
    const auto ends = [&](int axis) {
      const auto centre = static_cast<float>(offset(axis) * prior[axis + 2] + prior[axis]);
      const auto half = static_cast<float>(0.5 * std::exp(offset(axis + 2)) * prior[axis + 2]);
      return std::pair(centre - half, centre + half);
    };
    const auto [top, bottom] = ends(0);
    const auto [left, right] = ends(1);
    return {top, left, bottom, right};
  }

  std::vector<Finding> findings_at(int32_t anchor, float min_score) {
    const Array& stored = inputs_[2];
    read_elements(stored.dtype(), stored.data + position_of(anchor) * size_of(stored.dtype()), 1,
                  row_);
    std::vector<Finding> findings;
    findings.reserve(row_.size());
    for (int32_t label = 0; label < op_.scores.classes; ++label) {
      const float score = real(static_cast<float>(row_[label]));
      if (score >= min_score) findings.push_back({score, label, anchor});
    }
    return findings;
  }

  void put(int64_t place, const Finding& finding) const {
    place += image_ * outputs_[1].shape()[1];
    const auto [top, left, bottom, right] = box_at(finding.anchor);
    std::ranges::copy(std::array{top, left, bottom, right}, outputs_[0].as<float>() + place * 4);
    outputs_[1].as<float>()[place] = static_cast<float>(finding.label);
    outputs_[2].as<float>()[place] = finding.score;
  }

  const Detect& op_;
  Inputs inputs_;
  Outputs outputs_;
  int64_t image_;
  int64_t anchors_;
  std::vector<float> best_;
  std::vector<double> row_;
};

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
  for (int64_t image = 0; image < outputs[3].size(); ++image) {
    Detector detector(*this, inputs, outputs, image);
    outputs[3].as<float>()[image] = static_cast<float>(
        boxes_per_class > 0 ? detector.within_classes() : detector.across_classes());
  }
}

}  // namespace fuselet
