#include "import/onnx/metadata.h"

#include <algorithm>
#include <iomanip>
#include <locale>
#include <set>
#include <sstream>

#include "import/common/scaling.h"

namespace fuselet::onnx {
namespace {

std::string folded_case(std::string_view words) {
  std::string folded(words);
  for (char& letter : folded) letter = std::tolower(letter, std::locale::classic());
  return folded;
}

/// The value of a key, both in lower case, since ONNX ignores the case of either. Empty if absent.
std::string stated_value(const ModelMessage& model, std::string_view key) {
  for (const auto& [name, value] : model.metadata) {
    if (name.size() == key.size() && folded_case(name) == key) return folded_case(value);
  }
  return {};
}

/// Reads "1, 2.5" or "[1, 2.5]". Empty if the list holds anything but numbers.
std::vector<float> parse_numbers(std::string list) {
  std::ranges::replace_if(list, [](char c) { return c == ',' || c == '[' || c == ']'; }, ' ');
  std::istringstream stream(list);
  stream.imbue(std::locale::classic());
  std::vector<float> values;
  while (!(stream >> std::ws).eof()) {
    if (!(stream >> values.emplace_back())) return {};
  }
  return values;
}

InputScaling stated_scaling(const ModelMessage& model) {
  const std::string mean = stated_value(model, "fuselet.mean");
  const std::string deviation = stated_value(model, "fuselet.std");
  if (!mean.empty() || !deviation.empty())
    return usable_scaling(parse_numbers(mean), parse_numbers(deviation));
  // No mean and deviation turn the pixels of a file into linear light.
  if (stated_value(model, "image.colorspacegamma") == "linear") return {};
  const std::string range = stated_value(model, "image.nominalpixelrange");
  if (range == "nominalrange_0_255") return {{0}, {1}};
  if (range == "normalized_0_1") return {{0}, {255}};
  if (range == "normalized_1_1") return {{127.5F}, {127.5F}};
  constexpr float narrowing = 255.0F / (235 - 16);
  if (range == "nominalrange_16_235") return {{-16 * narrowing}, {narrowing}};
  return {};
}

/// The inputs that are denoted as images. Few exporters denote any, so it is otherwise the only
/// input, or the only one with enough axes for a picture.
std::vector<TensorInfo*> picture_inputs(const ModelMessage& model,
                                        std::vector<TensorInfo>& inputs) {
  std::set<std::string_view> denoted;
  for (const ValueMessage& input : model.graph.inputs) {
    if (folded_case(input.denotation) == "image") denoted.insert(input.name);
  }
  std::vector<TensorInfo*> pictures;
  for (TensorInfo& input : inputs) {
    const bool may_be_picture = inputs.size() == 1 || input.shape.size() >= 3;
    if (denoted.empty() ? may_be_picture : denoted.contains(input.name)) pictures.push_back(&input);
  }
  if (denoted.empty() && pictures.size() > 1) pictures.clear();
  return pictures;
}

/// Reads Python's "{0: 'person', 1: "men's hat"}". Empty unless the numbers count up from 0.
std::vector<std::string> parse_names(const std::string& dictionary) {
  std::istringstream stream(dictionary);
  std::vector<std::string> names;
  for (char mark = 0; stream >> mark && mark != '}';) {
    size_t number = 0;
    if (!(stream >> number >> mark >> std::ws) || number != names.size()) return {};
    const auto quote = static_cast<char>(stream.peek());
    if (!(stream >> std::quoted(names.emplace_back(), quote))) return {};
  }
  return names;
}

}  // namespace

void describe_pictures(const ModelMessage& model, std::vector<TensorInfo>& inputs) {
  const InputScaling scaling = stated_scaling(model);
  const std::string format = stated_value(model, "image.bitmappixelformat");
  for (TensorInfo* input : picture_inputs(model, inputs)) {
    input->scaling = scaling;
    input->is_bgr = format == "bgr8" || format == "bgra8";
  }
}

void describe_ultralytics(const ModelMessage& model, std::vector<TensorInfo>& inputs,
                          std::vector<TensorInfo>& outputs) {
  const auto names = model.metadata.find("names");
  if (stated_value(model, "author") != "ultralytics" || names == model.metadata.end() ||
      inputs.empty() || outputs.empty())
    return;
  inputs[0].meaning = "picture";
  if (inputs[0].scaling.mean.empty()) inputs[0].scaling = {{0}, {255}};
  TensorInfo& output = outputs[0];
  output.labels = parse_names(names->second);
  const std::string task = stated_value(model, "task");
  if (task == "classify") output.meaning = "class_scores";
  // RT-DETR comes from the same exporter, in a layout of its own.
  if ((task != "detect" && task != "segment" && task != "pose") || output.shape.size() != 3 ||
      (stated_value(model, "head") + stated_value(model, "description")).find("detr") !=
          std::string::npos)
    return;
  const bool is_suppressed = stated_value(model, "end2end") == "true" ||
                             stated_value(model, "args").find("'nms': true") != std::string::npos ||
                             (task == "detect" && output.shape[2] == 6);
  output.meaning = is_suppressed ? "yolo_nms" : "yolo";
}

}  // namespace fuselet::onnx
