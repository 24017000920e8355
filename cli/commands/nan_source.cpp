#include "commands/nan_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "terminal.h"

namespace fuselet::cli {

bool has_nan(const TensorView& tensor) {
  const auto is_nan = [](auto value) { return std::isnan(value); };
  if (tensor.dtype == DataType::float32)
    return std::ranges::any_of(
        std::span(static_cast<const float*>(tensor.data), element_count(tensor.shape)), is_nan);
  return !is_integer(tensor.dtype) && std::ranges::any_of(real_values(tensor, {}), is_nan);
}

void note_nan_source(const ModelOptions& options, const Model& model,
                     std::span<const TensorView> inputs) try {
  if (const auto input = std::ranges::find_if(inputs, has_nan); input != inputs.end())
    return note(fmt::format("an output has NaN, and so has the input \"{}\"", input->name));
  if (!options.signature.empty())
    return note("an output has NaN; without --signature, the node that makes it is named");
  std::vector<TensorInfo> tensors = model.info().tensors;
  std::erase_if(tensors, [](const TensorInfo& tensor) { return tensor.node.empty(); });
  LoadOptions exposing = options.load;
  exposing.strict = false;
  for (const TensorInfo& tensor : tensors) exposing.extra_outputs.push_back(tensor.name);
  Session session = options.session_of(load(options.path, exposing));
  const std::span outputs = session.run(inputs);
  std::map<std::string_view, const TensorView*> by_name;
  for (const TensorView& output : outputs) by_name[output.name] = &output;
  for (const TensorInfo& tensor : tensors) {
    if (by_name.contains(tensor.name) && has_nan(*by_name[tensor.name]))
      return note(fmt::format("an output has NaN; the first node that makes one is {}, in \"{}\"",
                              tensor.node, tensor.name));
  }
  note("an output has NaN, which a run from the model's initial state does not repeat");
} catch (const Error& error) {
  note(fmt::format("an output has NaN, and the run that looks for its source failed: {}",
                   error.what()));
}

}  // namespace fuselet::cli
