// `fuselet bench`: the time and memory that a model takes.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <numeric>
#include <vector>

#include "commands/commands.h"
#include "commands/overwriting.h"
#include "files.h"
#include "report/json.h"
#include "report/page.h"
#include "report/profile.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

class Stopwatch {
 public:
  [[nodiscard]] double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Measurement {
  double load_ms = 0;
  double first_run_ms = 0;
  /// The times of the runs after the first, in ascending order.
  std::vector<double> latencies_ms{};
  std::int64_t peak_memory_bytes = 0;
  std::vector<PlanStep> plan{};
  std::optional<Profile> profile{};
  ModelInfo info{};

  /// Returns a percentile of the latencies, by the nearest-rank method.
  [[nodiscard]] double percentile(std::size_t percent) const {
    return latencies_ms[std::max<std::size_t>((latencies_ms.size() * percent + 99) / 100, 1) - 1];
  }

  [[nodiscard]] double mean() const {
    return std::reduce(latencies_ms.begin(), latencies_ms.end()) / latencies_ms.size();
  }
};

/// `getrusage` would not do: its peak includes that of the process which started us.
std::int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoll(line.substr(6)) * 1024;
  }
  throw Error("cannot read the peak memory from /proc/self/status");
}

void check_destinations(const ModelOptions& model_options, const BenchOptions& options,
                        const Model& model) {
  if (!options.trace && !options.report) return;
  const ProtectedFiles files(model_options, model);
  if (options.trace) files.check(*options.trace);
  if (options.report) files.check(*options.report);
  if (std::error_code unknown; options.trace && options.report &&
                               destination(*options.trace) == destination(*options.report) &&
                               !std::filesystem::is_other(*options.report, unknown)) {
    throw Error(fmt::format("--trace and --report would both write {}", *options.report));
  }
}

Measurement measure(const ModelOptions& model_options, const BenchOptions& options) {
  Measurement result;
  const Stopwatch loading;
  const Model model = load(model_options.path, model_options.load);
  Session session = model_options.session_of(model);
  result.load_ms = loading.milliseconds();
  check_destinations(model_options, options, model);

  const std::string& signature = model_options.signature;
  const auto inputs = read_inputs(model.inputs(signature), model_options.inputs, Missing::generate);
  const auto views = views_of(inputs);
  const auto time_run = [&] {
    const Stopwatch running;
    session.run(views, {}, signature);
    return running.milliseconds();
  };
  result.first_run_ms = time_run();

  // The cap keeps the list of times from showing in the peak memory.
  const int runs = options.runs.value_or(100'000);
  const Stopwatch total;
  do {
    result.latencies_ms.push_back(time_run());
  } while (std::ssize(result.latencies_ms) < runs &&
           (options.runs || total.milliseconds() < options.seconds * 1000));
  std::ranges::sort(result.latencies_ms);
  result.peak_memory_bytes = peak_resident_bytes();
  result.plan = session.plan();
  if (options.report) result.info = model.info();
  if (options.profile || options.trace || options.report) {
    constexpr std::size_t most_profiled_runs = 1000;
    const std::size_t count = std::min(result.latencies_ms.size(), most_profiled_runs);
    result.profile = take_profile(session, time_run, static_cast<int>(count));
  }
  return result;
}

Json to_json(const Profile& profile) {
  Json steps = Json::array();
  for (const PlanStep& step : profile.steps) {
    steps.push_back(json_of(step));
    steps.back().update({{"ms", step.seconds * 1e3},
                         {"share", profile.share(step)},
                         {"multiply_adds", step.multiply_adds},
                         {"gmac_per_second", gmac_per_second(step)},
                         {"bytes", step.bytes}});
  }
  return {{"runs", profile.runs}, {"steps", steps}};
}

Json to_json(const ModelOptions& options, const Measurement& result, bool with_profile) {
  Json json = {
      {"model", options.path},
      {"backend", options.load.backend},
      {"cpu_tier", cpu_tier()},
      {"threads", options.load.threads == 0 ? Json() : Json(options.load.threads)},
      {"fast_math", options.load.fast_math},
      {"load_ms", result.load_ms},
      {"first_run_ms", result.first_run_ms},
      {"runs", result.latencies_ms.size()},
      {"latency_ms",
       {{"min", result.percentile(0)},
        {"p50", result.percentile(50)},
        {"p90", result.percentile(90)},
        {"p99", result.percentile(99)},
        {"max", result.percentile(100)},
        {"mean", result.mean()}}},
      {"peak_memory_bytes", result.peak_memory_bytes},
  };
  if (with_profile) json["profile"] = to_json(*result.profile);
  if (options.print_plan) json["plan"] = json_of(result.plan, options.print_source);
  return json;
}

void print_text(const ModelOptions& options, const Measurement& result) {
  const LoadOptions& load = options.load;
  fmt::print("model        {}\n", printable(options.path));
  fmt::print("backend      {}{}\n", load.backend,
             load.backend == "cpu" ? fmt::format(" ({})", cpu_tier()) : "");
  fmt::print("threads      {}\n", load.threads == 0 ? "all cores" : std::to_string(load.threads));
  if (load.fast_math) fmt::print("fast math    allowed\n");
  fmt::print("load         {:.3f} ms\n", result.load_ms);
  fmt::print("first run    {:.3f} ms\n", result.first_run_ms);
  fmt::print(
      "latency      min {:.3f}  p50 {:.3f}  p90 {:.3f}  p99 {:.3f}  max {:.3f} ms, {} runs\n",
      result.percentile(0), result.percentile(50), result.percentile(90), result.percentile(99),
      result.percentile(100), result.latencies_ms.size());
  fmt::print("peak memory  {:.1f} MiB\n", result.peak_memory_bytes / 1048576.0);
  if (options.print_plan) print_plan(result.plan, options.print_source);
}

}  // namespace

void bench(const ModelOptions& model_options, const BenchOptions& options) {
  const Measurement result = measure(model_options, options);
  if (options.trace) write_to(*options.trace, chrome_trace(*result.profile));
  if (options.report) {
    const Page page{model_options.path,
                    model_options.load,
                    result.info,
                    *result.profile,
                    measure_roofs(model_options.load, result.info.is_quantized),
                    result.percentile(50),
                    result.load_ms};
    write_to(*options.report, to_html(page));
  }
  if (options.json) {
    fmt::print("{}", dump(to_json(model_options, result, options.profile)));
  } else {
    print_text(model_options, result);
    if (options.profile) print_profile(*result.profile);
  }
  if (!model_options.print_plan) note_fallbacks(result.plan);
}

}  // namespace fuselet::cli
