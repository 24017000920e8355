// What a run's outputs say about a picture, where their meaning is known.
#pragma once

#include <fuselet/fuselet.h>

#include <optional>
#include <span>

#include "media/image_input.h"
#include "media/labels.h"

namespace fuselet::cli {

/// An output with what is known about it.
struct Output {
  const TensorView& tensor;
  const TensorInfo& info;

  [[nodiscard]] std::vector<double> values() const {
    return real_values(tensor, info.quantization);
  }
  /// Throws the error for a shape that does not suit its meaning.
  [[noreturn]] void refuse(std::string_view expected) const;
};

struct Detection {
  std::size_t label = 0;
  double score = 0;
  /// Left, top, right and bottom, in the picture's pixels.
  std::array<double, 4> box{};
};

/// The class of each cell of a grid that covers the model's input.
struct Segments {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::vector<std::size_t> classes{};
  /// How many the model knows, or 0 if its output does not tell.
  std::size_t class_count = 0;
};

/// At most one of the three is there.
struct Answer {
  std::optional<std::vector<Detection>> detections{};
  std::optional<Segments> segments{};
  std::optional<Image> picture{};
};

/// Gives the outputs the meanings of `--layout`. Throws `Error` if they are too few.
void apply_layout(std::vector<TensorInfo>& outputs, const std::string& layout);
/// Whether outputs of these meanings give an answer.
bool has_answer(const std::vector<TensorInfo>& outputs);

struct BoxOptions {
  std::optional<double> threshold{};
  /// YOLO's TFLite exports count in shares of the input's size, and the others in pixels.
  bool counts_shares = false;
};

Answer read_answer(std::span<const Output> outputs, const Placement& placement,
                   const BoxOptions& options);

/// Best first. Empty if no output has a detector's meaning.
std::optional<std::vector<Detection>> read_detections(std::span<const Output> outputs,
                                                      const Placement& placement,
                                                      const BoxOptions& options);

/// The share of the picture that each class covers, largest first.
std::vector<std::pair<std::size_t, double>> shares_of(const Segments& segments,
                                                      const Placement& placement);

/// Null if there is none.
const Output* find_meaning(std::span<const Output> outputs, std::string_view meaning);

/// A class's name, or "class 7".
std::string name_among(const Labels& labels, std::size_t number);

}  // namespace fuselet::cli
