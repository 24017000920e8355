// The library's one copy of {fmt}, which is compiled in so that it needs no libfmt at run time.
#include <fmt/format.h>

#include "base/text.h"

namespace fuselet {

std::string detail::fill_pattern(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace fuselet
