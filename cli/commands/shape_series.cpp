#include "commands/shape_series.h"

#include <fmt/format.h>
#include <fuselet/error.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "commands/inputs.h"

namespace fuselet::cli {

ShapeSeries::ShapeSeries(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    // The input's name may hold any character.
    std::size_t start = argument.rfind('=') + 1;
    std::vector<Part>& parts = arguments_.emplace_back(1, argument.substr(0, start));
    for (std::size_t end = start; end < argument.size(); start = end + 1) {
      end = std::min(argument.find('x', start), argument.size());
      const std::string extent = argument.substr(start, end - start);
      parts.push_back(extent.find("..") == std::string::npos ? Part(extent) : add_range(extent));
      parts.emplace_back(argument.substr(end, 1));
    }
  }
  // Multiples of the golden ratio spread most evenly. A stride that shares no factor with the size
  // reaches every combination before it repeats one.
  stride_ = std::llround(size_ / std::numbers::phi);
  while (std::gcd(stride_, size_) != 1) ++stride_;
}

std::size_t ShapeSeries::add_range(const std::string& text) {
  const std::size_t dots = text.find("..");
  const std::size_t colon = std::min(text.find(':', dots), text.size());
  const auto first = parse_extent(text.substr(0, dots));
  const auto last = parse_extent(text.substr(dots + 2, colon - dots - 2));
  const auto step = parse_extent(colon == text.size() ? "1" : text.substr(colon + 1));
  if (!first || !last || !step || *last < *first || *step == 0) {
    throw Error(fmt::format(
        "--shape takes rising ranges such as 100..400, or 160..320:32 with a step, not \"{}\"",
        text));
  }
  // The limit keeps the product of a run's number and the stride within 64 bits.
  constexpr std::int64_t most_shapes = 1'000'000'000;
  const Range range{*first, *step, std::min((*last - *first) / *step, most_shapes) + 1};
  const std::size_t position = std::ranges::find(ranges_, range) - ranges_.begin();
  if (position == ranges_.size()) {
    ranges_.push_back(range);
    size_ *= range.count;
    if (size_ > most_shapes) throw Error("the ranges of --shape hold over a billion shapes");
  }
  return position;
}

std::vector<std::string> ShapeSeries::arguments_for(std::int64_t run) const {
  std::vector<std::string> values;
  std::int64_t combination = run % size_ * stride_ % size_;
  for (const Range& range : ranges_) {
    values.push_back(std::to_string(range.first + combination % range.count * range.step));
    combination /= range.count;
  }
  std::vector<std::string> arguments;
  for (const std::vector<Part>& parts : arguments_) {
    std::string& argument = arguments.emplace_back();
    for (const Part& part : parts) {
      const auto* range = std::get_if<std::size_t>(&part);
      argument += range != nullptr ? values[*range] : std::get<std::string>(part);
    }
  }
  return arguments;
}

}  // namespace fuselet::cli
