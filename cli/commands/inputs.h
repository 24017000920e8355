// Matches the files on the command line to a model's inputs.
#pragma once

#include <fuselet/fuselet.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "media/input_file.h"
#include "tensor.h"

namespace fuselet::cli {

struct InputOptions {
  /// The `-i` arguments, each FILE or NAME=FILE. Those without a name take the remaining inputs in
  /// order.
  std::vector<std::string> files{};
  /// The `--shape` arguments, each NAME=1x3x320x320, or only the extents for a model with one
  /// input.
  std::vector<std::string> shapes{};
  PixelOptions pixels{};
  SoundOptions sound{};
};

/// What to do about an input that has no file.
enum class Missing : bool { refuse, generate };

/// Opens the file of each of the inputs, in their order.
std::vector<InputFile> open_inputs(std::vector<TensorInfo> inputs, const InputOptions& options);

/// Reads or generates a tensor for each of the inputs, in their order. A stream gives its first.
std::vector<Tensor> read_inputs(std::vector<TensorInfo> inputs, const InputOptions& options,
                                Missing missing);

/// Returns the shape of each input that has a `--shape` or a file, by the input's name.
std::map<std::string, Shape> input_shapes(std::vector<TensorInfo> inputs,
                                          const InputOptions& options);

/// Returns the inputs that have open extents, and neither a `--shape` nor a file to settle them.
std::vector<TensorInfo> unshaped_inputs(std::vector<TensorInfo> inputs,
                                        const InputOptions& options);

/// Parses a whole number that is not negative.
std::optional<std::int64_t> parse_extent(const std::string& text);

/// Splits FILE or NAME=FILE into "" or "NAME=", and the path.
std::pair<std::string, std::string> split_argument(const std::vector<TensorInfo>& inputs,
                                                   const std::string& argument);

/// The model's inputs, and those of its optional ones that the arguments name.
std::vector<TensorInfo> inputs_to_feed(const Model& model, std::string_view signature,
                                       const InputOptions& options);

/// Throws unless the arguments give each input one file. It opens none.
void check_arguments(const std::vector<TensorInfo>& inputs, const InputOptions& options);

TensorView view_of(const Tensor& tensor, const std::string& name);
std::vector<TensorView> views_of(const std::vector<Tensor>& tensors);

}  // namespace fuselet::cli
