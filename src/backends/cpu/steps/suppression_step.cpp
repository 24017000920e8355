// Non-maximum suppression, with whole classes on each thread.
#include <algorithm>
#include <array>
#include <cstring>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/detection/suppression.h"

namespace fuselet::cpu {
namespace {

/// A list is the scores of one class in one image.
class SuppressionStep final : public OpenStep<SuppressionStep> {
 public:
  explicit SuppressionStep(const Node& node)
      : rule_(node.op.as<NonMaxSuppression>()->rule),
        classes_(node.inputs[1].extent(1)),
        lists_(product(node.inputs[1].shape(), 0, 2)),
        boxes_(node.inputs[1].extent(2)),
        room_(std::clamp<Extent>(rule_.limit, 0, node.inputs[1].extent(2))) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, classes_, lists_, boxes_, room_);
    return {suppression_bytes(boxes_, rule_), lists_ * 8};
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
    std::pmr::monotonic_buffer_resource memory(scratch, suppression_bytes(boxes_, rule_));
    const auto box_of = [&](int32_t index) { return box_between(corners + int64_t{index} * 4); };
    int64_t count = 0;
    for (const auto [score, index] : suppress(std::span(scores, boxes_), box_of, rule_, &memory)) {
      std::ranges::copy(std::array<int64_t, 3>{image, list % classes_, index}, places + 3 * count);
      kept_scores[count++] = score;
    }
    return count;
  }

  Suppression rule_;
  BoundExtent classes_;
  BoundExtent lists_;
  BoundExtent boxes_;
  /// The most boxes that stay in one list.
  BoundExtent room_;
};

}  // namespace

Offer match_suppression(const Request& request) {
  return match_node(request, "suppress_boxes", std::make_unique<SuppressionStep>(request.node));
}

}  // namespace fuselet::cpu
