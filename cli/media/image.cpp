#include "media/image.h"

#include <fmt/format.h>
#include <fuselet/error.h>
#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "media/bytes.h"
#include "media/orientation.h"

namespace fuselet::cli {
namespace {

constexpr std::int64_t max_pixels = std::int64_t{1} << 28;
constexpr std::string_view png_magic = "\x89PNG";
constexpr std::string_view jpeg_magic = "\xff\xd8\xff";
constexpr std::string_view bmp_magic = "BM";
constexpr std::string_view exif_magic("Exif\0\0", 6);

/// Feeds a file to the decoder, and notes whether it read past the end. Left to itself, stb_image
/// would take the missing bytes as zeros.
struct Reader {
  std::string_view rest;
  bool cut_off = false;

  static int read(void* self, char* target, int size) {
    auto& reader = *static_cast<Reader*>(self);
    const std::size_t count = reader.rest.copy(target, size);
    reader.rest.remove_prefix(count);
    // The decoder fills a buffer ahead of its needs, so only a read that gets nothing counts.
    reader.cut_off |= count == 0 && size > 0;
    return static_cast<int>(count);
  }

  static void skip(void* self, int count) {
    auto& rest = static_cast<Reader*>(self)->rest;
    rest.remove_prefix(std::min<std::size_t>(count, rest.size()));
  }

