// `fuselet bench --profile`: where a run's time goes.
#pragma once

#include <fuselet/fuselet.h>

#include <functional>
#include <vector>

namespace fuselet::cli {

struct Profile {
  /// The steps, each with its median time.
  std::vector<PlanStep> steps{};
  /// The sum of the steps' times.
  double seconds = 0;
  int runs = 0;

  [[nodiscard]] double share(const PlanStep& step) const {
    return seconds > 0 ? step.seconds / seconds : 0;
  }
};

inline double gmac_per_second(const PlanStep& step) {
  return step.seconds > 0 ? step.multiply_adds / step.seconds * 1e-9 : 0;
}

/// Calls `run`, which must run `session`, `runs` times. Where a model's state steers its control
/// flow, only the runs that take the same steps as the first count.
Profile take_profile(Session& session, const std::function<void()>& run, int runs);

void print_profile(const Profile& profile);

/// Formats the profile as a Chrome trace, with the steps end to end and a track for each backend.
std::string chrome_trace(const Profile& profile);

}  // namespace fuselet::cli
