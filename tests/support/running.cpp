#include "support/running.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "kernels/dispatch.h"
#include "support/guards.h"

namespace fuselet::test {
namespace {

std::string difference(const Tensor& actual, const Tensor& expected, Agreement agreement) {
  if (actual.type.dtype != expected.type.dtype || actual.type.shape != expected.type.shape) {
    return text("it is {}, not {}", actual.type, expected.type);
  }
  if (actual.bytes.empty() ||
      std::memcmp(actual.bytes.data(), expected.bytes.data(), actual.bytes.size()) == 0) {
    return {};
  }
  if (!is_float(expected.type.dtype)) agreement = Agreement::same_bits;
  const std::vector<double> got = actual.reals();
  const std::vector<double> wanted = expected.reals();
  double largest = 0;
  for (const double element : wanted) {
    if (std::isfinite(element)) largest = std::max(largest, std::fabs(element));
  }
  const double overall = agreement == Agreement::overall     ? 2e-5 * largest
                         : agreement == Agreement::in_halves ? 4e-3 * largest
                                                             : 0;
  const double relative = agreement == Agreement::each_element ? 1e-6 : 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double a = got[i];
    const double b = wanted[i];
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    if (std::isfinite(b) && std::fabs(a - b) <= overall + relative * std::fabs(b)) continue;
    return text("element {} of {} is {}, not {}", i, expected.type, a, b);
  }
  return agreement == Agreement::same_bits ? "equal values have other bits" : "";
}

}  // namespace

PlanOptions plain_reference() {
  return {.backends = {make_reference_backend()}, .optimize = false};
}

PlanOptions native_cpu() {
  return {.backends = {make_cpu_backend({kernels::kernels_for(native_tier()), 1 << 20}),
                       make_reference_backend()}};
}

int seed_count(int usual) {
  const char* most = std::getenv("FUSELET_TEST_SEEDS");
  return most != nullptr && *most != '\0' ? std::min(std::stoi(most), usual) : usual;
}

Runner::Runner(Example example, const PlanOptions& options) : inputs_(std::move(example.inputs)) {
  for (const Value output : example.graph->outputs()) output_types_.push_back(output.type());
  plan_ = Plan(std::move(example.graph), options, weights_);
}

Tensors Runner::run(Workspace& workspace) {
  const auto fence = runs_++ % 2 == 0 ? GuardedBytes::Fence::after : GuardedBytes::Fence::before;
  std::list<GuardedBytes> memory;
  std::vector<const std::byte*> inputs;
  for (const Tensor& input : inputs_) {
    const GuardedBytes& bytes = memory.emplace_back(input.type.bytes(), fence);
    std::copy_n(input.bytes.data(), input.bytes.size(), bytes.data());
    bytes.freeze();
    inputs.push_back(bytes.data());
  }
  std::vector<std::byte*> outputs;
  for (const TensorType& type : output_types_) {
    outputs.push_back(memory.emplace_back(type.bytes(), fence).data());
  }
  constexpr int64_t arena_guard = 256;
  workspace.arena.reserve(plan_.arena_bytes() + arena_guard);
  std::memset(workspace.arena.data(), static_cast<int>(poison), plan_.arena_bytes() + arena_guard);

  plan_.run(inputs, outputs, workspace);

  const std::byte* arena_end = workspace.arena.data() + plan_.arena_bytes();
  require(std::count(arena_end, arena_end + arena_guard, poison) == arena_guard,
          "a step wrote beyond the arena");
  require(std::ranges::all_of(memory, &GuardedBytes::guards_are_intact),
          "a step wrote outside an output");
  Tensors results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.push_back({output_types_[i], {outputs[i], outputs[i] + output_types_[i].bytes()}});
  }
  return results;
}

Tensors Runner::run() {
  Workspace workspace(1);
  return run(workspace);
}

std::vector<PlanStep> Runner::steps() const {
  std::vector<PlanStep> steps;
  plan_.describe(steps);
  return steps;
}

std::string difference(const Tensors& actual, const Tensors& expected, Agreement agreement) {
  if (actual.size() != expected.size()) return "the numbers of outputs differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    const std::string found = difference(actual[i], expected[i], agreement);
    if (!found.empty()) return text("output {}: {}", i, found);
  }
  return {};
}

}  // namespace fuselet::test
