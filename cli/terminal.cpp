#include "terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <set>

namespace fuselet::cli {

std::string printable(std::string_view text) {
  std::string result;
  unsigned char previous = 0;
  for (const unsigned char c : text) {
    if (previous == 0xc2 && c >= 0x80 && c < 0xa0) {  // U+0080 to U+009F are controls too.
      result.replace(result.size() - 1, 1, fmt::format("\\u{:04x}", c));
    } else if (c < 0x20 || c == 0x7f) {
      result += fmt::format("\\x{:02x}", c);
    } else {
      result += static_cast<char>(c);
    }
    previous = c;
  }
  return result;
}

void note(std::string_view message) {
  // The library's longer messages are lists, so line ends stay.
  std::string text = "fuselet: ";
  for (std::size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = message.find('\n', start);
    text += printable(message.substr(start, end - start)) + '\n';
  }
  show_progress({});
  std::fputs(text.c_str(), stderr);
}

void note_once(const std::string& message) {
  static std::set<std::string> said;
  if (said.insert(message).second) note(message);
}

void show_progress(std::string_view line) {
  static bool is_shown = false;
  if ((line.empty() && !is_shown) || isatty(STDERR_FILENO) == 0) return;
  fmt::print(stderr, "\r\x1b[K{}", line);
  is_shown = !line.empty();
}

}  // namespace fuselet::cli
