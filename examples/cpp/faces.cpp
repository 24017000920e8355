// Finds the faces in each NV12 frame of standard input, and the 468 landmarks of each face.
//   faces blazeface.tflite face_mesh.tflite WIDTH HEIGHT < frames.nv12
#include <fuselet/fuselet.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

using namespace fuselet;

static Session open(const char* path, const FrameOptions& options) {
  LoadOptions taking_frames;
  taking_frames.frames[inspect(path).inputs[0].name] = options;
  return load(path, taking_frames).session();
}

int main(int argc, char** argv) try {
  if (argc != 5) throw Error("usage: faces DETECTOR MESH WIDTH HEIGHT < frames.nv12");
  Session detector = open(argv[1], {.scaling = {{127.5F}, {127.5F}}});
  Session mesh = open(argv[2], {.fit = Fit::stretch});
  Frame frame{PixelFormat::nv12, std::stoi(argv[4]), std::stoi(argv[3])};
  std::vector<char> bytes(frame.height * frame.width * 3 / 2);
  frame.planes[0].data = bytes.data();
  const TensorView input{.frame = &frame};
  for (int number = 0; std::fread(bytes.data(), bytes.size(), 1, stdin) == 1; ++number) {
    frame.region.reset();
    const FrameTransform to_frame = frame_transform(frame, 128, 128);
    const std::span found = detector.run({&input, 1});
    const auto* anchors = static_cast<const float*>(found[0].data);
    std::array<float, 896> scores{};
    std::copy_n(static_cast<const float*>(found[1].data), scores.size(), scores.begin());
    // Each anchor has a face's centre, size and eyes, relative to a cell of one of two grids.
    const auto point = [&](std::size_t anchor, std::size_t which) {
      const std::size_t step = anchor < 512 ? 8 : 16;
      const std::size_t cell = anchor < 512 ? anchor / 2 : (anchor - 512) / 6;
      const std::size_t top = cell * step / 128 * step;
      const float* at = anchors + 16 * anchor + 2 * which;
      return to_frame(at[0] + cell * step % 128 + 0.5F * step, at[1] + top + 0.5F * step);
    };
    for (float* best = nullptr; *(best = std::ranges::max_element(scores)) > 0; *best = 0) {
      const std::size_t anchor = best - scores.data();
      const auto [x, y] = point(anchor, 0);
      const float size = anchors[16 * anchor + 2] * to_frame.matrix[0];
      const std::array eyes{point(anchor, 2), point(anchor, 3)};
      const float angle = std::atan2(eyes[1][1] - eyes[0][1], eyes[1][0] - eyes[0][0]);
      for (std::size_t i = 0; i < scores.size(); ++i) {
        if (std::hypot(point(i, 0)[0] - x, point(i, 0)[1] - y) < size / 2) scores[i] = 0;
      }
      frame.region = {x - 0.75F * size, y - 0.75F * size, 1.5F * size, 1.5F * size, angle};
      const auto* marks = static_cast<const float*>(mesh.run({&input, 1})[0].data);
      const auto nose = frame_transform(frame, 192, 192, Fit::stretch)(marks[3], marks[4]);
      std::printf("%d: face at %.0f %.0f, nose at %.0f %.0f\n", number, x, y, nose[0], nose[1]);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
