#include "answers/answer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace fuselet::cli {
namespace {

/// An output with a value for each cell and channel.
struct Grid {
  /// `likely_channels` tells on which side they lie. If it cannot, they lie as the input's do.
  Grid(const Output& output, std::int64_t likely_channels, bool is_input_planar)
      : values(output.values()) {
    Shape shape = output.tensor.shape;
    if (shape.size() > 2 && shape[0] == 1) shape.erase(shape.begin());
    if (shape.size() == 2) shape.push_back(1);
    if (shape.size() != 3 || values.empty())
      output.refuse("[1, height, width, channels] or [1, channels, height, width]");
    const auto suits = [&](std::int64_t extent) {
      return extent == 1 || extent == likely_channels;
    };
    is_planar = suits(shape[0]) == suits(shape[2]) ? is_input_planar : suits(shape[0]);
    channels = shape[is_planar ? 0 : 2];
    height = shape[is_planar ? 1 : 0];
    width = shape[is_planar ? 2 : 1];
  }

  [[nodiscard]] double at(std::int64_t cell, std::int64_t channel) const {
    return values[is_planar ? channel * height * width + cell : cell * channels + channel];
  }
  [[nodiscard]] bool holds_shares() const {
    return std::ranges::all_of(values, [](double value) { return value >= 0 && value <= 1; });
  }

  std::vector<double> values;
  bool is_planar = false;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
};

Segments read_segments(const Output& output, const Placement& placement) {
  const Grid grid(output, std::ssize(output.info.labels), placement.is_planar);
  const bool holds_classes = grid.channels == 1 && is_integer(output.tensor.dtype) &&
                             output.info.quantization.scales.empty();
  // One channel is the probability of class 1, or else its logit.
  const double middle = grid.holds_shares() ? 0.5 : 0;
  Segments segments{grid.height, grid.width, std::vector<std::size_t>(grid.height * grid.width),
                    holds_classes ? 0 : static_cast<std::size_t>(grid.channels)};
  for (std::int64_t cell = 0; std::size_t& best : segments.classes) {
    if (grid.channels == 1)
      best = holds_classes ? static_cast<std::size_t>(std::clamp(grid.at(cell, 0), 0.0, 1e9))
                           : (grid.at(cell, 0) > middle ? 1 : 0);
    for (std::int64_t channel = 1; channel < grid.channels; ++channel) {
      if (grid.at(cell, channel) > grid.at(cell, static_cast<std::int64_t>(best))) best = channel;
    }
    ++cell;
  }
  return segments;
}

Image read_picture(const Output& output, const Placement& placement) {
  const Grid grid(output, 3, placement.is_planar);
  if (grid.channels != 1 && grid.channels != 3) output.refuse("a picture of 1 or 3 channels");
  InputScaling scaling{{0}, {1}};
  if (is_integer(output.tensor.dtype) && output.info.quantization.scales.empty()) {
    scaling.mean = {output.tensor.dtype == DataType::int8 ? -128.0F : 0.0F};
  } else if (grid.channels == 3) {
    scaling = placement.scaling;
  } else {
    // A map of depths has no fixed range, so it is stretched from black to white.
    const auto [least, most] = grid.holds_shares() ? std::ranges::minmax_result<double>{0, 1}
                                                   : std::ranges::minmax(grid.values);
    scaling = {{static_cast<float>(-255 * least / (most - least))},
               {static_cast<float>(255 / (most - least))}};
  }
  Image image = blank_image(grid.height, grid.width, static_cast<int>(grid.channels));
  for (std::int64_t i = 0; i < std::ssize(image.pixels); ++i) {
    const std::int64_t channel =
        placement.is_bgr ? grid.channels - 1 - i % grid.channels : i % grid.channels;
    const std::size_t which = channel % scaling.mean.size();
    const double level =
        grid.at(i / grid.channels, channel) * scaling.deviation[which] + scaling.mean[which];
    image.pixels[i] =
        level > 0 ? static_cast<std::uint8_t>(std::lround(std::min(level, 255.0))) : 0;
  }
  return image;
}

}  // namespace

void Output::refuse(std::string_view expected) const {
  throw Error(fmt::format("output \"{}\" is {}, but as {} it must be {}", tensor.name,
                          describe(tensor.dtype, tensor.shape), info.meaning, expected));
}

const Output* find_meaning(std::span<const Output> outputs, std::string_view meaning) {
  const auto found = std::ranges::find_if(
      outputs, [&](const Output& output) { return output.info.meaning == meaning; });
  return found != outputs.end() ? &*found : nullptr;
}

std::string name_among(const Labels& labels, std::size_t number) {
  const auto found = labels.find(number);
  return found != labels.end() ? found->second : fmt::format("class {}", number);
}

void apply_layout(std::vector<TensorInfo>& outputs, const std::string& layout) {
  std::vector meanings{layout};
  if (layout == "ssd") meanings = {"boxes_yxyx", "box_classes", "box_scores", "box_count"};
  if (layout == "detr") meanings = {"detr_logits", "detr_boxes"};
  if (outputs.size() < meanings.size())
    throw Error(fmt::format("the layout {} has {} outputs, but the model has {}", layout,
                            meanings.size(), outputs.size()));
  meanings.resize(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].meaning = meanings[i];
}

bool has_answer(const std::vector<TensorInfo>& outputs) {
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(
        outputs, [&](const TensorInfo& output) { return output.meaning.starts_with(start); });
  };
  return (has("boxes_") && has("box_classes") && has("box_scores")) || has("yolo") || has("detr") ||
         has("pixel_scores") || has("picture");
}

Answer read_answer(std::span<const Output> outputs, const Placement& placement,
                   const BoxOptions& options) {
  if (auto detections = read_detections(outputs, placement, options))
    return {.detections = std::move(detections)};
  if (const Output* output = find_meaning(outputs, "pixel_scores"))
    return {.segments = read_segments(*output, placement)};
  if (const Output* output = find_meaning(outputs, "picture"))
    return {.picture = read_picture(*output, placement)};
  return {};
}

std::vector<std::pair<std::size_t, double>> shares_of(const Segments& segments,
                                                      const Placement& placement) {
  std::map<std::size_t, double> cells;
  double total = 0;
  for (std::int64_t row = 0; row < segments.height; ++row) {
    for (std::int64_t column = 0; column < segments.width; ++column) {
      const auto [x, y] =
          placement.to_picture((column + 0.5F) * placement.input_width / segments.width,
                               (row + 0.5F) * placement.input_height / segments.height);
      if (x < 0 || y < 0 || x > placement.picture_width || y > placement.picture_height) continue;
      ++cells[segments.classes[row * segments.width + column]];
      ++total;
    }
  }
  std::vector<std::pair<std::size_t, double>> shares(cells.begin(), cells.end());
  for (auto& [label, share] : shares) share /= total;
  std::ranges::stable_sort(shares, std::greater(), &std::pair<std::size_t, double>::second);
  return shares;
}

}  // namespace fuselet::cli
