// From exceptions to result codes, and the log.
#pragma once

#include <NeuralNetworks.h>

#include <utility>

#include "base/function_ref.h"
#include "base/text.h"

namespace fuselet::nnapi {

/// An error with its own code. Any other `Error` is BAD_DATA.
struct Failure : Error {
  Failure(int result, const std::string& message) : Error(message), code(result) {}
  int code;
};

/// Whether FUSELET_NNAPI_LOG is on.
bool is_logging();
void log_line(std::string_view line);

struct Needed {
  const void* pointer;
  const char* name;
  /// An array of no elements may be null.
  size_t count = 1;
};

/// Runs the body of a C function, unless one of its arguments is null.
int guarded(const char* function, std::initializer_list<Needed> needed,
            FunctionRef<void()> body) noexcept;

/// As above, for a function that makes a handle. The handle is null after a failure.
template <class Handle, class Make>
int created(const char* function, Handle** handle, std::initializer_list<Needed> needed,
            const Make& make) noexcept {
  if (handle == nullptr) return guarded(function, {{handle, "the place for the result"}}, [] {});
  *handle = nullptr;
  return guarded(function, needed, [&] { *handle = new Handle{make()}; });
}

inline void require_state(bool condition, const char* message) {
  if (!condition) throw Failure(ANEURALNETWORKS_BAD_STATE, message);
}

/// `all[index]`, with a check of the index, which comes from the caller.
template <class All>
auto& element_at(All& all, int64_t index, std::string_view kind) {
  require(index >= 0 && index < std::ssize(all), "there is no {} {}, as there are {}", kind, index,
          all.size());
  return all[index];
}

}  // namespace fuselet::nnapi
