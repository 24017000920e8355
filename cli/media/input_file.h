// One file for one input. It gives a tensor or, if it is a long sound or a video, one after
// another.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "media/audio.h"
#include "media/image_input.h"
#include "media/video.h"

namespace fuselet::cli {

class InputFile {
 public:
  /// Reads the first tensor. An `Error` from here or from `advance` names the path.
  InputFile(std::string path, const TensorInfo& input, const PixelOptions& pixels,
            const SoundOptions& sound_options);

  /// Goes on to the next window or frame. Returns false at the end.
  bool advance();

  /// Whether it is a video, or a sound of more than one window.
  [[nodiscard]] bool is_stream() const { return is_stream_; }
  [[nodiscard]] bool is_video() const { return video_ != nullptr; }
  /// Where the tensor starts in a stream, if that is known.
  [[nodiscard]] std::optional<double> seconds() const;
  /// Null unless it is a picture or a video.
  [[nodiscard]] const Placement* placement() const {
    return picture_ ? &picture_->placement() : nullptr;
  }

  Tensor tensor;
  /// Empty unless it is a picture.
  Image image;

 private:
  std::string path_;
  bool is_stream_ = false;
  std::int64_t frames_before_ = 0;
  std::unique_ptr<PictureInput> picture_;
  std::unique_ptr<SoundWindows> sound_;
  std::unique_ptr<Video> video_;
};

}  // namespace fuselet::cli
