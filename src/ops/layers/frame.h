// Sampling a camera's frame into a model's input.
#pragma once

#include "base/frame_sampling.h"
#include "graph/graph.h"

namespace fuselet {

inline constexpr int64_t geometry_floats = sizeof(FrameGeometry) / sizeof(float);

/// (geometry, three planes of bytes) -> [1, height, width, channels], or with the channels first.
/// The geometry is trusted to stay within the planes.
///
/// Each pixel of the frame is converted to RGB with its nearest chroma, and then weighed by a
/// triangle filter: along its row first, and in ascending order. Products are never fused, so all
/// backends give the same bits.
struct SampleFrame {
  static constexpr std::string_view name = "SampleFrame";

  int64_t height = 0;
  int64_t width = 0;
  bool is_planar = false;
  bool is_bgr = false;
  std::vector<float> fill{};
  /// One of each for each channel.
  std::vector<float> mean{};
  std::vector<float> gain{};
  /// float32, int8 or uint8.
  DataType dtype = DataType::float32;
  int zero_point = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
  [[nodiscard]] FrameTarget target() const;
};

}  // namespace fuselet
