// Frames in the Y4M format, as ffmpeg writes them from any video or camera.
#pragma once

#include <fuselet/frames.h>

#include <string>

#include "files.h"

namespace fuselet::cli {

inline constexpr std::string_view y4m_magic = "YUV4MPEG2 ";

class Video {
 public:
  /// Reads the rest of the header, of which the magic may be gone already.
  explicit Video(File file);

  /// Waits for the next frame, which is valid until the one after it. Null at the end.
  const Frame* next();

  /// Frames per second, or 0 if the header does not say.
  [[nodiscard]] double rate() const { return rate_; }

 private:
  std::string read_line();
  void set_sampling(const std::string& name);
  /// For chroma with as many rows as luma, which no planar `PixelFormat` has.
  void pack_as_yuyv();

  File file_;
  Frame frame_{.format = PixelFormat::i420};
  double rate_ = 0;
  /// Whether chroma has a sample for each pixel of a row.
  bool has_full_chroma_ = false;
  std::string planes_;
  std::string packed_;
};

}  // namespace fuselet::cli
