// Decoding and encoding of pictures.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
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

/// Whether the file begins as a PNG, JPEG, BMP, GIF, PNM, WebP or TIFF file does.
bool is_image(std::string_view file);

/// Throws `Error` if a picture of this size is empty or past the limit.
void check_image_size(std::int64_t height, std::int64_t width);

/// A black one, after that check.
Image blank_image(std::int64_t height, std::int64_t width, int channels);

/// Decodes a file to RGBA, the right way up.
Image decode_image(std::string_view file);

/// Whether the path ends as that of a picture does, in any letter case.
bool names_picture(const std::filesystem::path& path);
/// Throws `Error` unless the path's ending is one that `encode_image` knows.
void check_encoding(const std::filesystem::path& path);
/// As PNG, JPEG or BMP, by the path's ending.
std::string encode_image(const Image& image, const std::filesystem::path& path);

}  // namespace fuselet::cli
