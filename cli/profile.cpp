#include "profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report.h"

namespace fuselet::cli {

Profile take_profile(Session& session, const std::function<void()>& run, int runs) {
  Profile profile;
  std::vector<std::vector<double>> times;
  session.set_profiling(true);
  for (int i = 0; i < runs; ++i) {
    run();
    const std::vector<PlanStep> steps = session.plan();
    if (i == 0) {
      profile.steps = steps;
      times.resize(steps.size());
    }
    if (!std::ranges::equal(steps, profile.steps, {}, &PlanStep::nodes, &PlanStep::nodes)) continue;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      times[step].push_back(steps[step].seconds);
    }
    ++profile.runs;
  }
  session.set_profiling(false);

  for (std::size_t step = 0; step < times.size(); ++step) {
    std::ranges::sort(times[step]);
    profile.seconds += profile.steps[step].seconds = times[step][(profile.runs - 1) / 2];
  }
  return profile;
}

void print_profile(const Profile& profile) {
  std::size_t kernel_width = std::string_view("kernel").size();
  for (const PlanStep& step : profile.steps) {
    kernel_width = std::max(kernel_width, step.kernel.size());
  }
  fmt::print("profile      {:.3f} ms in all steps, medians of {} runs\n", profile.seconds * 1e3,
             profile.runs);
  constexpr std::string_view row = "{:>4}  {:>9}  {:>6}  {:>7}  {:>10}  {:{}}  {}\n";
  fmt::print(row, "step", "ms", "share", "GMAC/s", "bytes", "kernel", kernel_width, "nodes");
  for (int number = 1; const PlanStep& step : profile.steps) {
    fmt::print(row, number++, fmt::format("{:.4f}", step.seconds * 1e3),
               fmt::format("{:.1f}%", profile.share(step) * 100),
               step.multiply_adds > 0 ? fmt::format("{:.1f}", gmac_per_second(step)) : "-",
               step.bytes, printable(step.kernel), kernel_width,
               printable(fmt::to_string(fmt::join(step.nodes, " + "))));
  }
}

}  // namespace fuselet::cli
