// `fuselet inspect`: what a file holds, and how it would run.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "commands/commands.h"
#include "report/json.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

struct Inspection {
  ModelInfo info{};
  std::vector<PlanStep> plan{};
  /// The fault that keeps the model from running, if there is one.
  std::string error{};
};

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
  const auto shapes = input_shapes(info.inputs, options.inputs);
  try {
    result.plan = model->plan(shapes, options.signature);
  } catch (const Error& error) {
    result.error = error.what();
  }
  return result;
}

std::string declaration(const TensorInfo& tensor) {
  std::string text = tensor.has_rank ? describe(tensor.dtype, tensor.shape) : "not declared";
  const auto& [scales, zero_points, axis] = tensor.quantization;
  if (scales.size() == 1)
    text += fmt::format(", scale {}, zero point {}", scales[0], zero_points[0]);
  if (scales.size() > 1) text += fmt::format(", {} scales along axis {}", scales.size(), axis);
  for (const int open : tensor.dynamic_axes) {
    const bool named = !tensor.axis_names.empty() && !tensor.axis_names[open].empty();
    text += fmt::format(", axis {} {}", open, named ? "is " + tensor.axis_names[open] : "may vary");
  }
  if (const auto& [mean, deviation] = tensor.scaling; !mean.empty())
    text += fmt::format(", mean {}, std {}", fmt::join(mean, ","), fmt::join(deviation, ","));
  if (tensor.is_bgr) text += ", BGR";
  return text;
}

void print_field(std::string_view heading, std::string_view text) {
  fmt::print("{:13}{}\n", heading, printable(text));
}

void print_tensors(std::string_view heading, const std::vector<TensorInfo>& tensors) {
  for (const TensorInfo& tensor : tensors) {
    print_field(heading, fmt::format("{}: {}{}", tensor.name, declaration(tensor),
                                     tensor.node.empty() ? "" : ", from " + tensor.node));
  }
}

void print_inspection(const ModelOptions& model, const Inspection& result, bool with_tensors) {
  const ModelInfo& info = result.info;
  print_field("model", fmt::format("{} ({}, {})", model.path, info.format,
                                   info.is_quantized ? "quantised" : "not quantised"));
  print_tensors("input", info.inputs);
  print_tensors("output", info.outputs);
  if (with_tensors) print_tensors("tensor", info.tensors);
  for (const std::string& name : info.signatures) print_field("signature", name);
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
  print_field("arena", in_units(arena_bytes(result.plan)));
  print_field("MACs", fmt::format("{} ({:.2f} million)", multiply_adds(result.plan),
                                  multiply_adds(result.plan) * 1e-6));
  print_plan(result.plan, model.print_source);
}

Json json_of_all(const std::vector<TensorInfo>& tensors) {
  Json all = Json::array();
  for (const TensorInfo& tensor : tensors) all.push_back(json_of(tensor));
  return all;
}

Json json_of_inspection(const ModelOptions& model, const Inspection& result, bool with_tensors) {
  const ModelInfo& info = result.info;
  const bool runs = result.error.empty();
  Json json = {{"model", model.path},
               {"format", info.format},
               {"inputs", json_of_all(info.inputs)},
               {"outputs", json_of_all(info.outputs)},
               {"signatures", info.signatures},
               {"operators", info.operators},
               {"is_quantized", info.is_quantized},
               {"weight_bytes", info.weight_bytes},
               {"missing", info.missing},
               {"error", text_or_null(result.error)},
               {"arena_bytes", runs ? Json(arena_bytes(result.plan)) : Json()},
               {"multiply_adds", runs ? Json(multiply_adds(result.plan)) : Json()},
               {"plan", runs ? json_of(result.plan, model.print_source) : Json()}};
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
