#include "commands/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>
#include <random>

#include "files.h"
#include "media/arrays.h"

namespace fuselet::cli {
namespace {

std::string list_of(const std::vector<TensorInfo>& inputs) {
  std::string list;
  for (const TensorInfo& input : inputs) {
    list += fmt::format("{}\"{}\" ({})", list.empty() ? "" : ", ", input.name, describe(input));
  }
  return list.empty() ? "no inputs" : list;
}

/// The input that `argument` names. Names and paths may hold "=" too, so the longest name wins.
const TensorInfo* named_input(const std::vector<TensorInfo>& inputs, const std::string& argument) {
  const TensorInfo* best = nullptr;
  for (const TensorInfo& input : inputs) {
    const bool longer = best == nullptr || input.name.size() > best->name.size();
    if (longer && argument.starts_with(input.name + '=')) best = &input;
  }
  const std::size_t equals = argument.find('=');
  if (std::error_code unknown;
      !best && equals != std::string::npos && !std::filesystem::exists(argument, unknown)) {
    throw Error(fmt::format("the model has no input \"{}\"; it takes {}",
                            argument.substr(0, equals), list_of(inputs)));
  }
  return best;
}

/// Returns the path of each input's file, or nothing for an input that has none.
std::vector<std::optional<std::string>> assign_files(const std::vector<TensorInfo>& inputs,
                                                     const std::vector<std::string>& arguments,
                                                     Missing missing) {
  std::vector<std::optional<std::string>> paths(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const TensorInfo* input = named_input(inputs, argument)) {
      auto& path = paths[input - inputs.data()];
      if (path) throw Error(fmt::format("input \"{}\" is given twice", input->name));
      path = argument.substr(input->name.size() + 1);
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& argument : unnamed) {
    const auto free = std::find(paths.begin(), paths.end(), std::nullopt);
    if (free == paths.end()) {
      throw Error(fmt::format("too many input files: the model takes {}", list_of(inputs)));
    }
    *free = argument;
  }
  // One archive may hold the arrays of several inputs, under their names.
  if (std::error_code unknown; unnamed.size() == 1 &&
                               std::ranges::count(paths, std::optional<std::string>()) > 0 &&
                               std::filesystem::is_regular_file(unnamed[0], unknown) &&
                               !std::filesystem::is_empty(unnamed[0], unknown)) {
    const std::vector<std::string> names = array_names(read_file(unnamed[0]));
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!paths[i] && std::ranges::count(names, inputs[i].name) > 0) paths[i] = unnamed[0];
    }
  }
  const auto lacking = std::find(paths.begin(), paths.end(), std::nullopt);
  if (missing == Missing::refuse && lacking != paths.end()) {
    throw Error(fmt::format("input \"{}\" is missing: give it with -i. The model takes {}",
                            inputs[lacking - paths.begin()].name, list_of(inputs)));
  }
  return paths;
}

/// `is_fixed` says whether `--shape` names the input.
InputFile open_input(const std::string& path, const TensorInfo& input, const InputOptions& options,
                     bool is_fixed) {
  InputFile file(path, input, options.pixels, options.sound);
  if (const Tensor& read = file.tensor; is_fixed && read.shape != input.shape) {
    throw Error(fmt::format("the file for input \"{}\" is {}, but --shape says {}", input.name,
                            describe(read.dtype, read.shape), describe(read.dtype, input.shape)));
  }
  return file;
}

/// Generates seeded values in [0, 1). Integers that are not quantised round to 0 or 1, which suits
/// indices and masks.
Tensor generate_input(const TensorInfo& input) {
  Shape shape = input.shape;
  std::ranges::replace(shape, -1, 1);
  std::vector<float> values(element_count(shape));
  std::minstd_rand random(1);
  std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>()(random); });
  if (input.quantization.scales.empty()) return from_real_values(values, input.dtype, shape, {});
  // A quantised input gets 256 levels, whatever they stand for.
  const Quantization levels{{1 / 256.0F}, {input.dtype == DataType::uint8 ? 0 : -128}};
  return from_real_values(values, input.dtype, shape, levels);
}

/// Parses extents such as "1x3x320x320". An empty text is the shape of a scalar.
Shape parse_shape(const std::string& extents) {
  if (extents.find("..") != std::string::npos)
    throw Error(fmt::format("only bench takes a range in --shape, as in \"{}\"", extents));
  Shape shape;
  for (std::size_t start = 0, end = 0; end < extents.size(); start = end + 1) {
    end = std::min(extents.find('x', start), extents.size());
    const auto extent = parse_extent(extents.substr(start, end - start));
    if (!extent) {
      throw Error(fmt::format("--shape takes extents such as 1x3x320x320, not \"{}\"", extents));
    }
    shape.push_back(*extent);
  }
  return shape;
}

