// One session's use of a segment: its plan and its results' types, for the latest shapes.
#pragma once

#include "runtime/segment.h"

namespace fuselet {

class BoundSegment {
 public:
  explicit BoundSegment(std::shared_ptr<const Segment> segment);

  enum class Fit : uint8_t { no, after_binding, yes };
  /// Whether the segment serves these slots. It allocates nothing.
  Fit fits(std::span<const Slot> slots);
  /// To the shapes of the latest call of `fits`, which must have asked for that.
  void bind();

  [[nodiscard]] const Segment& segment() const { return *segment_; }
  [[nodiscard]] const Plan& plan() const { return own_plan_ ? *own_plan_ : segment_->plan; }
  /// It lacks the data if the result is an output of the plan.
  [[nodiscard]] Slot result(size_t index) const;

  void describe(std::vector<PlanStep>& steps, const Profile* profile = nullptr) const {
    plan().describe(steps, binding_, profile);
  }

 private:
  std::shared_ptr<const Segment> segment_;
  std::optional<Plan> own_plan_;
  /// The values of the symbols: those that it is bound to, and those that were asked about last.
  Ints sizes_;
  Ints asked_sizes_;
  Binding binding_;
  Binding asked_binding_;
  /// By result.
  TensorTypes types_;
  std::vector<Ints> elements_;
};

}  // namespace fuselet
