#include "frames.h"

#include <fuselet/functions.h>

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "threads.h"

namespace fuselet::python {
namespace {

using namespace nb::literals;

constexpr const char* format_names = "nv12 nv21 i420 yuyv rgb bgr rgba bgra grey";
constexpr const char* fit_names = "stretch crop letterbox";

[[noreturn]] void refuse_plane(const ByteRows& rows, std::string_view expected) {
  throw Error("the frame's array has " + std::to_string(rows.count) + " rows of " +
              std::to_string(rows.length) + " bytes, but its format needs " +
              std::string(expected));
}

/// One array has the rows of all planes, as in OpenCV.
void take_joined_planes(HeldFrame& held, nb::handle array) {
  Frame& frame = held.frame;
  ByteRows rows;
  // In I420, a row of the array holds two rows of chroma, so it must have no gaps.
  held.owners[0] = view_rows(array, frame.format == PixelFormat::i420, rows);
  constexpr std::array pixel_bytes{1, 1, 1, 2, 3, 3, 4, 4, 1};
  const int bytes = pixel_bytes[static_cast<std::size_t>(frame.format)];
  if (rows.channels != bytes && (rows.channels != 0 || bytes > 2))
    refuse_plane(rows,
                 bytes == 1 ? "[rows, width]" : "[height, width, " + std::to_string(bytes) + "]");
  const bool has_chroma_rows = frame.format <= PixelFormat::i420;
  frame.width = rows.length / bytes;
  frame.height = has_chroma_rows ? rows.count / 3 * 2 : rows.count;
  if (has_chroma_rows && (rows.count % 3 != 0 || frame.width % 2 != 0))
    refuse_plane(rows, "[height * 3 / 2, width] with even sides, or else its planes apart");
  if (frame.format == PixelFormat::yuyv && rows.length % 4 != 0)
    refuse_plane(rows, "an even width");
  frame.planes[0] = {rows.data, rows.stride};
}

void take_separate_planes(HeldFrame& held, const nb::sequence& planes) {
  Frame& frame = held.frame;
  const std::size_t count =
      frame.format == PixelFormat::i420 ? 3 : (frame.format < PixelFormat::i420 ? 2 : 1);
  if (nb::len(planes) != count)
    throw Error("the frame's format has " + std::to_string(count) + " planes, not " +
                std::to_string(nb::len(planes)));
  if (count == 1) return take_joined_planes(held, planes[0]);
  for (std::size_t i = 0; i < count; ++i) {
    ByteRows rows;
    held.owners[i] = view_rows(planes[i], false, rows);
    frame.planes[i] = {rows.data, rows.stride};
    if (i == 0) std::tie(frame.height, frame.width) = std::pair(rows.count, rows.length);
    if (i > 0 && (rows.count != (frame.height + 1) / 2 ||
                  rows.length != (frame.width + 1) / 2 * (count == 2 ? 2 : 1)))
      refuse_plane(rows, "chroma at half of the height and width, rounded up");
  }
}

using Numbers = std::vector<std::int64_t>;

void make_frame(HeldFrame* self, const nb::object& source, nb::handle format,
                const std::optional<std::vector<float>>& region, float angle, bool mirrored,
                nb::handle matrix, bool full_range,
                const std::optional<std::array<std::int64_t, 2>>& size, const Numbers& strides,
                const Numbers& offsets) {
  HeldFrame held{{.format = static_cast<PixelFormat>(position_among(format_names, format)),
                  .matrix = static_cast<ColorMatrix>(position_among("bt601 bt709", matrix)),
                  .is_full_range = full_range}};
  Frame& frame = held.frame;
  if (nb::isinstance<DmaBuffer>(source)) {
    if (!size || std::max(strides.size(), offsets.size()) > frame.planes.size())
      throw Error(
          "a frame in a DmaBuffer needs size=(height, width), and at most three strides and "
          "offsets");
    held.owners[0] = source;
    std::tie(frame.height, frame.width) = std::tuple_cat(*size);
    for (std::size_t i = 0; i < std::max<std::size_t>(offsets.size(), 1); ++i)
      frame.planes[i].buffer = nb::cast<const DmaBuffer*>(source);
    for (std::size_t i = 0; i < offsets.size(); ++i) frame.planes[i].offset = offsets[i];
    for (std::size_t i = 0; i < strides.size(); ++i) frame.planes[i].stride = strides[i];
  } else if (size || !strides.empty() || !offsets.empty()) {
    throw Error("size, strides and offsets are for a DmaBuffer; an array tells its own");
  } else if (nb::isinstance<nb::tuple>(source) || nb::isinstance<nb::list>(source)) {
    take_separate_planes(held, nb::borrow<nb::sequence>(source));
  } else {
    take_joined_planes(held, source);
  }
  if (region && region->size() != 4) throw Error("a region is (x, y, width, height)");
  frame.region =
      region
          ? FrameRegion{(*region)[0], (*region)[1], (*region)[2], (*region)[3], angle, mirrored}
          : FrameRegion{
                0,     0,       static_cast<float>(frame.width), static_cast<float>(frame.height),
                angle, mirrored};
  new (self) HeldFrame(std::move(held));
}

/// A `FromFrame` that Python's threads may share.
class SharedFromFrame {
 public:
  SharedFromFrame(nb::handle dtype, const Shape& shape, nb::handle quantization,
                  const nb::dict& keywords, const std::string& backend, int threads, bool strict,
                  const std::string& device)
      : function_({.shape = shape,
                   .dtype = from_dtype(dtype),
                   .quantization = to_quantization(quantization)},
                  to_frame_options(keywords), {{}, backend, threads, strict, device}) {}

