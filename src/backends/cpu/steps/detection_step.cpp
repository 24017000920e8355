// A single-shot detector's last stage. After one pass for each anchor's best score, it decodes only
// the anchors that come into question.
#include "ops/detection/detection.h"

#include <cstring>
#include <memory_resource>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "base/typed.h"

namespace fuselet::cpu {
namespace {

/// Ignores NaN. Blocks of a fixed length are what compilers turn into vector instructions.
template <class T>
T greatest_of(const T* row, int64_t length) {
  constexpr int64_t block = 16;
  T best = std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity()
                                       : std::numeric_limits<T>::lowest();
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

template <class Score>
class DetectionStep final : public OpenStep<DetectionStep<Score>> {
 public:
  explicit DetectionStep(const Node& node)
      : op_(*node.op.as<Detect>()),
        images_(node.inputs[0].extent(0)),
        anchors_(node.inputs[0].extent(1)),
        offset_columns_(node.inputs[0].extent(2)),
        score_columns_(node.inputs[2].extent(2)),
        room_(node.outputs[1].extent(1)) {}

  Scratch bind(const Binding& /*binding*/) override {
    return {memory_bytes(), images_ * anchors_ * 4};
  }

  void run(const StepContext& context) const override {
    auto* const best = reinterpret_cast<float*>(context.shared_scratch);
    const int64_t rows = images_ * anchors_;
    for_ranges(context, rows, 16, rows * (20 + score_columns_ / 4),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 for (int64_t row = first; row < last; ++row)
                   best[row] =
                       op_.scores.real(greatest_of(scores_in(context, row), op_.scores.classes));
               });
    for (int i = 0; i < 3; ++i)
      std::memset(context.outputs[i].data, 0, images_ * room_ * (i == 0 ? 16 : 4));
    context.pool.run(images_, [&](int64_t index, int thread) {
      std::pmr::monotonic_buffer_resource memory(context.scratch(thread), memory_bytes());
      const Picture picture{context, index, std::span(best + index * anchors_, anchors_), &memory};
      reinterpret_cast<float*>(context.outputs[3].data)[index] = static_cast<float>(
          op_.boxes_per_class > 0 ? within_classes(picture) : across_classes(picture));
    });
  }

 private:
  struct Picture {
    const StepContext& context;
    int64_t index;
    /// Of each anchor's scores.
    std::span<const float> best;
    std::pmr::memory_resource* memory;
  };
  struct KeptBox {
    int32_t label;
    Box box;
  };

  [[nodiscard]] int64_t most_waiting() const { return anchors_ * op_.scores.classes; }
  [[nodiscard]] int64_t most_kept() const { return std::min(op_.rule.limit, most_waiting()); }
  [[nodiscard]] int64_t memory_bytes() const {
    if (op_.boxes_per_class > 0)
      return most_waiting() * int64_t{sizeof(Finding)} + most_kept() * int64_t{sizeof(KeptBox)};
    return suppression_bytes(anchors_, op_.rule) + op_.scores.classes * int64_t{sizeof(Finding)};
  }

  [[nodiscard]] const Score* scores_in(const StepContext& context, int64_t row) const {
    return reinterpret_cast<const Score*>(context.inputs[2].data) + (row + 1) * score_columns_ -
           op_.scores.classes;
  }

  [[nodiscard]] Box box_at(const Picture& picture, int64_t anchor) const {
    const auto floats = [&](int input) {
      return reinterpret_cast<const float*>(picture.context.inputs[input].data);
    };
    return op_.decode(floats(0) + (picture.index * anchors_ + anchor) * offset_columns_,
                      floats(1) + anchor * 4);
  }

  /// Adds an anchor's classes that reach `min_score` to a heap.
  void open(const Picture& picture, int32_t anchor, float min_score,
            std::pmr::vector<Finding>& heap) const {
    const Score* const stored = scores_in(picture.context, picture.index * anchors_ + anchor);
    for (int32_t label = 0; label < op_.scores.classes; ++label) {
      const float score = op_.scores.real(stored[label]);
      if (!(score >= min_score)) continue;
      heap.push_back({score, label, anchor});
      std::push_heap(heap.begin(), heap.end());
    }
  }

  static Finding take_best(std::pmr::vector<Finding>& heap) {
    std::pop_heap(heap.begin(), heap.end());
    const Finding best = heap.back();
    heap.pop_back();
    return best;
  }

  void put(const Picture& picture, int64_t place, const Finding& finding) const {
    place += picture.index * room_;
    const auto floats = [&](int output) {
      return reinterpret_cast<float*>(picture.context.outputs[output].data);
    };
    const Box box = box_at(picture, finding.anchor);
    std::memcpy(floats(0) + place * 4, &box, sizeof(box));
    floats(1)[place] = static_cast<float>(finding.label);
    floats(2)[place] = finding.score;
  }

  // These two return the count.

  [[nodiscard]] int64_t across_classes(const Picture& picture) const {
    const auto kept = suppress(
        picture.best, [&](int32_t anchor) { return box_at(picture, anchor); }, op_.rule,
        picture.memory);
    std::pmr::vector<Finding> classes(picture.memory);
    classes.reserve(op_.scores.classes);
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      classes.clear();
      open(picture, kept[i].index, -HUGE_VALF, classes);
      for (int64_t rank = 0; rank < op_.classes_per_box && !classes.empty(); ++rank)
        put(picture, i * op_.classes_per_box + rank, take_best(classes));
    }
    return std::ssize(kept);
  }

  /// Walks all classes at once in the order of their scores, so it can stop at the limit. An
  /// anchor waits as one entry without a class until its best score comes up.
  [[nodiscard]] int64_t within_classes(const Picture& picture) const {
    std::pmr::vector<Finding> waiting(picture.memory);
    std::pmr::vector<KeptBox> kept(picture.memory);
    waiting.reserve(most_waiting());
    kept.reserve(most_kept());
    for (int32_t anchor = 0; anchor < anchors_; ++anchor) {
      if (picture.best[anchor] >= op_.rule.min_score)
        waiting.push_back({picture.best[anchor], -1, anchor});
    }
    std::make_heap(waiting.begin(), waiting.end());
    while (!waiting.empty() && std::ssize(kept) < op_.rule.limit) {
      const Finding next = take_best(waiting);
      if (next.label < 0) {
        open(picture, next.anchor, op_.rule.min_score, waiting);
        continue;
      }
      const Box box = box_at(picture, next.anchor);
      const auto covers = [&](const KeptBox& rival) {
        return rival.label == next.label && overlap(box, rival.box) > op_.rule.max_overlap;
      };
      if (std::ranges::count(kept, next.label, &KeptBox::label) == op_.boxes_per_class ||
          std::ranges::any_of(kept, covers))
        continue;
      put(picture, std::ssize(kept), next);
      kept.push_back({next.label, box});
    }
    return std::ssize(kept);
  }

  Detect op_;
  int64_t images_;
  int64_t anchors_;
  int64_t offset_columns_;
  int64_t score_columns_;
  /// The rows of each image's outputs.
  int64_t room_;
};

}  // namespace

Offer match_detection(const Request& request) {
  const Node& node = request.node;
  std::unique_ptr<Step> step;
  visit_among<float, int8_t, uint8_t>(
      node.inputs[2].dtype(), [&]<class T>(T) { step = std::make_unique<DetectionStep<T>>(node); });
  return match_node(request, "detect_boxes", std::move(step));
}

}  // namespace fuselet::cpu
