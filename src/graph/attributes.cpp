#include "graph/attributes.h"

namespace fuselet::detail {

bool PrintedParts::has_room() {
  constexpr size_t most_parts = 8;
  if (parts_.size() == most_parts) add("...");
  return parts_.size() < most_parts;
}

void PrintedParts::add(std::string_view part) { parts_.emplace_back(part); }

std::string PrintedParts::in_braces() const { return "{" + join(parts_) + "}"; }

}  // namespace fuselet::detail