  static int at_end(void* self) { return static_cast<Reader*>(self)->rest.empty() ? 1 : 0; }
};

[[noreturn]] void fail(const Reader& reader) {
  if (reader.cut_off) throw Error("the image is cut off");
  const char* reason = stbi_failure_reason();
  throw Error(fmt::format("cannot decode the image: {}", reason != nullptr ? reason : "damaged"));
}

/// Returns the EXIF data, if any. Refuses a Huffman table of over 256 codes, for which stb_image
/// before 2.28 writes past its arrays, and a scan without tables, for which it makes up pixels.
std::string_view scan_segments(std::string_view jpeg) {
  constexpr std::size_t application_1 = 0xe1;
  std::string_view exif;
  const auto byte = [&](std::size_t at) -> std::size_t {
    return at < jpeg.size() ? static_cast<unsigned char>(jpeg[at]) : 0;
  };
  constexpr std::size_t huffman_tables = 0xc4;
  constexpr std::size_t end_of_image = 0xd9;
  constexpr std::size_t start_of_scan = 0xda;
  bool has_tables = false;
  for (std::size_t at = 0; at < jpeg.size(); at = jpeg.find('\xff', at + 1)) {
    const std::size_t marker = byte(at + 1);
    if (marker == end_of_image) break;
    // Stuffed bytes, restart markers and the start-of-image marker have no length field.
    if (marker < 0xc0 || marker == 0xff || (marker >= 0xd0 && marker < end_of_image)) continue;
    const std::size_t end = at + 2 + (byte(at + 2) << 8) + byte(at + 3);
    has_tables |= marker == huffman_tables;
    if (marker == start_of_scan && !has_tables) {
      throw Error(
          "the JPEG has no Huffman tables, as in a frame of Motion JPEG; save it again as an "
          "ordinary JPEG or a PNG");
    }
    for (std::size_t table = at + 4; marker == huffman_tables && table < end;) {
      std::size_t codes = 0;
      for (int length = 1; length <= 16; ++length) codes += byte(table + length);
      if (codes > 256) throw Error("cannot decode the image: a Huffman table is damaged");
      table += 17 + codes;
    }
    const std::string_view content =
        jpeg.substr(0, end).substr(std::min({at + 4, end, jpeg.size()}));
    if (marker == application_1 && exif.empty() && content.starts_with(exif_magic))
      exif = content.substr(exif_magic.size());
    at = end - 1;
  }
  return exif;
}

/// Returns the content of a PNG's eXIf chunk, if any. It may come before or after the pixels.
std::string_view png_exif(std::string_view png) {
  constexpr std::size_t signature_size = 8;
  // Each chunk has its length, its type, its content and a checksum.
  constexpr std::size_t framing_size = 12;
  const Bytes bytes{png, true};
  for (std::uint64_t at = signature_size; at + framing_size <= png.size();
       at += framing_size + bytes.number(at, 4)) {
    const std::string_view type = png.substr(at + 4, 4);
    if (type == "IEND") break;
    if (type != "eXIf") continue;
    const std::string_view exif = png.substr(at + 8, bytes.number(at, 4));
    // Some writers keep the prefix that the data has in a JPEG.
    return exif.substr(exif.starts_with(exif_magic) ? exif_magic.size() : 0);
  }
  return {};
}

/// Resamples the middle axis of an array [outer, from, inner] to the extent `to`.
std::vector<std::uint8_t> resample(const std::vector<std::uint8_t>& source, std::size_t outer,
                                   int from, int to, std::size_t inner) {
  std::vector<std::uint8_t> target(outer * to * inner);
  const double step = static_cast<double>(from) / to;
  const double radius = std::max(step, 1.0);
  std::vector<float> weights;
  for (int position = 0; position < to; ++position) {
    const double centre = (position + 0.5) * step;
    const int first = std::max(0, static_cast<int>(centre - radius));
    const int end = std::min(from, static_cast<int>(centre + radius) + 1);
    weights.clear();
    float total = 0;
    for (int tap = first; tap < end; ++tap) {
      total += weights.emplace_back(std::max(0.0, 1 - std::abs(tap + 0.5 - centre) / radius));
    }
    for (std::size_t o = 0; o < outer; ++o) {
      const std::uint8_t* taps = &source[(o * from + first) * inner];
      for (std::size_t i = 0; i < inner; ++i) {
        float sum = 0;
        for (std::size_t k = 0; k < weights.size(); ++k) sum += weights[k] * taps[k * inner + i];
        target[(o * to + position) * inner + i] = std::min(std::lround(sum / total), 255L);
      }
    }
  }
  return target;
}

}  // namespace

bool is_image(std::string_view file) {
  return file.starts_with(png_magic) || file.starts_with(jpeg_magic) || file.starts_with(bmp_magic);
}

void check_image_size(std::int64_t height, std::int64_t width) {
  if (height < 1 || width < 1 || height > max_pixels / width) {
    throw Error(fmt::format("an image of {} x {} pixels is outside the limits of 1 to {} pixels",
                            width, height, max_pixels));
  }
}

Image decode_image(std::string_view file, int channels) {
  constexpr stbi_io_callbacks callbacks{Reader::read, Reader::skip, Reader::at_end};
  Image image{.channels = channels};
  std::string_view exif;
  if (file.starts_with(jpeg_magic)) exif = scan_segments(file);
  if (file.starts_with(png_magic)) exif = png_exif(file);
  Reader reader{file};
  if (stbi_info_from_callbacks(&callbacks, &reader, &image.width, &image.height, nullptr) == 0) {
    fail(reader);
  }
  // A BMP that is stored from the top down has a negative height.
  const std::int64_t rows = std::abs(std::int64_t{image.height});
  check_image_size(rows, image.width);
  // A BMP has at least a bit for each pixel, so a false size is refused before it costs memory.
  reader.cut_off = file.starts_with(bmp_magic) && rows * image.width / 8 > std::ssize(file);
  if (reader.cut_off) fail(reader);

  reader = {file};
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_callbacks(&callbacks, &reader, &image.width, &image.height, nullptr, channels),
      stbi_image_free);
  if (!pixels || reader.cut_off) fail(reader);
  const std::size_t size = static_cast<std::size_t>(image.height) * image.width * channels;
  image.pixels.assign(pixels.get(), pixels.get() + size);
  return upright(std::move(image), exif);
}

Image resize(Image image, int height, int width) {
  const auto resize_width = [&] {
    image.pixels = resample(image.pixels, image.height, image.width, width, image.channels);
    image.width = width;
  };
  // Shrinking comes first, so that the picture in between is never larger than both ends.
  if (width < image.width) resize_width();
  if (height != image.height) {
    const std::size_t row_bytes = static_cast<std::size_t>(image.width) * image.channels;
    image.pixels = resample(image.pixels, 1, image.height, height, row_bytes);
    image.height = height;
  }
  if (width > image.width) resize_width();
  return image;
}

}  // namespace fuselet::cli
