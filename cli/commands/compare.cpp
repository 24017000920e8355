// `fuselet compare`: where two backends or settings first disagree.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "commands/commands.h"
#include "commands/open_extents.h"
#include "report/json.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

struct Difference {
  std::string name{};
  std::string node{};
  double error = 0;
  /// True for an output of the fully fused model, and false for an inner tensor.
  bool fused = false;
};

bool parse_number(const std::string& text, int& number) {
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end;
}

/// Parses the list that `--against` takes, such as "opencl,device=1,fast-math".
LoadOptions parse_side(const std::string& list) {
  LoadOptions options;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    const std::string value = item.substr(item.find('=') + 1);
    if (item == "fast-math") {
      options.fast_math = true;
    } else if (item.starts_with("device=")) {
      options.backend = "opencl";
      options.device = value;
    } else if (item.find('=') == std::string::npos) {
      options.backend = item;
    } else if (!item.starts_with("threads=") || !parse_number(value, options.threads)) {
      throw Error(fmt::format(
          "--against takes a backend, fast-math, device=D and threads=N, not \"{}\"", item));
    }
  }
  return options;
}

/// The L2 norm of the difference over that of `expected`, with int8 shifted to unsigned.
double relative_error(TensorView actual, TensorView expected) {
  if (actual.dtype != expected.dtype || actual.shape != expected.shape) return INFINITY;
  if (expected.dtype == DataType::complex64 || expected.dtype == DataType::complex128) {
    actual.dtype = expected.dtype =
        expected.dtype == DataType::complex64 ? DataType::float32 : DataType::float64;
    actual.shape = expected.shape = {2 * element_count(expected.shape)};
  }
  const Quantization shift{{1}, {expected.dtype == DataType::int8 ? -128 : 0}};
  const std::vector<double> ours = real_values(actual, shift);
  const std::vector<double> theirs = real_values(expected, shift);
  double distance = 0;
  double size = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (std::isfinite(ours[i]) && std::isfinite(theirs[i])) {
      distance += (ours[i] - theirs[i]) * (ours[i] - theirs[i]);
      size += theirs[i] * theirs[i];
    } else if (ours[i] != theirs[i] && !(std::isnan(ours[i]) && std::isnan(theirs[i]))) {
      return INFINITY;
    }
  }
  return distance == 0 ? 0 : std::sqrt(distance / size);
}

struct Comparison {
  std::vector<Difference> tensors{};
  bool has_halves = false;
  /// The plan of the latest run with the usual flags, as opposed to those of `--against`.
  Plan plan{};

  /// Runs both sides, and appends the errors of the `inner` tensors. If there are none, it appends
  /// those of the outputs.
  void add(const ModelOptions& options, LoadOptions other, const std::vector<TensorInfo>& inner) {
    LoadOptions own = options.load;
    for (const TensorInfo& tensor : inner) own.extra_outputs.push_back(tensor.name);
    other.limits = own.limits;
    other.extra_outputs = own.extra_outputs;
    const Model model = load(options.path, own);
    const std::string& signature = options.signature;
    const auto inputs = read_inputs(model.inputs(signature), options.inputs, Missing::generate);
    Session first = options.session_of(model);
    Session second = options.session_of(load(options.path, other));
    std::span<const TensorView> ours;
    run_or_ask_for_shapes(unshaped_inputs(model.inputs(signature), options.inputs), first,
                          [&] { return ours = first.run(views_of(inputs), {}, signature); });
    const auto theirs = second.run(views_of(inputs), {}, signature);
    plan = latest_plan(first);
    std::map<std::string_view, double> errors;
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const double error = errors[ours[i].name] = relative_error(ours[i], theirs[i]);
      has_halves |= ours[i].dtype == DataType::float16;
      if (inner.empty()) tensors.push_back({ours[i].name, {}, error, true});
    }
    for (const TensorInfo& tensor : inner)
      tensors.push_back({tensor.name, tensor.node, errors[tensor.name]});
  }
};

Json json_of_difference(const Difference& tensor) {
  return {{"name", tensor.name},
          {"node", text_or_null(tensor.node)},
          {"error", tensor.error},
          {"fused", tensor.fused}};
}

std::string origin_of(const Difference& tensor) {
  return printable(tensor.fused ? fmt::format("output \"{}\" of the fused model", tensor.name)
                                : fmt::format("\"{}\", from {}", tensor.name, tensor.node));
}

}  // namespace

bool compare(const ModelOptions& model_options, const CompareOptions& options) {
  const LoadOptions other = parse_side(options.against);
  const ModelInfo info = fuselet::inspect(model_options.path, model_options.load.limits);
  std::vector<TensorInfo> inner = info.tensors;
  std::erase_if(inner, [](const TensorInfo& tensor) { return tensor.node.empty(); });
  Comparison result;
  if (model_options.signature.empty() && !inner.empty()) result.add(model_options, other, inner);
  result.add(model_options, other, {});

  const double bound =
      options.bound.value_or(info.is_quantized ? 0.05 : (result.has_halves ? 1e-2 : 1e-4));
  const std::vector<Difference>& tensors = result.tensors;
  const auto differs = [&](const Difference& tensor) { return !(tensor.error <= bound); };
  const auto first = std::ranges::find_if(tensors, differs);
  const auto count = std::ranges::count_if(tensors, differs);
  if (!model_options.print_plan) note_fallbacks(result.plan.steps);
  if (options.json) {
    Json json = {{"bound", bound},
                 {"compared", tensors.size()},
                 {"differing", count},
                 {"first", count == 0 ? Json() : json_of_difference(*first)}};
    for (const Difference& tensor : options.all ? tensors : std::vector<Difference>())
      json["tensors"].push_back(json_of_difference(tensor));
    if (model_options.print_plan) json.update(json_of(result.plan, model_options.print_source));
    fmt::print("{}", dump(json));
    return count == 0;
  }
  if (model_options.print_plan) print_plan(result.plan, model_options.print_source);
  for (const Difference& tensor : options.all ? tensors : std::vector<Difference>())
    fmt::print("{:9.2e} {} {}\n", tensor.error, differs(tensor) ? '!' : ' ', origin_of(tensor));
  if (count > 0) {
    fmt::print("{} of {} tensors differ by more than {:g}. The first is {}: its error is {:.3g}\n",
               count, tensors.size(), bound, origin_of(*first), first->error);
  } else if (!tensors.empty()) {
    const Difference worst = std::ranges::max(tensors, {}, &Difference::error);
    fmt::print("All {} tensors agree within {:g}. The largest error is {:.3g}, in {}\n",
               tensors.size(), bound, worst.error, origin_of(worst));
  }
  return count == 0;
}

}  // namespace fuselet::cli
