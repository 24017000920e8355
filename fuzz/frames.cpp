#include <fuselet/functions.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "inputs.h"

namespace fuselet::fuzz {
namespace {

/// tests/python/corpus.py writes the seeds in this layout.
struct FrameCase {
  std::uint8_t format, fit, height, width, channels, flags, dtype, unused;
  std::int32_t frame_height, frame_width;
  std::array<std::int32_t, 3> strides, offsets;
  std::array<float, 5> region;

  [[nodiscard]] bool has(int flag) const { return (flags >> flag & 1) != 0; }
};

std::vector<char> tensor_of(const FrameCase& given, const Frame& frame, const char* backend) {
  constexpr std::array dtypes{DataType::float32, DataType::uint8, DataType::int8};
  const TensorInfo target{.shape = {1, given.height % 40, given.width % 70, given.channels % 4},
                          .dtype = dtypes[given.dtype % dtypes.size()]};
  functions::FromFrame convert(
      target,
      {.fit = static_cast<Fit>(given.fit % 3), .antialias = given.has(0), .channels_first = false},
      {.backend = backend, .threads = 1});
  std::vector<char> tensor(element_count(target.shape) * size_of(target.dtype));
  convert.run(frame, tensor.data());
  return tensor;
}

}  // namespace

void convert_frame(std::string_view bytes) {
  FrameCase given{};
  if (bytes.size() <= sizeof given) return;
  std::memcpy(&given, bytes.data(), sizeof given);
  const std::vector<char> pixels(bytes.begin() + sizeof given, bytes.end());
  static const int descriptor = memfd_create("frame", 0);
  if (ftruncate(descriptor, std::ssize(pixels)) < 0 ||
      pwrite(descriptor, pixels.data(), pixels.size(), 0) < 0)
    std::abort();
  const DmaBuffer buffer(descriptor);

  Frame frame{static_cast<PixelFormat>(given.format), given.frame_height, given.frame_width};
  for (std::size_t i = 0; i < frame.planes.size(); ++i)
    frame.planes[i] = {.stride = given.strides[i], .buffer = &buffer, .offset = given.offsets[i]};
  const auto [x, y, width, height, angle] = given.region;
  if (given.has(1)) frame.region = {x, y, width, height, given.has(2) ? angle : 0, given.has(3)};
  frame.is_full_range = given.has(4);
  const std::vector<char> expected = tensor_of(given, frame, "reference");

  // The planes have been found to lie within the buffer. On the heap, AddressSanitizer guards them.
  for (FramePlane& plane : frame.planes) {
    const bool is_inside = plane.offset >= 0 && plane.offset < std::ssize(pixels);
    plane = {is_inside ? pixels.data() + plane.offset : nullptr, plane.stride};
  }
  if (tensor_of(given, frame, "cpu") != expected) std::abort();
}

}  // namespace fuselet::fuzz
