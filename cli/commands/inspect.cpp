// `fuselet inspect`: what a file holds, and how it would run.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "commands/commands.h"
#include "commands/open_extents.h"
#include "report/json.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

struct Inspection {
  ModelInfo info{};
  Plan plan{};
  /// The inputs' shapes for which the plan was made, where they are not all fixed.
  std::map<std::string, Shape> planned_shapes{};
  /// The fault that keeps the model from running, if there is one.
  std::string error{};
  /// Why there is no plan, if that may be only for want of `--shape`.
  std::string needs_shape{};
};

/// Runs the model once on generated inputs, since only a run shows which extents its plans pin.
std::vector<std::string> find_pins(const ModelOptions& options, const Model& model,
                                   const std::map<std::string, Shape>& shapes) try {
  InputOptions given = options.inputs;
  given.shapes.clear();
  for (const auto& [name, shape] : shapes)
    given.shapes.push_back(fmt::format("{}={}", name, fmt::join(shape, "x")));
  const auto inputs = read_inputs(model.inputs(options.signature), given, Missing::generate);
  Session session = options.session_of(model);
  session.run(views_of(inputs), {}, options.signature);
  return session.preparation().pins;
} catch (const Error& error) {
  note(fmt::format("the run that looks for pinned extents failed: {}", error.what()));
  return {};
}

Inspection take_inspection(const ModelOptions& options) {
  Inspection result{fuselet::inspect(options.path, options.load.limits)};
  ModelInfo& info = result.info;
  std::optional<Model> model;
  try {
    model = load(options.path, options.load);
  } catch (const Error& error) {
    result.error = error.what();
    return result;
  }
  // A wrong signature, shape or input file is no fault of the model's, so it stays an error.
  info.inputs = model->inputs(options.signature);
  info.outputs = model->outputs(options.signature);
  const auto unshaped = unshaped_inputs(info.inputs, options.inputs);
  const TrialPlan trial =
      plan_by_trial(*model, options.signature, input_shapes(info.inputs, options.inputs), unshaped);
  if (trial.needs_shape) {
    result.needs_shape = fmt::format("{}. With 1, {}", ask_for_shapes(unshaped), trial.failure);
  } else {
    result.error = trial.failure;
  }
  result.plan.steps = trial.steps;
  result.planned_shapes = trial.shapes;
  const auto is_fixed = [](const TensorInfo& input) {
    return input.has_rank && input.dynamic_axes.empty();
  };
  if (options.print_plan && trial.failure.empty() && !std::ranges::all_of(info.inputs, is_fixed))
    result.plan.pins = find_pins(options, *model, trial.shapes);
  return result;
}

std::string declaration(const TensorInfo& tensor) {
  std::string text = tensor.has_rank ? describe(tensor) : "not declared";
  if (!tensor.dynamic_axes.empty() && std::ranges::count(tensor.shape, -1) == 0)
    text += fmt::format(", by default [{}]", fmt::join(tensor.shape, ", "));
  const auto& [scales, zero_points, axis] = tensor.quantization;
  if (scales.size() == 1)
    text += fmt::format(", scale {}, zero point {}", scales[0], zero_points[0]);
  if (scales.size() > 1) text += fmt::format(", {} scales along axis {}", scales.size(), axis);
  if (const auto& [mean, deviation] = tensor.scaling; !mean.empty())
    text += fmt::format(", mean {}, std {}", fmt::join(mean, ","), fmt::join(deviation, ","));
  if (tensor.is_bgr) text += ", BGR";
  if (!tensor.meaning.empty()) text += ", " + tensor.meaning;
  if (tensor.sample_rate > 0) text += fmt::format(" at {} Hz", tensor.sample_rate);
  if (!tensor.labels.empty()) text += fmt::format(", {} labels", tensor.labels.size());
  return text;
}

void print_field(std::string_view heading, std::string_view text) {
  fmt::print("{:13}{}\n", heading, printable(text));
}

void print_tensors(std::string_view heading, const std::vector<TensorInfo>& tensors) {
  for (const TensorInfo& tensor : tensors) {
    print_field(heading,
                fmt::format("{}: {}{}", tensor.name, declaration(tensor),
                            tensor.node.empty() ? "" : ", from " + brief_node(tensor.node)));
  }
}

