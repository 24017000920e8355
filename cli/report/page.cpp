#include "report/page.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/charts.h"
#include "report/text.h"

namespace fuselet::cli {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --ink: #1c2430; --dim: #5d6878; --rule: #dde2e9; --paper: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --dim: #9aa5b5; --rule: #333c49; --paper: #161b22 }
}
body { font: 14px/1.4 system-ui, sans-serif; color: var(--ink); background: var(--paper);
       max-width: 1180px; margin: 0 auto; padding: 20px 24px }
h1 { font-size: 22px; margin: 0; overflow-wrap: anywhere }
h2 { font-size: 16px; margin: 18px 0 2px }
p, dt, th { color: var(--dim); margin: 0 0 6px; font-weight: normal }
dl, .plots { display: flex; flex-wrap: wrap; gap: 10px 24px; margin: 14px 0 0 }
dl div { flex: 1; border-top: 2px solid var(--rule); padding-top: 6px; white-space: nowrap }
dt { margin: 0 }
dd { font-size: 20px; margin: 0 }
.plots { margin: 0 }
.plots section { flex: 1 1 420px }
text { fill: var(--dim); font-size: 12px }
.product { fill: #2f7de1; background: #2f7de1 }
.other { fill: #22a58a; background: #22a58a }
.fallback { fill: #e8702a; background: #e8702a }
.mark { fill-opacity: .6; stroke: var(--paper); stroke-width: .6 }
.mark:hover { fill-opacity: 1 }
.grid { stroke: var(--rule) }
.roof { stroke: var(--ink); stroke-width: 1.5 }
.cache { stroke-dasharray: 4 3 }
.edge { fill: none; stroke: var(--dim) }
i { display: inline-block; height: 10px; min-width: 1px; border-radius: 2px }
p i { width: 10px; margin: 0 4px 0 10px }
.steps { display: flex; align-items: flex-end; overflow-x: auto }
.steps svg { flex: none }
table { table-layout: fixed; border-spacing: 0; width: 100%; min-width: 900px; font-size: 13px;
        font-variant-numeric: tabular-nums }
td, th { height: var(--line); padding: 0 6px; text-align: left; white-space: nowrap;
         overflow: hidden; text-overflow: ellipsis }
.number { text-align: right }
tbody tr:hover, tr:target { background: var(--rule) }
)";

std::string figure(std::string_view name, std::string_view value) {
  return fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
}

std::string figures(const Page& page) {
  const std::vector<PlanStep>& steps = page.profile.steps;
  std::int64_t nodes = 0;
  for (const auto& [name, count] : page.info.operators) nodes += count;
  const std::int64_t on_device = arena_bytes(steps, &PlanStep::device_blocks);
  const auto fallbacks = std::ranges::count(steps, std::string_view("fallback"), kind_of);
  return figure("Median latency", fmt::format("{:.3f} ms", page.latency_ms)) +
         figure("Load", fmt::format("{:.1f} ms", page.load_ms)) +
         figure("All planning", fmt::format("{:.1f} ms", page.planning_ms)) +
         figure("All binding", fmt::format("{:.2f} ms", page.binding_ms)) +
         figure("Nodes into steps", fmt::format("{} &rarr; {}", nodes, steps.size())) +
         figure("Fallbacks", std::to_string(fallbacks)) +
         figure("Multiply-adds", fmt::format("{:.1f} M", multiply_adds(steps) * 1e-6)) +
         figure("Weights", in_units(page.info.weight_bytes)) +
         figure("Arena", in_units(arena_bytes(steps))) +
         (on_device == 0 ? ""
                         : figure("Device's weights", in_units(device_weight_bytes(steps))) +
                               figure("Device's arena", in_units(on_device)));
}

/// The start of a path that most nodes share, such as "MobilenetV2/", which tells none of them
/// apart.
std::string shared_scope(const Profile& profile) {
  std::map<std::string_view, std::size_t> uses;
  std::size_t count = 0;
  for (const PlanStep& step : profile.steps) {
    for (const std::string& node : step.nodes) {
      const std::string_view name =
          std::string_view(node).substr(0, std::min<std::size_t>(node.find(';'), 256));
      for (std::size_t end = name.find('/'); end != std::string_view::npos;
           end = name.find('/', end + 1))
        ++uses[name.substr(0, end + 1)];
      ++count;
    }
  }
  std::string_view scope;
  for (const auto& [start, used] : uses) {
    if (2 * used > count && start.size() > scope.size()) scope = start;
  }
  return std::string(scope);
}

std::string table_of_steps(const Profile& profile) {
  const std::string scope = shared_scope(profile);
  double longest = 1e-12;
  for (const PlanStep& step : profile.steps) longest = std::max(longest, step.seconds);
  std::string table_body;
  for (int number = 1; const PlanStep& step : profile.steps) {
    const std::string nodes =
        fmt::format("{}{}", step.reason.empty() ? "" : "Fell back: " + step.reason + ". ",
                    fmt::join(step.nodes, " + "));
    std::vector<std::string> shown;
    for (const std::string_view node : step.nodes)
      shown.push_back(brief_node(node.substr(node.starts_with(scope) ? scope.size() : 0)));
    table_body += fmt::format(
        R"(<tr id="step{0}"><td class="number">{0}<td>{1}<td title="{2}">{2})"
        R"(<td><i class="{3}" style="width:{4:.1f}%"></i><td class="number">{5:.4f})"
        R"(<td class="number">{6:.1f}%<td class="number">{7}<td title="{8}">{9})"
        "\n",
        number++, escaped(step.backend), escaped(step.kernel), kind_of(step),
        100 * step.seconds / longest, step.seconds * 1e3, 100 * profile.share(step),
        step.multiply_adds > 0 ? fmt::format("{:.1f}", gmac_per_second(step)) : "", escaped(nodes),
        escaped(step.reason.empty() ? fmt::to_string(fmt::join(shown, " + ")) : nodes));
  }
  return table_body;
}

std::string settings(const LoadOptions& options) {
  return fmt::format("Fuselet {} on {}{}, {}{}.", version(), escaped(options.backend),
                     options.backend == "cpu" ? fmt::format(" ({})", cpu_tier()) : "",
                     options.threads == 0 ? "all cores"
                                          : fmt::format("{} thread{}", options.threads,
                                                        options.threads == 1 ? "" : "s"),
                     options.fast_math ? ", with fast math" : "");
}

}  // namespace

std::string to_html(const Page& page) {
  const bool on_device = arena_bytes(page.profile.steps, &PlanStep::device_blocks) > 0;
  return fmt::format(
      R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{name}</title><style>{style}</style>
<body style="--line:{line}px"><h1>{name}</h1>
<p>{settings} Times are medians of {runs} runs.
<i class="product"></i>convolution or product<i class="other"></i>other<i class="fallback"></i>fallback</p>
<dl>{figures}</dl>
<div class="plots"><section id="roofline"><h2>Roofline</h2>
<p>Larger dots take longer. Roofs: cache {cache:.0f} GB/s (dashed), memory {memory:.0f} GB/s.</p>
{roofline}</section>
<section id="memory"><h2>Memory plan</h2>
<p>Where each tensor lies in the {owner}'s arena, and for which steps.</p>
{arena}</section></div>
<section id="graph"><h2>Fused graph and time per step</h2><div class="steps">{graph}
<table><thead><tr><th class="number" style="width:34px">Step<th style="width:62px">Backend
<th style="width:27%">Kernel<th style="width:13%">Time<th class="number" style="width:56px">ms
<th class="number" style="width:44px">Share<th class="number" style="width:54px">GMAC/s<th>Nodes
<tbody>{table_body}</table></div></section></body></html>
)",
      fmt::arg("name", escaped(std::filesystem::path(page.path).filename().string())),
      fmt::arg("style", style), fmt::arg("line", line_height),
      fmt::arg("settings", settings(page.options)), fmt::arg("runs", page.profile.runs),
      fmt::arg("figures", figures(page)), fmt::arg("cache", page.roofs.cache_bytes * 1e-9),
      fmt::arg("memory", page.roofs.memory_bytes * 1e-9),
      fmt::arg("roofline", draw_roofline(page.profile, page.roofs)),
      fmt::arg("owner", on_device ? "device" : "host"),
      fmt::arg("arena",
               draw_arena(page.profile, on_device ? &PlanStep::device_blocks : &PlanStep::blocks)),
      fmt::arg("graph", draw_graph(page.profile)),
      fmt::arg("table_body", table_of_steps(page.profile)));
}

}  // namespace fuselet::cli
