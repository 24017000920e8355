// Turns a photograph the way that its camera was held.
#pragma once

#include "media/image.h"

namespace fuselet::cli {

inline constexpr std::string_view exif_magic("Exif\0\0", 6);

/// Turns and mirrors the image as the EXIF data of its file says. If that has no valid orientation,
/// the image is unchanged.
Image upright(Image image, std::string_view exif);

}  // namespace fuselet::cli
