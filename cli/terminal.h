// Notes and progress on standard error, and text that is safe to show on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace fuselet::cli {

/// Spells out the control characters in `text`, so that a model's names cannot drive a terminal.
std::string printable(std::string_view text);

/// Prints a message on standard error. On a terminal, it first clears the line of progress.
void note(std::string_view message);
/// Prints a message only the first time, so that it is not repeated for each of many files.
void note_once(const std::string& message);

/// Rewrites the last line of standard error, if that is a terminal. An empty `line` clears it.
void show_progress(std::string_view line);

}  // namespace fuselet::cli
