// `fuselet bench --profile`: where a run's time goes.
#pragma once

#include <fuselet/fuselet.h>

#include <functional>
#include <vector>

namespace fuselet::cli {

struct Profile {
  /// The steps, each with the median of its time, and of its work where shapes change.
  std::vector<PlanStep> steps{};
  /// The sum of the steps' times.
  double seconds = 0;
  /// The median time that a run spent on each of these, before its steps.
  double planning_seconds = 0;
  double binding_seconds = 0;
  int runs = 0;

  [[nodiscard]] double share(const PlanStep& step) const {
    return seconds > 0 ? step.seconds / seconds : 0;
  }
};

inline double gmac_per_second(const PlanStep& step) {
  return step.seconds > 0 ? step.multiply_adds / step.seconds * 1e-9 : 0;
}

/// Calls `run`, which must run `session`, `runs` times. Where shapes or state change the
/// steps, only the runs that take the same steps as the first count.
Profile take_profile(Session& session, const std::function<void()>& run, int runs);

void print_profile(const Profile& profile);

/// Formats the profile as a Chrome trace, with planning, binding and the steps end to end, and a
/// track for each backend.
std::string chrome_trace(const Profile& profile);

}  // namespace fuselet::cli
