// Frames from NumPy's arrays or from a file descriptor, and the function that converts them.
#pragma once

#include <fuselet/frames.h>

#include "conversions.h"

namespace fuselet::python {

/// A frame that keeps its memory alive.
struct HeldFrame {
  Frame frame{};
  std::array<nb::object, 3> owners{};
};

/// From a dict with some of the keywords of `from_frame`.
FrameOptions to_frame_options(const nb::dict& keywords);

void bind_frames(nb::module_& module);

}  // namespace fuselet::python
