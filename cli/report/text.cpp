#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "tensor.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

constexpr std::size_t line_width = 132;

/// Prints `text` after `heading`, in as many lines as it takes.
void print_wrapped(std::string_view heading, std::string_view text) {
  const std::size_t width = line_width - heading.size();
  const std::string safe = printable(text);
  std::string_view rest = safe;
  for (std::string start(heading); !rest.empty(); start.assign(start.size(), ' ')) {
    std::size_t end = rest.size();
    // A line rather ends between two nodes or layers than within one.
    for (const std::string_view mark : {" + ", " | ", ", ", " "}) {
      const std::size_t found = rest.rfind(mark, width - 2);
      if (end > width && found != std::string_view::npos && found > 0)
        end = found + mark.size() - 1;
    }
    if (end > width) end = std::min(rest.find(' ', width), rest.size());
    fmt::print("{}{}\n", start, rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
}

void print_heading(const TensorView& output, const Quantization& quantization) {
  fmt::print("{}: {}{}\n", printable(output.name), describe(output.dtype, output.shape),
             quantization.scales.empty() ? "" : ", shown dequantised");
}

}  // namespace

void note_fallbacks(std::span<const PlanStep> plan) {
  const auto count = std::ranges::count_if(plan, [](auto& step) { return !step.reason.empty(); });
  if (count == 0) return;
  note(fmt::format("{} of {} steps fell back to another backend; --plan says why", count,
                   plan.size()));
}

std::string in_units(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  const bool large = bytes >= 1 << 20;
  return fmt::format("{:.1f} {}", bytes / (large ? 1048576.0 : 1024.0), large ? "MiB" : "KiB");
}

std::int64_t device_weight_bytes(std::span<const PlanStep> plan) {
  std::int64_t bytes = 0;
  for (const PlanStep& step : plan) bytes += step.device_weight_bytes;
  return bytes;
}

std::int64_t arena_bytes(std::span<const PlanStep> plan, Blocks blocks) {
  std::int64_t bytes = 0;
  for (const PlanStep& step : plan) {
    for (const ArenaBlock& block : step.*blocks)
      bytes = std::max(bytes, block.offset + block.bytes);
  }
  return bytes;
}

std::int64_t multiply_adds(std::span<const PlanStep> plan) {
  std::int64_t sum = 0;
  for (const PlanStep& step : plan) sum += step.multiply_adds;
  return sum;
}

std::vector<std::size_t> best_of(std::span<const double> scores) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) {
    return std::isnan(scores[index]) ? -INFINITY : scores[index];
  });
  order.resize(std::min<std::size_t>(order.size(), 5));
  return order;
}

std::string brief_node(std::string_view node) {
  const std::size_t kind = std::min(node.rfind(" ("), node.size());
  std::string name(node.substr(0, std::min(node.find(';', 1), kind)));
  constexpr std::size_t longest = 64;
  if (name.size() > longest) {
    // A cut must not fall within a character of UTF-8.
    const auto whole = [&](std::size_t at) {
      while (at < name.size() && (name[at] & 0xc0) == 0x80) ++at;
      return at;
    };
    name = name.substr(0, whole(12)) + "..." + name.substr(whole(name.size() - (longest - 15)));
  }
  return name.append(node.substr(kind));
}

std::string brief_nodes(const PlanStep& step) {
  std::string nodes;
  for (const std::string& node : step.nodes)
    nodes += (nodes.empty() ? "" : " + ") + brief_node(node);
  return nodes;
}

void print_plan(const Plan& plan, bool with_source) {
  std::size_t backend_width = 0;
  for (const PlanStep& step : plan.steps)
    backend_width = std::max(backend_width, step.backend.size());
  fmt::print("plan: {} step{}\n", plan.steps.size(), plan.steps.size() == 1 ? "" : "s");
  for (int number = 1; const PlanStep& step : plan.steps) {
    const std::string heading = fmt::format("{:4}  {:{}}  ", number++, step.backend, backend_width);
    const std::string line = fmt::format("{}{:40}  {}", heading, step.kernel, brief_nodes(step));
    if (line.size() <= line_width) {
      fmt::print("{}\n", printable(line));
    } else {
      print_wrapped(heading, step.kernel);
      print_wrapped(std::string(heading.size() + 4, ' '), brief_nodes(step));
    }
    if (!step.reason.empty()) print_wrapped("      fell back: ", step.reason);
    if (with_source && !step.source.empty()) fmt::print("\n{}\n", step.source);
  }
  for (const std::string& pin : plan.pins) fmt::print("pinned: {}\n", printable(pin));
}

void print_summary(const TensorView& output, const Quantization& quantization) {
  print_heading(output, quantization);
  std::vector<double> values = real_values(output, quantization);
  if (values.empty()) return;
  const auto shown = std::span(values).first(std::min<std::size_t>(values.size(), 10));
  fmt::print("  values {:.6g}{}\n", fmt::join(shown, " "),
             shown.size() < values.size() ? " ..." : "");
  const auto nans = std::erase_if(values, [](double value) { return std::isnan(value); });
  if (!values.empty()) {
    const auto [min, max] = std::ranges::minmax(values);
    fmt::print("  min {:.6g}  max {:.6g}  mean {:.6g}\n", min, max,
               std::reduce(values.begin(), values.end()) / values.size());
  }
  if (nans != 0) fmt::print("  NaN in {} of {} values\n", nans, nans + values.size());
}

void print_best_labels(const TensorView& output, const Quantization& quantization,
                       std::span<const std::string> labels) {
  print_heading(output, quantization);
  const std::vector<double> values = real_values(output, quantization);
  for (std::size_t row = 0; row < values.size() / labels.size(); ++row) {
    if (values.size() > labels.size()) fmt::print("  row {}\n", row);
    const auto scores = std::span(values).subspan(row * labels.size(), labels.size());
    for (const std::size_t index : best_of(scores)) {
      fmt::print("  {:8.4f}  {}\n", scores[index], printable(labels[index]));
    }
  }
}

}  // namespace fuselet::cli
