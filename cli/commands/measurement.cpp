#include "commands/measurement.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <numeric>

#include "commands/open_extents.h"
#include "commands/overwriting.h"
#include "commands/shape_series.h"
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

/// Times one run after another. If `--shape` has ranges, each run gets the next shapes.
class TimedRuns {
 public:
  TimedRuns(const ModelOptions& options, const Model& model, Session& session)
      : session_(session),
        signature_(options.signature),
        declared_(model.inputs(signature_)),
        series_(options.inputs.shapes),
        given_(options.inputs) {
    given_.shapes = series_.arguments_for(0);
  }

  [[nodiscard]] std::int64_t shape_count() const { return series_.size(); }
  [[nodiscard]] std::span<const TensorView> outputs() const { return outputs_; }
  [[nodiscard]] std::vector<TensorInfo> unshaped() const {
    return unshaped_inputs(declared_, given_);
  }

  /// Reads or generates the inputs of the next run, unless they are those of the last.
  void prepare_inputs() {
    if (runs_ > 0 && series_.size() == 1) return;
    given_.shapes = series_.arguments_for(runs_);
    // The old inputs go first, so that they do not count in the peak memory.
    inputs_.clear();
    inputs_ = read_inputs(declared_, given_, Missing::generate);
    views_ = views_of(inputs_);
  }

  /// Runs the model on the prepared inputs, and returns the milliseconds that it took.
  double time_run() try {
    ++runs_;
    const Stopwatch running;
    outputs_ = session_.run(views_, {}, signature_);
    return running.milliseconds();
  } catch (const Error& error) {
    if (series_.size() == 1) throw;
    throw Error(
        fmt::format("with --shape {}: {}", fmt::join(given_.shapes, " --shape "), error.what()));
  }

  double time_next() {
    prepare_inputs();
    return time_run();
  }

 private:
  Session& session_;
  const std::string& signature_;
  const std::vector<TensorInfo>& declared_;
  ShapeSeries series_;
  InputOptions given_;
  std::int64_t runs_ = 0;
  std::vector<Tensor> inputs_;
  std::vector<TensorView> views_;
  std::span<const TensorView> outputs_;
};

void add_to(Preparation& total, const Preparation& run) {
  total.plans += run.plans;
  total.bindings += run.bindings;
  total.planning_seconds += run.planning_seconds;
  total.binding_seconds += run.binding_seconds;
}

}  // namespace

double Measurement::percentile(std::size_t percent) const {
  return latencies_ms[std::max<std::size_t>((latencies_ms.size() * percent + 99) / 100, 1) - 1];
}

double Measurement::mean() const {
  return std::reduce(latencies_ms.begin(), latencies_ms.end()) / latencies_ms.size();
}

Measurement measure(const ModelOptions& model_options, const BenchOptions& options) {
  Measurement result;
  const Stopwatch loading;
  const Model model = load(model_options.path, model_options.load);
  Session session = model_options.session_of(model);
  result.load_ms = loading.milliseconds();
  check_destinations(model_options, options, model);

  TimedRuns runs(model_options, model, session);
  runs.prepare_inputs();
  const std::vector<TensorInfo> unshaped = runs.unshaped();
  run_or_ask_for_shapes(unshaped, session, [&] {
    result.first_run_ms = runs.time_run();
    return runs.outputs();
  });
  if (std::ranges::any_of(unshaped, is_open_beyond_batch)) note(ask_for_shapes(unshaped));
  result.first_preparation = session.preparation();

  // The cap keeps the list of times from showing in the peak memory.
  std::int64_t most_runs = options.runs.value_or(100'000);
  if (const std::int64_t unseen = runs.shape_count() - 1; unseen > 0 && unseen < most_runs) {
    if (options.runs) {
      note(fmt::format("the ranges hold only {} shapes, so later runs repeat them", unseen + 1));
    } else {
      most_runs = unseen;
    }
  }
  const Stopwatch total;
  do {
    result.latencies_ms.push_back(runs.time_next());
    add_to(result.later_preparation, session.preparation());
  } while (std::ssize(result.latencies_ms) < most_runs &&
           (options.runs || total.milliseconds() < options.seconds * 1000));
  std::ranges::sort(result.latencies_ms);
  result.shapes = std::min<std::int64_t>(runs.shape_count(), std::ssize(result.latencies_ms) + 1);
  result.peak_memory_bytes = peak_resident_bytes();
  result.plan = latest_plan(session);
  if (options.report) result.info = model.info();
  if (options.profile || options.trace || options.report) {
    constexpr std::size_t most_profiled_runs = 1000;
    const std::size_t count = std::min(result.latencies_ms.size(), most_profiled_runs);
    result.profile = take_profile(session, [&] { runs.time_next(); }, static_cast<int>(count));
  }
  return result;
}

}  // namespace fuselet::cli
