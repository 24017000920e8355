#include "nnapi/status.h"

#include <cstdio>
#include <cstdlib>

namespace fuselet::nnapi {

bool is_logging() {
  static const bool on = [] {
    const char* setting = std::getenv("FUSELET_NNAPI_LOG");
    return setting != nullptr && *setting != 0 && std::string_view(setting) != "0";
  }();
  return on;
}

void log_line(std::string_view line) {
  if (is_logging())
    std::fprintf(stderr, "nnapi: %.*s\n", static_cast<int>(line.size()), line.data());
}

int guarded(const char* function, std::initializer_list<Needed> needed,
            FunctionRef<void()> body) noexcept {
  const auto refused = [&](int code, const char* reason, const char* more = "") {
    if (is_logging()) std::fprintf(stderr, "nnapi: %s: %s%s\n", function, reason, more);
    return code;
  };
  for (const Needed& each : needed) {
    if (each.pointer == nullptr && each.count > 0)
      return refused(ANEURALNETWORKS_UNEXPECTED_NULL, each.name, " is null");
  }
  try {
    body();
    return ANEURALNETWORKS_NO_ERROR;
  } catch (const Failure& failure) {
    return refused(failure.code, failure.what());
  } catch (const Error& error) {
    return refused(ANEURALNETWORKS_BAD_DATA, error.what());
  } catch (const std::bad_alloc&) {
    return refused(ANEURALNETWORKS_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return refused(ANEURALNETWORKS_OP_FAILED, error.what());
  }
}

}  // namespace fuselet::nnapi
