// Inputs that a run takes as a camera's frame.
#pragma once

#include <fuselet/frames.h>

#include "base/frame_sampling.h"
#include "graph/module.h"
#include "runtime/segment.h"

namespace fuselet {

/// Puts a `SampleFrame` before each of these inputs. Call it after all else that changes inputs.
void take_frames(Module& module, const std::map<std::string, FrameOptions>& frames);

/// Where a picture's axes lie in a tensor.
struct PictureAxes {
  /// Throws unless the tensor is one picture of a known size.
  PictureAxes(const TensorInfo& tensor, const FrameOptions& options);

  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 1;
  bool is_planar = false;
};

/// The arguments that stand for one frame in a run.
class FrameArguments {
 public:
  /// Sets those of the entry point's frame number `index` among all `arguments`. Without a frame,
  /// they serve for planning. A `device` reads a dma-buf in place if its driver can.
  void bind(const EntryPoint& entry, size_t index, const Frame* frame, std::span<Slot> arguments,
            const DeviceBackend* device = nullptr);
  /// Ends the reading of the frame's buffers.
  void release() noexcept;

 private:
  const DeviceMemory* imported(const DmaBuffer& buffer, const DeviceBackend& device);

  /// By a buffer's inode, which no other has while it is imported. Null where the driver refused.
  std::map<uint64_t, DeviceMemoryPtr> imports_;
  FrameGeometry geometry_{};
  std::array<TensorType, 3> planes_{};
  std::array<const DmaBuffer*, 3> buffers_{};
};

}  // namespace fuselet
