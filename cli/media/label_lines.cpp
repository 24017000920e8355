#include "media/label_lines.h"

#include <fmt/format.h>
#include <fuselet/error.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <initializer_list>

namespace fuselet::cli {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::string_view decimal_digits = "0123456789";

std::string_view trimmed(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

Lines split_lines(std::string_view text) {
  text = trimmed(text);
  Lines lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.push_back(trimmed(line));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<std::size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
  }
  return lines;
}

/// Splits a line of CSV into its cells. Within quotes, a separator is text and two quotes stand for
/// one.
std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (is_quoted && line.substr(i).starts_with("\"\"")) {
      cells.back() += line[i++];
    } else if (line[i] == '"' && (is_quoted || cells.back().empty())) {
      is_quoted = !is_quoted;
    } else if (line[i] == separator && !is_quoted) {
      cells.emplace_back();
    } else if (line[i] != ' ' || !cells.back().empty()) {
      cells.back() += line[i];
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

std::string unquoted(std::string_view name) {
  const bool is_quoted = name.size() > 2 && name.front() == '"' && name.back() == '"';
  return is_quoted ? split_cells(name, '\n').front() : std::string(name);
}

void add_label(Labels& labels, std::size_t number, std::string name, std::size_t line) {
  if (!labels.emplace(number, std::move(name)).second)
    throw Error(fmt::format("line {} gives class {} a second name", line + 1, number));
}

/// Finds the column with one of `titles`, trying them in order. Returns `header.size()` if none
/// has.
std::size_t find_column(const std::vector<std::string>& header,
                        std::initializer_list<std::string_view> titles) {
  for (const std::string_view title : titles) {
    const auto found = std::ranges::find(header, title);
    if (found != header.end()) return found - header.begin();
  }
  return header.size();
}

/// Reads a table whose first line has the columns' titles. Returns nothing if the file is not such
/// a table, or if no column holds names.
std::optional<Labels> labels_from_table(const Lines& lines) {
  const std::size_t first_separator = lines[0].find_first_of(",;\t");
  if (first_separator == std::string_view::npos) return {};
  const char separator = lines[0][first_separator];
  std::string titles;
  for (const unsigned char c : lines[0]) {
    if (c != '_' && c != ' ') titles += static_cast<char>(std::tolower(c));
  }
  const std::vector<std::string> header = split_cells(titles, separator);
  const std::size_t names =
      find_column(header, {"displayname", "classname", "labelname", "name", "label", "class"});
  const std::size_t numbers = find_column(header, {"index", "classid", "labelid", "id"});
  if (names == header.size() || class_number(header[0])) return {};
  if (numbers == header.size())
    throw Error(R"(it is a table, but no column is titled "index" or "id" to number the classes)");
  Labels labels;
  for (std::size_t line = 1; line < lines.size(); ++line) {
    const std::vector<std::string> cells = split_cells(lines[line], separator);
    if (std::ranges::all_of(cells, &std::string::empty)) continue;
    const auto number = cells.size() == header.size() ? class_number(cells[numbers]) : std::nullopt;
    if (!number) {
      throw Error(fmt::format("line {} is not a row of {} cells with a number under \"{}\"",
                              line + 1, header.size(), header[numbers]));
    }
    add_label(labels, *number, cells[names], line);
  }
  return labels;
}

struct NumberedLine {
  std::size_t number = 0;
  std::string_view name{};
};

/// Reads "3 cat", "3: cat", "3,cat", "3. cat" and the like, but not "3.5 mm" or "3-way".
std::optional<NumberedLine> number_first(std::string_view line) {
  const std::size_t quotes = line.starts_with('"') ? 1 : 0;
  const std::size_t end = std::min(line.find_first_not_of(decimal_digits, quotes), line.size());
  const auto number = class_number(line.substr(quotes, end - quotes));
  if (!number || (quotes == 1 && !line.substr(end).starts_with('"'))) return {};
  const std::string_view rest = line.substr(end + quotes);
  for (const std::string_view mark : {":", ",", ";", "=", "|", ")", ". ", "- "}) {
    if (trimmed(rest).starts_with(mark))
      return NumberedLine{*number, trimmed(trimmed(rest).substr(mark.size()))};
  }
  if (trimmed(rest).size() == rest.size()) return {};
  return NumberedLine{*number, trimmed(rest)};
}

/// Reads "cat,3" and "cat: 3", but not "Boeing 747".
std::optional<NumberedLine> number_last(std::string_view line) {
  const std::size_t mark = line.find_last_of(":,;=\t");
  if (mark == std::string_view::npos) return {};
  const auto number = class_number(trimmed(line.substr(mark + 1)));
  if (!number) return {};
  return NumberedLine{*number, trimmed(line.substr(0, mark))};
}

/// Reads numbered lines. Returns nothing unless `parse` finds a number in most of them, and then
/// throws if any line lacks one.
std::optional<Labels> labels_from_numbers(const Lines& lines,
                                          std::optional<NumberedLine> (*parse)(std::string_view)) {
  std::size_t filled = 0;
  std::size_t numbered = 0;
  std::size_t lowest = SIZE_MAX;
  for (const std::string_view line : lines) {
    filled += line.empty() ? 0 : 1;
    if (const auto parsed = parse(line)) {
      ++numbered;
      lowest = std::min(lowest, parsed->number);
    }
  }
  // In a list of speed limits, such as "30 km/h", no number is small enough to be a class's.
  if (2 * numbered <= filled || lowest > filled) return {};
  Labels labels;
  for (std::size_t line = 0; line < lines.size(); ++line) {
    if (lines[line].empty()) continue;
    const auto parsed = parse(lines[line]);
    if (!parsed) {
      throw Error(
          fmt::format("line {} has no class number, but most lines do: give each line one, or "
                      "none. If the numbers belong to the names, use a JSON list",
                      line + 1));
    }
    add_label(labels, parsed->number, unquoted(parsed->name), line);
  }
  return labels;
}

}  // namespace

std::optional<std::size_t> class_number(std::string_view digits) {
  std::int32_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end() || number < 0) return {};
  return number;
}

Labels labels_from_lines(std::string_view text) {
  const Lines lines = split_lines(text);
  if (lines.empty()) return {};

  if (auto table = labels_from_table(lines)) return std::move(*table);
  for (const auto parse : {number_first, number_last}) {
    if (auto numbered = labels_from_numbers(lines, parse)) return std::move(*numbered);
  }
  Labels labels;
  for (const std::string_view line : lines) labels.emplace(labels.size(), unquoted(line));
  return labels;
}

}  // namespace fuselet::cli
