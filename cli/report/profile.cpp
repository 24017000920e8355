#include "report/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "report/json.h"
#include "terminal.h"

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
  constexpr std::string_view line_format = "{:>4}  {:>9}  {:>6}  {:>7}  {:>10}  {:{}}  {}\n";
  fmt::print(line_format, "step", "ms", "share", "GMAC/s", "bytes", "kernel", kernel_width,
             "nodes");
  for (int number = 1; const PlanStep& step : profile.steps) {
    fmt::print(line_format, number++, fmt::format("{:.4f}", step.seconds * 1e3),
               fmt::format("{:.1f}%", profile.share(step) * 100),
               step.multiply_adds > 0 ? fmt::format("{:.1f}", gmac_per_second(step)) : "-",
               step.bytes, printable(step.kernel), kernel_width,
               printable(fmt::to_string(fmt::join(step.nodes, " + "))));
  }
}

std::string chrome_trace(const Profile& profile) {
  Json events = Json::array();
  std::vector<std::string> tracks;
  double start = 0;
  for (const PlanStep& step : profile.steps) {
    const std::size_t track = std::ranges::find(tracks, step.backend) - tracks.begin() + 1;
    if (track > tracks.size()) {
      tracks.push_back(step.backend);
      events.push_back({{"ph", "M"},
                        {"name", "thread_name"},
                        {"pid", 1},
                        {"tid", track},
                        {"args", {{"name", step.backend}}}});
    }
    Json details = json_of(step);
    details.update({{"multiply_adds", step.multiply_adds}, {"bytes", step.bytes}});
    // Viewers count whole nanoseconds, and drop an event that seems to overlap the one before.
    const double microseconds = std::ceil(step.seconds * 8e6) / 8;
    events.push_back({{"ph", "X"},
                      {"name", step.kernel},
                      {"cat", step.backend},
                      {"pid", 1},
                      {"tid", track},
                      {"ts", start},
                      {"dur", microseconds},
                      {"args", details}});
    start += microseconds;
  }
  return dump({{"traceEvents", events}, {"displayTimeUnit", "ms"}}, -1);
}

}  // namespace fuselet::cli
