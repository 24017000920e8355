#include "media/image_input.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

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

Frame frame_of(const Image& image) {
  return {PixelFormat::rgba, image.height, image.width, {{{image.pixels.data()}}}};
}

PictureInput::PictureInput(TensorInfo input, const PixelOptions& options, std::int64_t height,
                           std::int64_t width)
    : matrix_(options.is_bt709 ? ColorMatrix::bt709 : ColorMatrix::bt601) {
  if (input.scaling.mean.empty()) input.scaling = options.scaling;
  input.shape = open_shape(input);
  input.dynamic_axes.clear();
  if (input.shape.size() == 4 && input.shape[3] != 3 && !options.scaling.mean.empty()) {
    // Hugging Face's exports have their channels first, and often leave even those open.
    if (input.shape[1] < 0) input.shape[1] = options.scaling.mean.size() == 1 ? 1 : 3;
    for (std::size_t i = 0; i < options.size.size(); ++i) {
      if (input.shape[2 + i] < 0) input.shape[2 + i] = options.size[i];
    }
  }
  const Layout layout = find_layout(input);
  Shape shape = input.shape;
  std::int64_t& rows = shape[layout.height_axis];
  std::int64_t& columns = shape[layout.height_axis + 1];
  const bool follows_picture = rows < 0 || columns < 0;
  if (rows < 0) rows = height;
  if (columns < 0) columns = width;
  std::ranges::replace(shape, -1, 1);
  check_image_size(rows, columns);

  const InputScaling& flags = options.flags;
  const bool raw = takes_pixels(input, flags);
  const InputScaling used = raw ? InputScaling{{input.dtype == DataType::int8 ? 128.0F : 0.0F}, {1}}
                                : choose_scaling(input, options);
  const InputScaling scaling{
      per_channel(used.mean, layout.channels, flags.mean.empty() ? "the model's mean" : "--mean"),
      per_channel(used.deviation, layout.channels,
                  flags.deviation.empty() ? "the model's deviation" : "--std")};
  if (std::ranges::count(scaling.deviation, 0) != 0) throw Error("--std must not be 0");

  target_ = {.shape = shape,
             .dtype = input.dtype,
             .quantization = raw ? Quantization{} : input.quantization};
  options_ = {options.fit.value_or(Fit::stretch),
              scaling,
              true,
              {options.fill, options.fill, options.fill},
              options.bgr || input.is_bgr,
              layout.planar};
  Frame frame{.height = height, .width = width};
  if (options_.fit == Fit::crop) {
    const float margin = (1 - options.kept_share) / 2;
    frame.region = region_ = {margin * width, margin * height, options.kept_share * width,
                              options.kept_share * height};
  }
  placement_ = {height,
                width,
                rows,
                columns,
                frame_transform(frame, rows, columns, options_.fit),
                layout.planar,
                options_.bgr,
                scaling,
                follows_picture ? shape : Shape{},
                layout.height_axis};
  if (layout.channels < 4) function_.emplace(target_, options_, functions::Options{.threads = 1});
}

Tensor PictureInput::with_opacity(const Frame& frame) {
  const std::int64_t area = placement_.input_height * placement_.input_width;
  std::vector<float> planes(4 * area);
  const auto sample = [&](const Frame& source, std::int64_t channels, float* to) {
    FrameOptions plain = options_;
    plain.scaling = {{0}, {1}};
    plain.channels_first = true;
    functions::FromFrame({.shape = {channels, placement_.input_height, placement_.input_width}},
                         plain, {.threads = 1})
        .run(source, to);
  };
  sample(frame, 3, planes.data());
  std::vector<std::uint8_t> opacity(frame.height * frame.width, 255);
  for (std::size_t i = 0; i < opacity.size() && frame.format == PixelFormat::rgba; ++i)
    opacity[i] = static_cast<const std::uint8_t*>(frame.planes[0].data)[4 * i + 3];
  sample({PixelFormat::grey, frame.height, frame.width, {{{opacity.data()}}}, frame.region}, 1,
         &planes[3 * area]);
  std::vector<float> values(planes.size());
  const auto& [mean, deviation] = placement_.scaling;
  for (std::int64_t i = 0; i < 4 * area; ++i) {
    const std::int64_t channel = i / area;
    values[placement_.is_planar ? i : i % area * 4 + channel] =
        (planes[i] - mean[channel]) / deviation[channel];
  }
  return from_real_values(values, target_.dtype, target_.shape, target_.quantization);
}

Tensor PictureInput::convert(Frame frame) {
  frame.region = region_;
  frame.matrix = matrix_;
  if (!function_) return with_opacity(frame);
  Tensor tensor{target_.dtype, target_.shape,
                std::vector<std::byte>(byte_size(target_.dtype, target_.shape))};
  function_->run(frame, tensor.bytes.data());
  return tensor;
}

}  // namespace fuselet::cli