  nb::object run(const HeldFrame& held, nb::handle out) {
    const TensorInfo& target = function_.output();
    TensorView view;
    void* data = out.is_none() ? nullptr : buffer_of(out, "out", view).data;
    if (!out.is_none() && (view.dtype != target.dtype || view.shape != target.shape))
      throw Error("`out` differs from the result in its type or shape");
    nb::object result =
        out.is_none() ? new_array(target.dtype, target.shape, data) : nb::borrow(out);
    const auto turn = turns_.take();
    const WithoutGil released;
    function_.run(held.frame, data);
    return result;
  }

 private:
  functions::FromFrame function_;
  Turns turns_;
};

}  // namespace

FrameOptions to_frame_options(const nb::dict& keywords) {
  FrameOptions options;
  for (const auto& [key, value] : keywords) {
    const auto read_numbers = [&, given = value](std::vector<float>& to) {
      return given.is_none() || nb::try_cast(given, to) || nb::try_cast(given, to.emplace_back());
    };
    bool is_read = true;
    // clang-format off
    switch (position_among("fit mean std antialias fill bgr layout", key)) {
      case 0: options.fit = static_cast<Fit>(position_among(fit_names, value)); break;
      case 1: is_read = read_numbers(options.scaling.mean); break;
      case 2: is_read = read_numbers(options.scaling.deviation); break;
      case 3: is_read = nb::try_cast(value, options.antialias); break;
      case 4: is_read = nb::try_cast(PyNumber_Check(value.ptr()) != 0 ? nb::make_tuple(value, value, value) : nb::borrow(value), options.fill); break;
      case 5: is_read = nb::try_cast(value, options.bgr); break;
      default: options.channels_first = position_among("nhwc nchw", value) == 1;
    }
    // clang-format on
    if (!is_read)
      throw Error(
          nb::str("{}: {!r} has the wrong type, length or range").format(key, value).c_str());
  }
  return options;
}

void bind_frames(nb::module_& module) {
  nb::class_<DmaBuffer>(module, "DmaBuffer", "A frame's memory as a file descriptor, mapped once.")
      .def(nb::init<int>(), "descriptor"_a);
  nb::class_<HeldFrame>(module, "Frame", "A camera's frame, which is read where it lies.")
      .def("__init__", make_frame, "source"_a, "format"_a = "nv12", "region"_a = nb::none(),
           "angle"_a = 0.0F, "mirrored"_a = false, "matrix"_a = "bt601", "full_range"_a = false,
           nb::kw_only(), "size"_a = nb::none(), "strides"_a = nb::tuple(),
           "offsets"_a = nb::tuple())
      .def(
          "transform",
          [](const HeldFrame& self, const std::array<std::int64_t, 2>& size, nb::handle fit) {
            const FrameTransform transform = frame_transform(
                self.frame, size[0], size[1], static_cast<Fit>(position_among(fit_names, fit)));
            return to_array({.shape = {2, 3}, .data = transform.matrix.data()});
          },
          "size"_a, "fit"_a = "letterbox",
          "The matrix that maps (x, y, 1) in a tensor of this (height, width) to the frame.");
  nb::class_<SharedFromFrame>(module, "FromFrame")
      .def(nb::init<nb::handle, const Shape&, nb::handle, const nb::dict&, const std::string&, int,
                    bool, const std::string&>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg())
      .def("run", &SharedFromFrame::run, nb::arg(), nb::arg().none());
}

}  // namespace fuselet::python
