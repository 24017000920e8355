// What all functions of the C interface share: their handles, and how they report a failure.
#pragma once

#include <fuselet/fuselet.h>
#include <fuselet/fuselet_c.h>

#include <cstdio>
#include <new>

#include "base/text.h"

// This name is the C interface's.
struct fuselet_options {
  fuselet::LoadOptions options;
};

namespace fuselet::c {

struct InvalidArgument : Error {
  using Error::Error;
};

/// Of a fixed size, so that reporting cannot fail.
inline thread_local char latest_message[4096];

template <class Action>
fuselet_status guarded(const Action& action) noexcept {
  const auto failure = [](fuselet_status status, const char* message) {
    std::snprintf(latest_message, sizeof(latest_message), "%s", message);
    return status;
  };
  try {
    action();
    return FUSELET_OK;
  } catch (const InvalidArgument& error) {
    return failure(FUSELET_INVALID_ARGUMENT, error.what());
  } catch (const Stopped& error) {
    return failure(FUSELET_STOPPED, error.what());
  } catch (const std::bad_alloc&) {
    return failure(FUSELET_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    const bool lacks_memory =
        std::string_view(error.what()).find("out of memory") != std::string_view::npos;
    return failure(lacks_memory ? FUSELET_OUT_OF_MEMORY : FUSELET_ERROR, error.what());
  }
}

template <class... Args>
void expect(bool condition, std::string_view pattern, const Args&... args) {
  if (!condition) throw InvalidArgument(text(pattern, args...));
}

template <class T>
T* present(T* pointer, std::string_view name) {
  expect(pointer != nullptr, "{} is null", name);
  return pointer;
}

/// Copies the caller's description into a view, whose capacity it keeps.
void take_input(const fuselet_tensor& given, TensorView& view);
Frame to_frame(const fuselet_frame& given);

}  // namespace fuselet::c
