// Turns a picture or a frame into the tensor that a model's input asks for.
#pragma once

#include <fuselet/functions.h>

#include <optional>

#include "media/image.h"
#include "tensor.h"

namespace fuselet::cli {

/// How pixels become an input's values.
struct PixelOptions {
  /// The values of `--mean` and `--std`. A list is empty if its flag was not given.
  InputScaling flags{};
  /// Whether an unknown scaling may be guessed. That suits commands that show no answer.
  bool may_assume_scaling = true;
  bool bgr = false;
  bool is_bt709 = false;
  /// By default a picture is stretched.
  std::optional<Fit> fit{};
  /// With `Fit::crop`: the share of the picture's shorter side that is kept.
  float kept_share = 1;
  /// The grey of a letterbox's bars.
  std::uint8_t fill = 0;
  /// What the files beside the model state, for all that the model's own file leaves open.
  InputScaling scaling{};
  Shape size{};
};

/// Neither the model's file nor the flags say how to scale a picture.
class UnknownScaling : public Error {
 public:
  using Error::Error;
};

/// Where a picture went in an input, which leads an answer back to it.
struct Placement {
  std::int64_t picture_height = 0;
  std::int64_t picture_width = 0;
  std::int64_t input_height = 0;
  std::int64_t input_width = 0;
  FrameTransform to_picture{};
  bool is_planar = false;
  bool is_bgr = false;
  /// With a value for each channel.
  InputScaling scaling{};
  /// The input's shape with the picture's own sides, if the model left those open.
  Shape chosen_shape{};
  std::size_t height_axis = 0;
};

Frame frame_of(const Image& image);

/// Resizes, lays out and scales pictures of one size.
class PictureInput {
 public:
  PictureInput(TensorInfo input, const PixelOptions& options, std::int64_t height,
               std::int64_t width);

  Tensor convert(Frame frame);
  [[nodiscard]] const Placement& placement() const { return placement_; }

 private:
  /// For an input of four channels. `FromFrame` has no use for opacity, so that goes as a grey
  /// frame.
  Tensor with_opacity(const Frame& frame);

  TensorInfo target_;
  FrameOptions options_;
  std::optional<FrameRegion> region_;
  ColorMatrix matrix_;
  Placement placement_;
  std::optional<functions::FromFrame> function_;
};

}  // namespace fuselet::cli
