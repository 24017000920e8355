// Notes and progress on standard error, and text that is safe to show on a terminal.
#pragma once

#include <string>
#include <string_view>

namespace fuselet::cli {

/// `text` with control characters spelled out, so that a model's names cannot drive a terminal.
std::string printable(std::string_view text);

/// On a terminal, it replaces the line of progress.
void note(std::string_view message);
/// For what would be said again of each file.
void note_once(const std::string& message);

/// Rewrites the last line of standard error, if that is a terminal. An empty `line` clears it.
void show_progress(std::string_view line);

}  // namespace fuselet::cli
