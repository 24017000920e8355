// Decoding and resizing of pictures.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fuselet::cli {

/// A picture, stored row by row. Each pixel has `channels` bytes: grey, RGB or RGBA.
struct Image {
  int height = 0;
  int width = 0;
  int channels = 0;
  std::vector<std::uint8_t> pixels{};
};

/// Whether the file begins as a PNG, JPEG or BMP does.
bool is_image(std::string_view file);

/// Throws `Error` if a picture of this size is empty or past the limit.
void check_image_size(std::int64_t height, std::int64_t width);

/// Decodes a file, and converts it to 1, 3 or 4 channels.
Image decode_image(std::string_view file, int channels);

/// Stretches with a triangle filter, which widens when shrinking so that every pixel counts.
Image resize(Image image, int height, int width);

}  // namespace fuselet::cli
