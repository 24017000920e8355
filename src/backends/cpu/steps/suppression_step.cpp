// Non-maximum suppression that drops overlapped boxes, with whole classes on each thread.
#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/detection/suppression.h"

namespace fuselet::cpu {
namespace {

bool is_worse(const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score < b.score : a.index > b.index;
}

/// A list is the scores of one class in one image.
class SuppressionStep final : public OpenStep<SuppressionStep> {
 public:
  explicit SuppressionStep(const Node& node)
      : rule_(node.op.as<NonMaxSuppression>()->rule),
        classes_(node.inputs[1].extent(1)),
        lists_(node.inputs[1].extent(0) * classes_),
        boxes_(node.inputs[1].extent(2)),
        room_(std::clamp<int64_t>(rule_.limit, 0, boxes_)) {}

  Scratch bind(const Binding& /*binding*/) override {
    return {room_ * int64_t{sizeof(Box)} + boxes_ * int64_t{sizeof(Candidate)}, lists_ * 8};
  }

  void run(const StepContext& context) const override {
    auto* const counts = reinterpret_cast<int64_t*>(context.shared_scratch);
    for_ranges(context, lists_, 1, 4 * lists_ * boxes_,
               [&](int64_t first, int64_t last, int thread) {
                 for (int64_t list = first; list < last; ++list)
                   counts[list] = suppress_list(context, list, context.scratch(thread));
               });
    // Closes the gaps between the lists.
    auto* const places = reinterpret_cast<int64_t*>(context.outputs[1].data);
    auto* const scores = reinterpret_cast<float*>(context.outputs[2].data);
    int64_t total = 0;
    for (int64_t list = 0; list < lists_; total += counts[list++]) {
      std::memmove(places + 3 * total, places + 3 * list * room_,
                   3 * counts[list] * sizeof(int64_t));
      std::memmove(scores + total, scores + list * room_, counts[list] * sizeof(float));
    }
    std::fill(places + 3 * total, places + 3 * lists_ * room_, 0);
    std::fill(scores + total, scores + lists_ * room_, 0.0F);
    *reinterpret_cast<int64_t*>(context.outputs[0].data) = total;
  }

 private:
  /// Writes the boxes that stay into the list's own room in the outputs, and returns their count.
  int64_t suppress_list(const StepContext& context, int64_t list, std::byte* scratch) const {
    const int64_t image = list / classes_;
    const float* const corners =
        reinterpret_cast<const float*>(context.inputs[0].data) + image * boxes_ * 4;
    const float* const scores =
        reinterpret_cast<const float*>(context.inputs[1].data) + list * boxes_;
    int64_t* const places = reinterpret_cast<int64_t*>(context.outputs[1].data) + 3 * list * room_;
    float* const kept_scores = reinterpret_cast<float*>(context.outputs[2].data) + list * room_;
    auto* const kept = reinterpret_cast<Box*>(scratch);
    auto* const heap = reinterpret_cast<Candidate*>(kept + room_);
    Candidate* end = heap;
    const float least = rule_.min_score;
    for (int32_t index = 0; index < boxes_; ++index) {
      if (scores[index] >= least) *end++ = {scores[index], index};
    }
    std::make_heap(heap, end, is_worse);
    int64_t count = 0;
    while (end != heap && count < room_) {
      std::pop_heap(heap, end--, is_worse);
      const Box box = box_between(corners + int64_t{end->index} * 4);
      const auto covers = [&](const Box& other) {
        // Most pairs lie apart, which this finds with one branch.
        const int gaps = int{box.top > other.bottom} + int{other.top > box.bottom} +
                         int{box.left > other.right} + int{other.left > box.right};
        return (gaps > 0 ? 0 : overlap(box, other)) > rule_.max_overlap;
      };
      if (std::any_of(kept, kept + count, covers)) continue;
      std::ranges::copy(std::array<int64_t, 3>{image, list % classes_, end->index},
                        places + 3 * count);
      kept_scores[count] = end->score;
      kept[count++] = box;
    }
    return count;
  }

  Suppression rule_;
  int64_t classes_;
  int64_t lists_;
  int64_t boxes_;
  /// The most boxes that stay in one list.
  int64_t room_;
};

}  // namespace

Offer match_suppression(const Request& request) {
  const Node& node = request.node;
  const Suppression& rule = node.op.as<NonMaxSuppression>()->rule;
  if (rule.sigma > 0 || rule.overlapped != Overlapped::dropped)
    return Refusal{"there is no kernel for a suppression that lowers scores"};
  Match match = match_node(request, "suppress_boxes", std::make_unique<SuppressionStep>(node));
  match.outputs.insert(match.outputs.end(), {{node.outputs[1]}, {node.outputs[2]}});
  return match;
}

}  // namespace fuselet::cpu
