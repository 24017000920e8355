#include "media/orientation.h"

#include <algorithm>

#include "media/bytes.h"

namespace fuselet::cli {
namespace {

std::uint64_t orientation_in(std::string_view exif) {
  constexpr std::uint64_t orientation_tag = 0x112;
  // Some writers keep the prefix that the data has in a JPEG.
  if (exif.starts_with(exif_magic)) exif.remove_prefix(exif_magic.size());
  const Bytes tiff{exif, exif.starts_with("MM")};
  const std::uint64_t directory = tiff.number(4, 4);
  for (std::uint64_t i = 0; i < tiff.number(directory, 2); ++i) {
    const std::uint64_t entry = directory + 2 + 12 * i;
    if (tiff.number(entry, 2) == orientation_tag) return tiff.number(entry + 8, 2);
  }
  return 1;
}

}  // namespace

Image upright(Image image, std::string_view exif) {
  const std::uint64_t code = orientation_in(exif);
  if (code < 2 || code > 8) return image;
  const bool transposes = code >= 5;
  const bool flips_columns = code == 2 || code == 3 || code == 7 || code == 8;
  const bool flips_rows = code == 3 || code == 4 || code == 6 || code == 7;
  Image turned{transposes ? image.width : image.height, transposes ? image.height : image.width,
               image.channels, std::vector<std::uint8_t>(image.pixels.size())};
  const std::uint8_t* from = image.pixels.data();
  for (int row = 0; row < image.height; ++row) {
    for (int column = 0; column < image.width; ++column, from += image.channels) {
      const std::size_t y = flips_rows ? image.height - 1 - row : row;
      const std::size_t x = flips_columns ? image.width - 1 - column : column;
      const std::size_t at = transposes ? x * turned.width + y : y * turned.width + x;
      std::copy_n(from, image.channels, &turned.pixels[at * image.channels]);
    }
  }
  return turned;
}

}  // namespace fuselet::cli
