#include "report/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "report/json.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {

namespace {

template <class T>
T median_of(std::vector<T> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

/// What each of the profiled runs measured of one step.
struct StepSamples {
  std::vector<double> seconds{};
  std::vector<std::int64_t> multiply_adds{};
  std::vector<std::int64_t> bytes{};
};

/// Events of a Chrome trace, each of which starts where the one before ends.
class Timeline {
 public:
  void add(const std::string& track, const std::string& name, double seconds, const Json& details) {
    const std::size_t number = std::ranges::find(tracks_, track) - tracks_.begin() + 1;
    if (number > tracks_.size()) {
      tracks_.push_back(track);
      events_.push_back({{"ph", "M"},
                         {"name", "thread_name"},
                         {"pid", 1},
                         {"tid", number},
                         {"args", {{"name", track}}}});
    }
    // Viewers count whole nanoseconds, and drop an event that seems to overlap the one before.
    const double microseconds = std::ceil(seconds * 8e6) / 8;
    events_.push_back({{"ph", "X"},
                       {"name", name},
                       {"cat", track},
                       {"pid", 1},
                       {"tid", number},
                       {"ts", end_},
                       {"dur", microseconds},
                       {"args", details}});
    end_ += microseconds;
  }

  [[nodiscard]] const Json& events() const { return events_; }

 private:
  Json events_ = Json::array();
  std::vector<std::string> tracks_;
  double end_ = 0;
};

}  // namespace

Profile take_profile(Session& session, const std::function<void()>& run, int runs) {
  Profile profile;
  std::vector<StepSamples> samples;
  std::vector<double> planning;
  std::vector<double> binding;
  session.set_profiling(true);
  for (int i = 0; i < runs; ++i) {
    run();
    const std::vector<PlanStep> steps = session.plan();
    if (i == 0) {
      profile.steps = steps;
      samples.resize(steps.size());
    }
    if (!std::ranges::equal(steps, profile.steps, {}, &PlanStep::nodes, &PlanStep::nodes)) continue;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      samples[step].seconds.push_back(steps[step].seconds);
      samples[step].multiply_adds.push_back(steps[step].multiply_adds);
      samples[step].bytes.push_back(steps[step].bytes);
    }
    const Preparation spent = session.preparation();
    planning.push_back(spent.planning_seconds);
    binding.push_back(spent.binding_seconds);
    ++profile.runs;
  }
  session.set_profiling(false);

  for (std::size_t i = 0; i < samples.size(); ++i) {
    PlanStep& step = profile.steps[i];
    step.seconds = median_of(samples[i].seconds);
    step.multiply_adds = median_of(samples[i].multiply_adds);
    step.bytes = median_of(samples[i].bytes);
    profile.seconds += step.seconds;
  }
  profile.planning_seconds = median_of(planning);
  profile.binding_seconds = median_of(binding);
  return profile;
}

void print_profile(const Profile& profile) {
  std::size_t kernel_width = std::string_view("kernel").size();
  for (const PlanStep& step : profile.steps) {
    kernel_width = std::clamp<std::size_t>(step.kernel.size(), kernel_width, 48);
  }
  fmt::print(
      "profile      {:.3f} ms planning, {:.3f} ms binding, {:.3f} ms in all steps, "
      "medians of {} runs\n",
      profile.planning_seconds * 1e3, profile.binding_seconds * 1e3, profile.seconds * 1e3,
      profile.runs);
  constexpr std::string_view line_format = "{:>4}  {:>9}  {:>6}  {:>7}  {:>10}  {:{}}  {}\n";
  fmt::print(line_format, "step", "ms", "share", "GMAC/s", "bytes", "kernel", kernel_width,
             "nodes");
  for (int number = 1; const PlanStep& step : profile.steps) {
    fmt::print(line_format, number++, fmt::format("{:.4f}", step.seconds * 1e3),
               fmt::format("{:.1f}%", profile.share(step) * 100),
               step.multiply_adds > 0 ? fmt::format("{:.1f}", gmac_per_second(step)) : "-",
               step.bytes, printable(step.kernel), kernel_width, printable(brief_nodes(step)));
  }
}

std::string chrome_trace(const Profile& profile) {
  Timeline timeline;
  for (const auto& [name, seconds] : {std::pair{"planning", profile.planning_seconds},
                                      std::pair{"binding", profile.binding_seconds}}) {
    if (seconds > 0) timeline.add("preparation", name, seconds, Json::object());
  }
  for (const PlanStep& step : profile.steps) {
    Json details = json_of(step);
    details.update({{"multiply_adds", step.multiply_adds}, {"bytes", step.bytes}});
    timeline.add(step.backend, step.kernel, step.seconds, details);
  }
  return dump({{"traceEvents", timeline.events()}, {"displayTimeUnit", "ms"}}, -1);
}

}  // namespace fuselet::cli
