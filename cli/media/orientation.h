// Turns a photograph the way that its camera was held.
#pragma once

#include "media/image.h"

namespace fuselet::cli {

/// `exif` is the EXIF data of a JPEG or a PNG. If it says nothing of use, nothing changes.
Image upright(Image image, std::string_view exif);

}  // namespace fuselet::cli
