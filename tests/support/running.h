// Runs an example in guarded memory, and compares results.
#pragma once

#include "runtime/plan.h"
#include "support/builder.h"

namespace fuselet::test {

/// The reference alone, with only the rewrites that a graph needs to run at all.
PlanOptions plain_reference();
/// The best tier of this processor, and then the reference.
PlanOptions native_cpu();

/// `usual`, or `FUSELET_TEST_SEEDS` if that is less.
int seed_count(int usual);

class Runner {
 public:
  Runner(Example example, const PlanOptions& options);

  /// Throws `Error` if guard bytes change. Each run moves the unreadable pages to the other end of
  /// the inputs and outputs.
  Tensors run(Workspace& workspace);
  Tensors run();

  [[nodiscard]] std::vector<PlanStep> steps() const;
  [[nodiscard]] const Plan& plan() const { return plan_; }

 private:
  Tensors inputs_;
  TensorTypes output_types_;
  WeightCache weights_;
  Plan plan_;
  int runs_ = 0;
};

/// How near floats must be. Integers must always be equal, and NaN may only stand for NaN.
enum class Agreement : uint8_t {
  same_bits,
  same_value,
  /// Within a relative 1e-6.
  each_element,
  /// Within 2e-5 of the tensor's largest magnitude, as sums in another order are.
  overall,
  /// Within 4e-3 of that, as products of fp16 are.
  in_halves,
};

/// Describes the first disagreement, or is empty if there is none.
std::string difference(const Tensors& actual, const Tensors& expected, Agreement agreement);

}  // namespace fuselet::test
