#include "common/settings.h"

#include <strings.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>

namespace fuselet::plugin {
namespace {

[[noreturn]] void refuse(std::string_view key, std::string_view value, std::string_view expected) {
  throw Error("Fuselet's option " + std::string(key) + " is \"" + std::string(value) +
              "\", but must be " + std::string(expected));
}

bool read_flag(std::string_view key, const std::string& value) {
  if (value == "1" || strcasecmp(value.c_str(), "true") == 0) return true;
  if (value == "0" || strcasecmp(value.c_str(), "false") == 0) return false;
  refuse(key, value, "0, 1, false or true");
}

}  // namespace

Settings::Settings() {
  const char* setting = std::getenv("FUSELET_PLUGIN_LOG");
  is_logging = setting != nullptr && *setting != 0 && std::string_view(setting) != "0";
}

void Settings::set(std::string_view key, std::string_view value) {
  if (key == "backend") {
    if (value != "cpu" && value != "opencl" && value != "reference")
      refuse(key, value, "cpu, opencl or reference");
    load.backend = value;
  } else if (key == "device") {
    load.device = value;
  } else if (key == "threads") {
    const auto [end, error] = std::from_chars(value.begin(), value.end(), load.threads);
    if (error != std::errc{} || end != value.end() || load.threads < 0)
      refuse(key, value, "a count");
  } else if (key == "fast_math") {
    load.fast_math = read_flag(key, std::string(value));
  } else if (key == "half_precision") {
    load.half_precision = read_flag(key, std::string(value));
  } else if (key == "log") {
    is_logging = read_flag(key, std::string(value));
  } else {
    throw Error("Fuselet has no option \"" + std::string(key) +
                "\"; it has backend, device, threads, fast_math, half_precision and log");
  }
}

void Settings::log(const std::string& line) const {
  if (is_logging) std::fprintf(stderr, "fuselet: %s\n", line.c_str());
}

}  // namespace fuselet::plugin
