#include "graph/attributes.h"

namespace fuselet::detail {

bool PrintedParts::has_room() {
  constexpr int most_parts = 8;
  if (count_ == most_parts) add("...");
  return count_ < most_parts;
}

void PrintedParts::add(std::string_view part) {
  if (count_++ > 0) joined_ += ", ";
  joined_ += part;
}

std::string PrintedParts::in_braces() const { return "{" + joined_ + "}"; }

}  // namespace fuselet::detail
