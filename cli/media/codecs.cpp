#include "media/codecs.h"

#include <fuselet/error.h>

#include <memory>

#include "files.h"
#include "media/bytes.h"
#include "media/memory_file.h"
#include "media/orientation.h"

#ifdef FUSELET_READS_WEBP
#include <webp/decode.h>
#endif
#ifdef FUSELET_READS_TIFF
#include <tiffio.h>
#endif

namespace fuselet::cli {

#ifdef FUSELET_READS_WEBP

Image decode_webp(std::string_view file) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(file.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(bytes, file.size(), &features) != VP8_STATUS_OK)
    throw Error("cannot decode the image: its header is damaged");
  if (features.has_animation != 0)
    throw Error("the WebP file is an animation; save one of its frames as a picture");
  Image image = blank_image(features.height, features.width, 4);
  if (WebPDecodeRGBAInto(bytes, file.size(), image.pixels.data(), image.pixels.size(),
                         image.width * 4) == nullptr)
    throw Error("cannot decode the image: it is cut off or damaged");
  // After a header of 12 bytes, each chunk has its type, its length, and its content padded to two.
  for (std::uint64_t at = 12, length = 0; at + 8 <= file.size(); at += 8 + length + length % 2) {
    length = Bytes{file}.number(at + 4, 4);
    if (file.substr(at, 4) == "EXIF") return upright(std::move(image), file.substr(at + 8, length));
  }
  return image;
}

#else

Image decode_webp(std::string_view /*file*/) { refuse_without("libwebp"); }

#endif

#ifdef FUSELET_READS_TIFF

Image decode_tiff(std::string_view file) {
  TIFFSetErrorHandler(nullptr);
  TIFFSetWarningHandler(nullptr);
  MemoryFile source{file};
  const std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff(
      TIFFClientOpen(
          "", "rm", &source, MemoryFile::read<tmsize_t>,
          [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, MemoryFile::seek<toff_t>,
          [](thandle_t) { return 0; }, MemoryFile::size<toff_t>, nullptr, nullptr),
      TIFFClose);
  if (!tiff) throw Error("cannot decode the image: it is cut off or damaged");
  std::array<char, 1024> reason{};
  TIFFRGBAImage reader{};
  if (TIFFRGBAImageBegin(&reader, tiff.get(), 1, reason.data()) == 0)
    throw Error(std::string("cannot decode the image: ") + reason.data());
  const std::unique_ptr<TIFFRGBAImage, decltype(&TIFFRGBAImageEnd)> ending(&reader,
                                                                           TIFFRGBAImageEnd);
  // libtiff can only mirror, so the rows are taken as they lie and turned afterwards.
  reader.req_orientation = reader.orientation;
  Image image = blank_image(reader.height, reader.width, 4);
  if (TIFFRGBAImageGet(&reader, reinterpret_cast<std::uint32_t*>(image.pixels.data()), reader.width,
                       reader.height) == 0)
    throw Error("cannot decode the image: it is cut off or damaged");
  return upright(std::move(image), file);
}

#else

Image decode_tiff(std::string_view /*file*/) { refuse_without("libtiff"); }

#endif

}  // namespace fuselet::cli
