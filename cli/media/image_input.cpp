#include "media/image_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "media/image.h"

namespace fuselet::cli {
namespace {

/// Where a picture's axes lie in an input's shape. The width follows the height.
struct Layout {
  std::size_t height_axis = 0;
  int channels = 1;
  bool planar = false;
};

Layout find_layout(const TensorInfo& input) {
  const Shape shape = open_shape(input);
  const std::size_t rank = shape.size();
  // Leading axes hold one picture, and a picture is more than a line of pixels.
  const auto fits = [&](std::size_t leading, std::size_t height_axis, std::int64_t channels) {
    return std::all_of(shape.begin(), shape.begin() + leading,
                       [](std::int64_t extent) { return extent == 1 || extent < 0; }) &&
           shape[height_axis] != 1 && shape[height_axis + 1] != 1 &&
           (channels == 1 || channels == 3 || channels == 4);
  };
  const bool last = rank >= 3 && fits(rank - 3, rank - 3, shape[rank - 1]);
  const bool first = rank >= 3 && fits(rank - 3, rank - 2, shape[rank - 3]);
  if (last && !first) return {rank - 3, static_cast<int>(shape[rank - 1]), false};
  if (first && !last) return {rank - 2, static_cast<int>(shape[rank - 3]), true};
  // Without an axis of channels, an open extent is more likely a batch than a height.
  if (!last && (rank == 2 || rank == 3) && fits(rank - 2, rank - 2, 1) && shape[rank - 2] > 0) {
    return {rank - 2, 1, true};
  }
  throw Error(fmt::format(
      "input \"{}\" is {}, which {}; give it an .npy file", input.name,
      describe(input.dtype, shape),
      last ? "could have its channels first or last" : "is not the shape of one image"));
}

/// Returns whether the input takes the pixels as they are, with no mean or deviation applied.
bool takes_pixels(const TensorInfo& input, const InputScaling& flags) {
  if (!is_integer(input.dtype) || !flags.mean.empty() || !flags.deviation.empty()) return false;
  const std::vector<float>& stated = input.scaling.deviation;
  // An 8-bit input's range was calibrated on pictures, so pixels span it whatever its scale is.
  if (!input.quantization.scales.empty()) return stated.empty() && size_of(input.dtype) == 1;
  // Plain integers have no fractions. A stated scaling that would merge neighbouring levels of
  // brightness describes the values after the model's own conversion to floats.
  return stated.empty() || stated.front() >= 2;
}

/// Takes the mean and the deviation each from its flag, or else from the model's file.
InputScaling choose_scaling(const TensorInfo& input, const PixelOptions& options) {
  InputScaling scaling = options.flags;
  if (scaling.mean.empty()) scaling.mean = input.scaling.mean;
  if (scaling.deviation.empty()) scaling.deviation = input.scaling.deviation;
  for (std::vector<float>* values : {&scaling.mean, &scaling.deviation}) {
    if (values->empty() && options.may_assume_scaling) values->push_back(127.5F);
  }
  if (!scaling.mean.empty() && !scaling.deviation.empty()) return scaling;
  throw UnknownScaling(fmt::format(
      "the model does not state how to scale a picture for input \"{}\", so give both --mean and "
      "--std. The usual settings are --mean 0 --std 255 (for 0 to 1), --mean 127.5 --std 127.5 "
      "(for -1 to 1), --mean 0 --std 1 (for 0 to 255), and --mean 123.675,116.28,103.53 --std "
      "58.395,57.12,57.375 (torchvision's, for ImageNet)",
      input.name));
}

/// Returns a value for each channel, by repeating a single one. Errors call the values `source`.
std::vector<float> per_channel(std::vector<float> values, int channels, std::string_view source) {
  if (values.size() == 1) values.resize(channels, float{values.front()});
  if (std::cmp_not_equal(values.size(), channels)) {
    throw Error(fmt::format("{} has {} values, but the input has {} channel{}", source,
                            values.size(), channels, channels == 1 ? "" : "s"));
  }
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
    throw Error(fmt::format("{} must be finite", source));
  }
  return values;
}

}  // namespace

Tensor image_tensor(std::string_view file, const TensorInfo& input, const PixelOptions& options) {
  const Layout layout = find_layout(input);
  Image image = decode_image(file, layout.channels);

  Shape shape = open_shape(input);
  std::int64_t& height = shape[layout.height_axis];
  std::int64_t& width = shape[layout.height_axis + 1];
  if (height < 0) height = image.height;
  if (width < 0) width = image.width;
  std::ranges::replace(shape, -1, 1);
  check_image_size(height, width);
  image = resize(std::move(image), static_cast<int>(height), static_cast<int>(width));

  if (input.is_bgr && layout.channels >= 3) {
    for (std::size_t i = 0; i < image.pixels.size(); i += layout.channels)
      std::swap(image.pixels[i], image.pixels[i + 2]);
  }

  const InputScaling& flags = options.flags;
  const bool raw = takes_pixels(input, flags);
  const InputScaling used = raw ? InputScaling{{input.dtype == DataType::int8 ? 128.0F : 0.0F}, {1}}
                                : choose_scaling(input, options);
  const auto mean =
      per_channel(used.mean, layout.channels, flags.mean.empty() ? "the model's mean" : "--mean");
  const auto deviation = per_channel(used.deviation, layout.channels,
                                     flags.deviation.empty() ? "the model's deviation" : "--std");
  if (std::ranges::count(deviation, 0) != 0) throw Error("--std must not be 0");

  std::vector<float> values(image.pixels.size());
  const std::size_t area = values.size() / layout.channels;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t channel = i % layout.channels;
    values[layout.planar ? channel * area + i / layout.channels : i] =
        (image.pixels[i] - mean[channel]) / deviation[channel];
  }
  return from_real_values(values, input.dtype, shape, raw ? Quantization{} : input.quantization);
}

}  // namespace fuselet::cli