/// Leaves nothing open in the inputs that `arguments` name, and returns which those are.
std::vector<bool> fix_shapes(std::vector<TensorInfo>& inputs,
                             const std::vector<std::string>& arguments) {
  std::vector<bool> fixed(inputs.size());
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.rfind('=');
    const auto input =
        equals == std::string::npos && inputs.size() == 1
            ? inputs.begin()
            : std::ranges::find(inputs, argument.substr(0, equals), &TensorInfo::name);
    if (input == inputs.end() || (equals == std::string::npos && inputs.size() > 1)) {
      throw Error(
          fmt::format("--shape {} names no input; the model takes {}", argument, list_of(inputs)));
    }
    input->shape = parse_shape(argument.substr(equals + 1));
    input->dynamic_axes.clear();
    input->has_rank = true;
    fixed[input - inputs.begin()] = true;
  }
  return fixed;
}

}  // namespace

std::vector<InputFile> open_inputs(std::vector<TensorInfo> inputs, const InputOptions& options) {
  const std::vector<bool> fixed = fix_shapes(inputs, options.shapes);
  std::vector<InputFile> files;
  for (const auto& path : assign_files(inputs, options.files, Missing::refuse))
    files.push_back(
        open_input(path.value_or(""), inputs[files.size()], options, fixed[files.size()]));
  return files;
}

std::vector<Tensor> read_inputs(std::vector<TensorInfo> inputs, const InputOptions& options,
                                Missing missing) {
  const std::vector<bool> fixed = fix_shapes(inputs, options.shapes);
  const auto paths = assign_files(inputs, options.files, missing);
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    tensors.push_back(paths[i] ? open_input(*paths[i], inputs[i], options, fixed[i]).tensor
                               : generate_input(inputs[i]));
    tensors.back().name = inputs[i].name;
  }
  return tensors;
}

std::map<std::string, Shape> input_shapes(std::vector<TensorInfo> inputs,
                                          const InputOptions& options) {
  const std::vector<bool> fixed = fix_shapes(inputs, options.shapes);
  const auto paths = assign_files(inputs, options.files, Missing::generate);
  std::map<std::string, Shape> shapes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (fixed[i] || paths[i])
      shapes[inputs[i].name] = fixed[i]
                                   ? inputs[i].shape
                                   : open_input(*paths[i], inputs[i], options, false).tensor.shape;
  }
  return shapes;
}

std::vector<TensorInfo> unshaped_inputs(std::vector<TensorInfo> inputs,
                                        const InputOptions& options) {
  fix_shapes(inputs, options.shapes);
  const auto paths = assign_files(inputs, options.files, Missing::generate);
  std::vector<TensorInfo> unshaped;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const bool is_open = !inputs[i].has_rank || std::ranges::count(open_shape(inputs[i]), -1) > 0;
    if (is_open && !paths[i]) unshaped.push_back(inputs[i]);
  }
  return unshaped;
}

std::optional<std::int64_t> parse_extent(const std::string& text) {
  std::int64_t extent = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, extent);
  if (error != std::errc() || stop != end || extent < 0) return {};
  return extent;
}

std::pair<std::string, std::string> split_argument(const std::vector<TensorInfo>& inputs,
                                                   const std::string& argument) {
  const TensorInfo* input = named_input(inputs, argument);
  const std::size_t length = input == nullptr ? 0 : input->name.size() + 1;
  return {argument.substr(0, length), argument.substr(length)};
}

std::vector<TensorInfo> inputs_to_feed(const Model& model, std::string_view signature,
                                       const InputOptions& options) {
  std::vector<TensorInfo> inputs = model.inputs(signature);
  for (const TensorInfo& input : model.optional_inputs()) {
    const auto names_it = [&](const std::string& argument) {
      return argument.starts_with(input.name + '=');
    };
    if (std::ranges::any_of(options.files, names_it)) inputs.push_back(input);
  }
  return inputs;
}

void check_arguments(const std::vector<TensorInfo>& inputs, const InputOptions& options) {
  assign_files(inputs, options.files, Missing::refuse);
}

TensorView view_of(const Tensor& tensor, const std::string& name) {
  return {.name = name, .dtype = tensor.dtype, .shape = tensor.shape, .data = tensor.bytes.data()};
}

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors) {
  std::vector<TensorView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back(view_of(tensor, tensor.name));
  return views;
}

}  // namespace fuselet::cli
