#include "answers/drawing.h"

#include <fmt/format.h>
#include <stb_easy_font.h>

#include <algorithm>
#include <cmath>

namespace fuselet::cli {
namespace {

using Color = std::array<std::uint8_t, 3>;

/// All are dark enough for white letters.
Color color_of(std::size_t label) {
  constexpr auto palette = std::to_array<Color>({{21, 101, 192},
                                                 {0, 137, 90},
                                                 {211, 47, 47},
                                                 {123, 31, 162},
                                                 {230, 81, 0},
                                                 {0, 131, 143},
                                                 {194, 24, 91},
                                                 {48, 79, 254},
                                                 {85, 139, 47}});
  return palette[label % palette.size()];
}

void fill(Image& image, double left, double top, double right, double bottom, const Color& color) {
  const auto within = [](double at, int extent) {
    return std::clamp<std::int64_t>(std::llround(at), 0, extent);
  };
  for (std::int64_t y = within(top, image.height); y < within(bottom, image.height); ++y) {
    for (std::int64_t x = within(left, image.width); x < within(right, image.width); ++x)
      std::ranges::copy(color, &image.pixels[(y * image.width + x) * image.channels]);
  }
}

/// Above the box where there is room, and otherwise inside it.
void draw_caption(Image& image, const Detection& found, std::string text, int scale) {
  // The font has only printable ASCII.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  const double width = (stb_easy_font_width(text.data()) + 3) * scale;
  const double height = 12 * scale;
  const double left = std::max(std::min(std::round(found.box[0]), image.width - width), 0.0);
  const double top = std::round(found.box[1]) - (found.box[1] >= height ? height : 0);
  fill(image, left, top, left + width, top + height, color_of(found.label));
  // Each stroke is a rectangle of four corners, and each corner has x, y, z and a colour.
  std::vector<std::array<float, 16>> strokes(text.size() * 16);
  strokes.resize(stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof strokes[0])));
  for (const auto& stroke : strokes)
    fill(image, left + stroke[0] * scale, top + stroke[1] * scale, left + stroke[8] * scale,
         top + stroke[9] * scale, {255, 255, 255});
}

void draw_boxes(Image& image, const std::vector<Detection>& detections, const Labels& labels) {
  const int scale = std::min(image.height, image.width) / 400 + 2;
  for (const Detection& found : detections) {
    const auto [left, top, right, bottom] = found.box;
    const Color color = color_of(found.label);
    fill(image, left, top, right, top + scale, color);
    fill(image, left, bottom - scale, right, bottom, color);
    fill(image, left, top, left + scale, bottom, color);
    fill(image, right - scale, top, right, bottom, color);
  }
  // The best comes last, so that nothing covers it.
  for (std::size_t i = detections.size(); i-- > 0;)
    draw_caption(
        image, detections[i],
        fmt::format("{:.40} {:.2f}", name_among(labels, detections[i].label), detections[i].score),
        scale);
}

void draw_mask(Image& image, const Segments& segments, const Placement& placement) {
  const std::array<float, 6>& matrix = placement.to_picture.matrix;
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t x = 0; x < image.width; ++x) {
      const double column =
          (x + 0.5 - matrix[2]) / matrix[0] * segments.width / placement.input_width;
      const double row =
          (y + 0.5 - matrix[5]) / matrix[4] * segments.height / placement.input_height;
      if (column < 0 || row < 0 || column >= segments.width || row >= segments.height) continue;
      const std::size_t label = segments.classes[static_cast<std::int64_t>(row) * segments.width +
                                                 static_cast<std::int64_t>(column)];
      if (label == 0) continue;
      std::uint8_t* pixel = &image.pixels[(y * image.width + x) * image.channels];
      for (const std::uint8_t tint : color_of(label)) {
        *pixel = (*pixel + tint) / 2;
        ++pixel;
      }
    }
  }
}

}  // namespace

Image draw(Image picture, const Answer& answer, const Placement& placement, const Labels& labels) {
  if (answer.picture) return *answer.picture;
  // The model saw no opacity, so the result has none.
  for (std::size_t i = 0; i < picture.pixels.size() / 4 * 3; ++i)
    picture.pixels[i] = picture.pixels[i / 3 * 4 + i % 3];
  picture.channels = 3;
  if (answer.detections) draw_boxes(picture, *answer.detections, labels);
  if (answer.segments) draw_mask(picture, *answer.segments, placement);
  return picture;
}

}  // namespace fuselet::cli
