// Formatting of messages, and the way to throw one.
#pragma once

#include <fuselet/tensor.h>

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>

namespace fuselet {

/// "[1, 56, 56, 24]".
std::string to_text(const Shape& shape);
inline std::string_view to_text(DataType dtype) { return name_of(dtype); }

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");

/// Of ASCII letters only.
std::string lower_case(std::string_view words);

namespace detail {

template <class T>
decltype(auto) formattable(const T& value) {
  if constexpr (requires { to_text(value); }) {
    return to_text(value);
  } else {
    return (value);
  }
}

std::string fill_pattern(std::string_view pattern, fmt::format_args arguments);

}  // namespace detail

/// Like `fmt::format`, and also prints whatever has a `to_text`.
template <class... Args>
std::string text(std::string_view pattern, const Args&... args) {
  return [&](const auto&... ready) {
    return detail::fill_pattern(pattern, fmt::make_format_args(ready...));
  }(detail::formattable(args)...);
}

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view pattern, const Args&... args) {
  throw Error(text(pattern, args...));
}

/// Throws `Error` unless `condition` holds.
template <class... Args>
void require(bool condition, std::string_view pattern, const Args&... args) {
  if (!condition) fail(pattern, args...);
}

}  // namespace fuselet
