#include "commands/open_extents.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "tensor.h"

namespace fuselet::cli {
namespace {

/// Returns the input's shape with `extent` for each open one. A batch stays 1 if more is open.
Shape guess_shape(const TensorInfo& input, std::int64_t extent) {
  Shape shape = open_shape(input);
  if (std::ranges::count(shape, -1) > 1 && shape[0] == -1) shape[0] = 1;
  std::ranges::replace(shape, -1, extent);
  return shape;
}

}  // namespace

std::string ask_for_shapes(const std::vector<TensorInfo>& unshaped) {
  std::vector<std::string> inputs;
  inputs.reserve(unshaped.size());
  for (const TensorInfo& input : unshaped) {
    inputs.push_back(
        fmt::format("\"{}\" ({})", input.name, input.has_rank ? describe(input) : "of any rank"));
  }
  return fmt::format("each open extent of {} was taken as 1; give real ones with --shape {}",
                     fmt::join(inputs, " and "),
                     unshaped.size() == 1 ? unshaped[0].name + "=AxBx..." : "NAME=AxBx...");
}

void run_or_ask_for_shapes(const std::vector<TensorInfo>& unshaped, const Session& session,
                           const std::function<std::span<const TensorView>()>& run) try {
  const auto outputs = run();
  const auto is_empty = [](const TensorView& output) { return element_count(output.shape) == 0; };
  if (!unshaped.empty() && !outputs.empty() && std::ranges::all_of(outputs, is_empty) &&
      session.plan().empty())
    throw Error("the inputs are so small that the model computes nothing");
} catch (const Stopped&) {
  throw;
} catch (const Error& error) {
  if (unshaped.empty()) throw;
  throw Error(fmt::format("{}\n{}", error.what(), ask_for_shapes(unshaped)));
}

bool is_open_beyond_batch(const TensorInfo& input) {
  const Shape shape = open_shape(input);
  return !input.has_rank ||
         std::count(shape.begin() + (shape.size() > 1 ? 1 : 0), shape.end(), -1) > 0;
}

TrialPlan plan_by_trial(const Model& model, const std::string& signature,
                        const std::map<std::string, Shape>& given,
                        const std::vector<TensorInfo>& unshaped) {
  TrialPlan failed{.needs_shape = !std::ranges::all_of(unshaped, &TensorInfo::has_rank)};
  // Extents that are too small may also leave every tensor empty, and so give a plan of no steps.
  std::optional<TrialPlan> idle;
  // The larger extents suit most models of pictures, of frames and of sound, in that order.
  for (const std::int64_t extent : {1, 256, 1024, 16384}) {
    std::map<std::string, Shape> shapes = given;
    for (const TensorInfo& input : unshaped) shapes[input.name] = guess_shape(input, extent);
    try {
      TrialPlan trial{.steps = model.plan(shapes, signature), .shapes = shapes};
      if (!trial.steps.empty()) return trial;
      if (!idle) idle = trial;
    } catch (const Error& error) {
      if (extent == 1) failed.failure = error.what();
      failed.needs_shape |= failed.failure != error.what();
    }
    if (unshaped.empty()) break;
  }
  return idle.value_or(failed);
}

}  // namespace fuselet::cli
