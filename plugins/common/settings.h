// The options that a host passes to a plug-in, and the log that they can turn on.
#pragma once

#include <fuselet/fuselet.h>

#include <string>
#include <string_view>

namespace fuselet::plugin {

struct Settings {
  /// Starts with the defaults, and with the log on if `FUSELET_PLUGIN_LOG` says so.
  Settings();

  /// Throws `Error` for an unknown option, or for a value that it cannot have.
  void set(std::string_view key, std::string_view value);
  /// Writes a line to the standard error, if the log is on.
  void log(const std::string& line) const;

  LoadOptions load;
  bool is_logging = false;
};

}  // namespace fuselet::plugin
