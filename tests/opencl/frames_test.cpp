// A camera's buffer on a device that imports it. No driver here does, so the test plays that part.
#include <fuselet/graph_builder.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/opencl.h"

namespace fuselet::test {
namespace {

int imports = 0;

/// Gives every pixel the value 102, so that the result shows who read the frame.
cl_mem import_other_pixels(cl_context context, cl_mem_flags flags, const intptr_t* /*properties*/,
                           void* /*descriptor*/, size_t bytes, cl_int* status) {
  ++imports;
  std::vector<uint8_t> pixels(bytes, 102);
  return opencl::driver().CreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, bytes, pixels.data(),
                                       status);
}

using OpenclFrames = OnOpencl;

TEST_F(OpenclFrames, ImportsADmaBufOnceAndCopiesNothing) {
  auto& device = const_cast<opencl::Device&>(*target.device);
  const auto own = std::exchange(device.import_dma_buf, import_other_pixels);
  const int descriptor = memfd_create("frame", 0);
  ASSERT_EQ(ftruncate(descriptor, 4096), 0);
  const DmaBuffer buffer(descriptor);
  close(descriptor);

  GraphBuilder graph;
  graph.output("y", graph.input("x", {.shape = {1, 4, 4, 1}}));
  LoadOptions taking_frames{.backend = "opencl"};
  taking_frames.frames["x"] = {};
  Session session = graph.build(taking_frames).session();
  Frame frame{PixelFormat::grey, 16, 16};
  frame.planes[0].buffer = &buffer;
  const TensorView input{.frame = &frame};
  for (int run = 0; run < 3; ++run)
    EXPECT_FLOAT_EQ(static_cast<const float*>(session.run({&input, 1})[0].data)[5], 0.4F);
  EXPECT_EQ(imports, 1);
  device.import_dma_buf = own;
}

}  // namespace
}  // namespace fuselet::test
