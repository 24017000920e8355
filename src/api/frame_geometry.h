// Checks a caller's frame, and works out how a tensor samples it.
#pragma once

#include <fuselet/frames.h>

#include <span>

#include "base/frame_sampling.h"

namespace fuselet {

/// What a plan that starts with a frame was made for.
struct FrameFit {
  std::int64_t height = 0;
  std::int64_t width = 0;
  Fit fit = Fit::letterbox;
  bool antialias = false;
};

struct PlacedFrame {
  FrameGeometry geometry{};
  /// From each plane's first byte to the last of its last row. Empty if the format has no such
  /// plane.
  std::array<std::span<const std::byte>, 3> planes{};
};

/// Throws unless the frame is valid. All that the geometry then reads lies within the planes.
PlacedFrame place_frame(const Frame& frame, const FrameFit& fit);

}  // namespace fuselet
