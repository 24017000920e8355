// The shapes that ranges in `--shape` stand for, such as 1x3x48x100..400.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace fuselet::cli {

/// Every combination of the ranges' values. Equal ranges always have the same value, so that
/// inputs such as tokens and their mask stay as long as each other.
class ShapeSeries {
 public:
  /// Takes the `--shape` arguments. Throws `Error` if a range is malformed.
  explicit ShapeSeries(const std::vector<std::string>& arguments);

  /// The number of combinations, which is 1 if there is no range.
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Returns the arguments for the run of this number, with a value in place of each range. Run 0
  /// has the smallest values. Any `size()` runs in a row all differ, and any few of them are spread
  /// over the ranges.
  [[nodiscard]] std::vector<std::string> arguments_for(std::int64_t run) const;

 private:
  struct Range {
    std::int64_t first = 0;
    std::int64_t step = 1;
    std::int64_t count = 1;

    bool operator==(const Range&) const = default;
  };
  /// A part of an argument is either plain text or a position in `ranges_`.
  using Part = std::variant<std::string, std::size_t>;

  /// Parses FIRST..LAST or FIRST..LAST:STEP, and returns the range's position in `ranges_`.
  std::size_t add_range(const std::string& text);

  std::vector<std::vector<Part>> arguments_;
  std::vector<Range> ranges_;
  std::int64_t size_ = 1;
  /// How many combinations lie between one run and the next.
  std::int64_t stride_ = 1;
};

}  // namespace fuselet::cli
