// The C interface's functions on frames.
#include <fuselet/functions.h>

#include <algorithm>

#include "api/c_calls.h"

// These names are the C interface's.
struct fuselet_dma_buffer {
  fuselet::DmaBuffer buffer;
};

struct fuselet_from_frame {
  fuselet::functions::FromFrame function;
};

namespace fuselet::c {
namespace {

template <class Enum>
Enum enumerator(int32_t number, Enum last, std::string_view what) {
  expect(number >= 0 && number <= static_cast<int32_t>(last), "there is no {} {}", what, number);
  return static_cast<Enum>(number);
}

FrameOptions to_frame_options(const fuselet_frame_options* given) {
  if (given == nullptr) return {};
  const size_t count = given->scaling_count;
  expect(count <= 3, "scaling_count is {}, but there are at most 3 channels", count);
  FrameOptions options{
      enumerator(given->fit, Fit::letterbox, "fit"),
      {{given->mean, given->mean + count}, {given->deviation, given->deviation + count}},
      given->antialias != 0,
      std::to_array(given->fill),
      given->bgr != 0};
  if (enumerator<int32_t>(given->layout, FUSELET_CHANNELS_FIRST, "layout") !=
      FUSELET_LAYOUT_BY_SHAPE)
    options.channels_first = given->layout == FUSELET_CHANNELS_FIRST;
  return options;
}

}  // namespace

Frame to_frame(const fuselet_frame& given) {
  Frame frame{.format = enumerator(given.format, PixelFormat::grey, "pixel format"),
              .height = given.height,
              .width = given.width,
              .matrix = enumerator(given.matrix, ColorMatrix::bt709, "colour matrix"),
              .is_full_range = given.is_full_range != 0};
  std::ranges::transform(given.planes, frame.planes.begin(), [](const fuselet_plane& plane) {
    return FramePlane{plane.data, plane.stride,
                      plane.buffer != nullptr ? &plane.buffer->buffer : nullptr, plane.offset};
  });
  if (const fuselet_region* region = given.region)
    frame.region = {region->x,      region->y,     region->width,
                    region->height, region->angle, region->mirrored != 0};
  return frame;
}

extern "C" {
#pragma GCC visibility push(default)

fuselet_status fuselet_options_add_frame(fuselet_options* options, const char* input,
                                         const fuselet_frame_options* frame_options) {
  return guarded([&] {
    present(options, "options")->options.frames[present(input, "input")] =
        to_frame_options(frame_options);
  });
}

fuselet_status fuselet_dma_buffer_create(int descriptor, fuselet_dma_buffer** buffer) {
  return guarded([&] {
    *present(buffer, "buffer") = nullptr;
    *buffer = new fuselet_dma_buffer{DmaBuffer(descriptor)};
  });
}

void fuselet_dma_buffer_free(fuselet_dma_buffer* buffer) { delete buffer; }

fuselet_status fuselet_from_frame_create(const fuselet_tensor* target,
                                         const fuselet_quantization* quantization,
                                         const fuselet_frame_options* frame_options,
                                         const fuselet_options* options,
                                         fuselet_from_frame** function) {
  return guarded([&] {
    *present(function, "function") = nullptr;
    TensorView view;
    take_input(*present(target, "target"), view);
    TensorInfo tensor{.shape = view.shape, .dtype = view.dtype};
    if (quantization != nullptr && quantization->count > 0) {
      const auto& [count, scales, zero_points, axis] = *quantization;
      tensor.quantization = {{present(scales, "scales"), scales + count},
                             {present(zero_points, "zero_points"), zero_points + count},
                             axis};
    }
    const LoadOptions load = options != nullptr ? options->options : LoadOptions{};
    *function = new fuselet_from_frame{functions::FromFrame(tensor, to_frame_options(frame_options),
                                                            {.backend = load.backend,
                                                             .threads = load.threads,
                                                             .strict = load.strict,
                                                             .device = load.device})};
  });
}

fuselet_status fuselet_from_frame_run(fuselet_from_frame* function, const fuselet_frame* frame,
                                      void* output) {
  return guarded([&] {
    present(function, "function")
        ->function.run(to_frame(*present(frame, "frame")), present(output, "output"));
  });
}

void fuselet_from_frame_free(fuselet_from_frame* function) { delete function; }

fuselet_status fuselet_frame_transform(const fuselet_frame* frame, int64_t height, int64_t width,
                                       int32_t fit, float matrix[6]) {
  return guarded([&] {
    const FrameTransform transform = frame_transform(to_frame(*present(frame, "frame")), height,
                                                     width, enumerator(fit, Fit::letterbox, "fit"));
    std::ranges::copy(transform.matrix, present(matrix, "matrix"));
  });
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace fuselet::c
