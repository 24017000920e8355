// A camera's frames, and how one becomes the tensor that a model takes.
#pragma once

#include <fuselet/descriptions.h>
#include <fuselet/error.h>

#include <array>
#include <cstddef>
#include <optional>

namespace fuselet {

/// How a frame's pixels lie in memory. Each sample is one byte.
enum class PixelFormat : std::uint8_t {
  nv12,  ///< A plane of Y, and one with a U and a V for each two by two pixels.
  nv21,  ///< The same, with V before U.
  i420,  ///< Planes of Y, U and V. The last two have half the height and width, rounded up.
  yuyv,  ///< Y, U, Y, V for each two pixels of a row.
  rgb,
  bgr,
  rgba,
  bgra,
  grey,
};

/// The standard by which Y, U and V stand for colours.
enum class ColorMatrix : std::uint8_t { bt601, bt709 };

/// A frame's memory as a file descriptor, such as the dma-bufs of V4L2 and libcamera. Keep one for
/// each of the camera's buffers. It maps the memory once, and holds a descriptor of its own.
class FUSELET_API DmaBuffer {
 public:
  explicit DmaBuffer(int descriptor);
  DmaBuffer(const DmaBuffer&) = delete;
  DmaBuffer& operator=(const DmaBuffer&) = delete;
  ~DmaBuffer();

  [[nodiscard]] const std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }

  /// The kernel requires these around each reading of the memory. A run calls them itself.
  void begin_reading() const;
  void end_reading() const noexcept;

 private:
  int descriptor_ = -1;
  const std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

struct FramePlane {
  /// The first row. If it and `buffer` are null, the plane follows the one before it.
  const void* data = nullptr;
  /// Bytes from one row to the next. 0 means that rows have no gaps or, for a plane that follows
  /// another, the stride that V4L2 derives from that one's.
  std::int64_t stride = 0;
  /// In place of `data`: a buffer, and the first row's offset in it.
  const DmaBuffer* buffer = nullptr;
  std::int64_t offset = 0;
};

/// A rectangle of a frame, in pixels from its top left corner. It may leave the frame.
struct FrameRegion {
  float x = 0;
  float y = 0;
  float width = 0;
  float height = 0;
  /// In radians. The rectangle is turned clockwise about its centre, and comes out upright.
  float angle = 0;
  /// Swaps the result's left and right.
  bool mirrored = false;
};

/// A frame in memory that someone else owns. Any of its fields may differ from run to run.
struct Frame {
  PixelFormat format = PixelFormat::rgb;
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::array<FramePlane, 3> planes{};
  /// The part that becomes the tensor. By default it is the whole frame.
  std::optional<FrameRegion> region{};
  ColorMatrix matrix = ColorMatrix::bt601;
  /// Whether Y spans 0 to 255, as in a JPEG, and not 16 to 235.
  bool is_full_range = false;
};

/// What happens where a region and the tensor differ in their proportions.
enum class Fit : std::uint8_t {
  stretch,
  crop,       ///< The region's centre fills the tensor.
  letterbox,  ///< All of the region lies in the tensor's centre, between two bars.
};

/// How frames become a tensor of one or three channels, whose own type says the rest.
struct FrameOptions {
  Fit fit = Fit::letterbox;
  /// By default it is what the model's metadata states. Without that, floats span 0 to 1, and bytes
  /// span their type's range.
  InputScaling scaling{};
  /// Widens the bilinear filter where the region shrinks, so that every pixel counts.
  bool antialias = false;
  /// The red, green and blue of the bars, and of what lies beyond the frame.
  std::array<std::uint8_t, 3> fill{};
  /// Whether the tensor's channels are blue, green, red. The metadata may say so too.
  bool bgr = false;
  /// By default the tensor's shape tells.
  std::optional<bool> channels_first{};
};

/// Maps a position in a tensor to the frame. Both count pixels from the top left corner.
struct FrameTransform {
  /// The rows of an affine matrix, which multiplies (x, y, 1).
  std::array<float, 6> matrix{1, 0, 0, 0, 1, 0};

  /// Returns x and y.
  [[nodiscard]] std::array<float, 2> operator()(float x, float y) const {
    return {matrix[0] * x + matrix[1] * y + matrix[2], matrix[3] * x + matrix[4] * y + matrix[5]};
  }
};

/// For a tensor of this height and width. It reads only the frame's size and region.
FUSELET_API FrameTransform frame_transform(const Frame& frame, std::int64_t height,
                                           std::int64_t width, Fit fit = Fit::letterbox);

}  // namespace fuselet
