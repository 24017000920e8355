#include "media/image.h"

#include <fmt/format.h>
#include <fuselet/error.h>
#include <stb_image.h>

#include <stb_image_write.h>
#include <algorithm>
#include <cmath>
#include <memory>
#include <sstream>

#include "media/bytes.h"
#include "media/codecs.h"
#include "media/orientation.h"

namespace fuselet::cli {
namespace {

constexpr std::int64_t max_pixels = std::int64_t{1} << 28;
constexpr std::string_view png_magic = "\x89PNG";
constexpr std::string_view jpeg_magic = "\xff\xd8\xff";
constexpr std::string_view bmp_magic = "BM";
bool is_webp(std::string_view file) { return file.starts_with("RIFF") && file.find("WEBP") == 8; }

bool is_tiff(std::string_view file) {
  const std::uint64_t version = Bytes{file, file.starts_with("MM")}.number(2, 2);
  return (file.starts_with("II") || file.starts_with("MM")) && (version == 42 || version == 43);
}

bool is_pnm(std::string_view file) {
  return file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' &&
         std::isspace(static_cast<unsigned char>(file[2])) != 0;
}

/// stb_image reads only the binary kinds, takes any brightest value as 255, and misses a cut.
void check_pnm(std::string_view file) {
  std::istringstream header(std::string(file.substr(2, 1 << 16)));
  std::array<std::int64_t, 3> numbers{};
  for (std::int64_t& number : numbers) {
    while ((header >> std::ws).peek() == '#') header.ignore(1 << 16, '\n');
    header >> number;
  }
  const auto [width, height, brightest] = numbers;
  if (file[1] < '5' || brightest != 255)
    throw Error(
        "only binary PNM with 255 levels is read; convert it with: ffmpeg -i FILE picture.png");
  check_image_size(height, width);
  if (3 + header.tellg() + width * height * (file[1] == '5' ? 1 : 3) > std::ssize(file))
    throw Error("the image is cut off");
}

/// Motion JPEG leaves out the standard's own Huffman tables, which stb_image_write also uses.
std::string with_standard_tables(std::string_view jpeg) {
  const std::string sample = encode_image(blank_image(8, 8, 3), "sample.jpg");
  const std::size_t tables = sample.find("\xff\xc4");
  return std::string(jpeg).insert(2, sample, tables, 2 + Bytes{sample, true}.number(tables + 2, 2));
}

std::string ending_of(const std::filesystem::path& path) {
  std::string ending = path.extension();
  for (char& letter : ending)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return ending;
}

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
/// before 2.28 writes past its arrays.
std::string_view scan_segments(std::string_view jpeg) {
  constexpr std::size_t application_1 = 0xe1;
  std::string_view exif;
  const auto byte = [&](std::size_t at) -> std::size_t {
    return at < jpeg.size() ? static_cast<unsigned char>(jpeg[at]) : 0;
  };
  constexpr std::size_t huffman_tables = 0xc4;
  constexpr std::size_t end_of_image = 0xd9;

  for (std::size_t at = 0; at < jpeg.size(); at = jpeg.find('\xff', at + 1)) {
    const std::size_t marker = byte(at + 1);
    if (marker == end_of_image) break;
    // Stuffed bytes, restart markers and the start-of-image marker have no length field.
    if (marker < 0xc0 || marker == 0xff || (marker >= 0xd0 && marker < end_of_image)) continue;
    const std::size_t end = at + 2 + (byte(at + 2) << 8) + byte(at + 3);
    for (std::size_t table = at + 4; marker == huffman_tables && table < end;) {
      std::size_t codes = 0;
      for (int length = 1; length <= 16; ++length) codes += byte(table + length);
      if (codes > 256) throw Error("cannot decode the image: a Huffman table is damaged");
      table += 17 + codes;
    }
    const std::string_view content =
        jpeg.substr(0, end).substr(std::min({at + 4, end, jpeg.size()}));
    if (marker == application_1 && exif.empty() && content.starts_with(exif_magic)) exif = content;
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
    if (type == "eXIf") return png.substr(at + 8, bytes.number(at, 4));
  }
  return {};
}

}  // namespace

bool is_image(std::string_view file) {
  return file.starts_with(png_magic) || file.starts_with(jpeg_magic) ||
         file.starts_with(bmp_magic) || file.starts_with("GIF8") || is_pnm(file) || is_webp(file) ||
         is_tiff(file);
}

void check_image_size(std::int64_t height, std::int64_t width) {
  if (height < 1 || width < 1 || height > max_pixels / width) {
    throw Error(fmt::format("an image of {} x {} pixels is outside the limits of 1 to {} pixels",
                            width, height, max_pixels));
  }
}

Image blank_image(std::int64_t height, std::int64_t width, int channels) {
  check_image_size(height, width);
  return {static_cast<int>(height), static_cast<int>(width), channels,
          std::vector<std::uint8_t>(height * width * channels)};
}

Image decode_image(std::string_view file) {
  if (is_webp(file)) return decode_webp(file);
  if (is_tiff(file)) return decode_tiff(file);
  if (is_pnm(file)) check_pnm(file);
  // A file's own tables come later, and so replace these.
  const std::string completed = file.starts_with(jpeg_magic) ? with_standard_tables(file) : "";
  if (!completed.empty()) file = completed;
  constexpr int channels = 4;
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

bool names_picture(const std::filesystem::path& path) {
  constexpr std::array<std::string_view, 10> endings{".png",  ".jpg", ".jpeg", ".bmp", ".gif",
                                                     ".webp", ".tif", ".tiff", ".ppm", ".pgm"};
  return std::ranges::count(endings, ending_of(path)) > 0;
}

void check_encoding(const std::filesystem::path& path) {
  const std::string ending = ending_of(path);
  if (ending != ".png" && ending != ".jpg" && ending != ".jpeg" && ending != ".bmp")
    throw Error(
        fmt::format("cannot draw to {}: its name must end in .png, .jpg or .bmp", path.string()));
}

std::string encode_image(const Image& image, const std::filesystem::path& path) {
  const auto append = [](void* to, void* bytes, int count) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), count);
  };
  const auto& [height, width, channels, pixels] = image;
  const std::string ending = ending_of(path);
  std::string file;
  constexpr int quality = 92;
  const int written =
      ending == ".png"
          ? stbi_write_png_to_func(append, &file, width, height, channels, pixels.data(), 0)
      : ending == ".bmp"
          ? stbi_write_bmp_to_func(append, &file, width, height, channels, pixels.data())
          : stbi_write_jpg_to_func(append, &file, width, height, channels, pixels.data(), quality);
  if (written == 0) throw Error(fmt::format("cannot encode {}", path.string()));
  return file;
}

}  // namespace fuselet::cli
