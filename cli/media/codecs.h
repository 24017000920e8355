// The kinds of picture that have a library of their own. Both give four channels.
#pragma once

#include "media/image.h"

namespace fuselet::cli {

Image decode_webp(std::string_view file);
/// The first page, upright.
Image decode_tiff(std::string_view file);

}  // namespace fuselet::cli