void print_inspection(const ModelOptions& model, const Inspection& result, bool with_tensors) {
  const ModelInfo& info = result.info;
  print_field("model", fmt::format("{} ({}, {})", model.path, info.format,
                                   info.is_quantized ? "quantised" : "not quantised"));
  print_tensors("input", info.inputs);
  print_tensors("optional", info.optional_inputs);
  print_tensors("output", info.outputs);
  if (with_tensors) print_tensors("tensor", info.tensors);
  for (const std::string& name : info.signatures) print_field("signature", name);
  for (const std::string& name : info.bundled_models) print_field("holds", name);
  std::vector<std::pair<std::string, std::int64_t>> counts(info.operators.begin(),
                                                           info.operators.end());
  std::ranges::stable_sort(counts, std::greater(), [](const auto& pair) { return pair.second; });
  for (std::string_view heading = "operators"; const auto& [name, count] : counts)
    print_field(std::exchange(heading, ""), fmt::format("{:4} {}", count, name));
  print_field("weights", in_units(info.weight_bytes));
  for (const std::string& missing : info.missing) print_field("missing", missing);
  if (!result.error.empty()) {
    print_field("cannot run", info.missing.empty() ? result.error : "it needs what is missing");
    return;
  }
  if (!result.needs_shape.empty()) return print_field("no plan", result.needs_shape);
  for (const auto& [name, shape] : result.planned_shapes)
    print_field("planned for", fmt::format("{}: [{}]", name, fmt::join(shape, ", ")));
  print_field("arena", in_units(arena_bytes(result.plan.steps)));
  if (const std::int64_t bytes = arena_bytes(result.plan.steps, &PlanStep::device_blocks);
      bytes > 0) {
    print_field("on device",
                fmt::format("{} of weights, and an arena of {}",
                            in_units(device_weight_bytes(result.plan.steps)), in_units(bytes)));
  }
  print_field("MACs", fmt::format("{} ({:.2f} million)", multiply_adds(result.plan.steps),
                                  multiply_adds(result.plan.steps) * 1e-6));
  print_plan(result.plan, model.print_source);
}

Json json_of_all(const std::vector<TensorInfo>& tensors) {
  Json all = Json::array();
  for (const TensorInfo& tensor : tensors) all.push_back(json_of(tensor));
  return all;
}

Json json_of_inspection(const ModelOptions& model, const Inspection& result, bool with_tensors) {
  const ModelInfo& info = result.info;
  const bool has_plan = result.error.empty() && result.needs_shape.empty();
  Json json = {
      {"model", model.path},
      {"format", info.format},
      {"inputs", json_of_all(info.inputs)},
      {"optional_inputs", json_of_all(info.optional_inputs)},
      {"outputs", json_of_all(info.outputs)},
      {"bundled_models", info.bundled_models},
      {"signatures", info.signatures},
      {"operators", info.operators},
      {"is_quantized", info.is_quantized},
      {"weight_bytes", info.weight_bytes},
      {"missing", info.missing},
      {"error", text_or_null(result.error)},
      {"needs_shape", text_or_null(result.needs_shape)},
      {"planned_shapes", result.planned_shapes},
      {"arena_bytes", has_plan ? Json(arena_bytes(result.plan.steps)) : Json()},
      {"device_arena_bytes",
       has_plan ? Json(arena_bytes(result.plan.steps, &PlanStep::device_blocks)) : Json()},
      {"device_weight_bytes", has_plan ? Json(device_weight_bytes(result.plan.steps)) : Json()},
      {"multiply_adds", has_plan ? Json(multiply_adds(result.plan.steps)) : Json()},
      {"plan", Json()}};
  if (has_plan) json.update(json_of(result.plan, model.print_source));
  if (!has_plan || !model.print_plan) json["pins"] = Json();
  for (std::size_t i = 0; i < info.inputs.size(); ++i) {
    const auto& [mean, deviation] = info.inputs[i].scaling;
    json["inputs"][i]["scaling"] = mean.empty() ? Json() : Json{{"mean", mean}, {"std", deviation}};
    json["inputs"][i]["is_bgr"] = info.inputs[i].is_bgr;
  }
  if (!with_tensors) return json;
  Json& tensors = json["tensors"] = json_of_all(info.tensors);
  for (std::size_t i = 0; i < info.tensors.size(); ++i) {
    tensors[i]["node"] = text_or_null(info.tensors[i].node);
    if (!info.tensors[i].has_rank && !info.tensors[i].node.empty()) tensors[i]["dtype"] = Json();
  }
  return json;
}

}  // namespace

void inspect(const ModelOptions& model_options, const InspectOptions& options) {
  const Inspection result = take_inspection(model_options);
  if (options.json) {
    fmt::print("{}", dump(json_of_inspection(model_options, result, options.tensors)));
  } else {
    print_inspection(model_options, result, options.tensors);
  }
}

}  // namespace fuselet::cli
