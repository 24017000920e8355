// `fuselet bench`: the time and memory that a model takes.
#include <fmt/format.h>

#include "commands/commands.h"
#include "commands/measurement.h"
#include "files.h"
#include "report/json.h"
#include "report/page.h"
#include "report/profile.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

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
  return {{"runs", profile.runs},
          {"planning_ms", profile.planning_seconds * 1e3},
          {"binding_ms", profile.binding_seconds * 1e3},
          {"steps", steps}};
}

Json to_json(const Preparation& spent) {
  return {{"plans", spent.plans},
          {"planning_ms", spent.planning_seconds * 1e3},
          {"bindings", spent.bindings},
          {"binding_ms", spent.binding_seconds * 1e3}};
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
      {"shapes", result.shapes},
      {"preparation",
       {{"first_run", to_json(result.first_preparation)},
        {"later_runs", to_json(result.later_preparation)}}},
      {"peak_memory_bytes", result.peak_memory_bytes},
  };
  if (with_profile) json["profile"] = to_json(*result.profile);
  if (options.print_plan) json.update(json_of(result.plan, options.print_source));
  return json;
}

/// Formats a time with what it was spent on, such as "3.200 ms for 2 plans".
std::string time_for(double seconds, std::int64_t count, std::string_view noun) {
  return fmt::format("{:.3f} ms for {} {}{}", seconds * 1e3, count, noun, count == 1 ? "" : "s");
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
  if (result.shapes > 1) fmt::print("shapes       {}\n", result.shapes);
  const Preparation& first = result.first_preparation;
  const Preparation& later = result.later_preparation;
  fmt::print("planning     {} in the first run, {} in the others\n",
             time_for(first.planning_seconds, first.plans, "plan"),
             time_for(later.planning_seconds, later.plans, "plan"));
  fmt::print("binding      {} in the first run, {} in the others\n",
             time_for(first.binding_seconds, first.bindings, "binding"),
             time_for(later.binding_seconds, later.bindings, "binding"));
  fmt::print("peak memory  {:.1f} MiB\n", result.peak_memory_bytes / 1048576.0);
  if (options.print_plan) print_plan(result.plan, options.print_source);
}

}  // namespace

void bench(const ModelOptions& model_options, const BenchOptions& options) {
  const Measurement result = measure(model_options, options);
  if (options.trace) write_to(*options.trace, chrome_trace(*result.profile));
  if (options.report) {
    const Preparation& first = result.first_preparation;
    const Preparation& later = result.later_preparation;
    const Page page{model_options.path,
                    model_options.load,
                    result.info,
                    *result.profile,
                    measure_roofs(model_options.load, result.info.is_quantized),
                    result.percentile(50),
                    result.load_ms,
                    (first.planning_seconds + later.planning_seconds) * 1e3,
                    (first.binding_seconds + later.binding_seconds) * 1e3};
    write_to(*options.report, to_html(page));
  }
  if (options.json) {
    fmt::print("{}", dump(to_json(model_options, result, options.profile)));
  } else {
    print_text(model_options, result);
    if (options.profile) print_profile(*result.profile);
  }
  if (!model_options.print_plan) note_fallbacks(result.plan.steps);
}

}  // namespace fuselet::cli
