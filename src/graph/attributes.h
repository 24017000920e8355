// Walks the fields of an operator's struct, so that none needs code to be printed or digested.
#pragma once

#include <bit>
#include <string>
#include <type_traits>

#include "base/digest.h"
#include "base/extent.h"
#include "base/function_ref.h"
#include "base/text.h"

namespace fuselet {
namespace detail {

struct AnyField {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <class T, class... Fields>
constexpr size_t field_count() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return field_count<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// Calls `visit` with each element of a range, or each field of a plain struct.
template <class T, class Visitor>
void for_each_part(const T& whole, const Visitor& visit) {
  const auto each = [&](const auto&... parts) { (visit(parts), ...); };
  if constexpr (requires { whole.begin(); }) {
    for (const auto& element : whole) visit(element);
  } else if constexpr (requires { *whole; }) {
    if (whole) visit(*whole);
  } else if constexpr (constexpr size_t count = field_count<T>(); count == 1) {
    const auto& [a] = whole;
    each(a);
  } else if constexpr (count == 2) {
    const auto& [a, b] = whole;
    each(a, b);
  } else if constexpr (count == 3) {
    const auto& [a, b, c] = whole;
    each(a, b, c);
  } else if constexpr (count == 4) {
    const auto& [a, b, c, d] = whole;
    each(a, b, c, d);
  } else if constexpr (count == 5) {
    const auto& [a, b, c, d, e] = whole;
    each(a, b, c, d, e);
  } else if constexpr (count == 6) {
    const auto& [a, b, c, d, e, f] = whole;
    each(a, b, c, d, e, f);
  } else if constexpr (count == 7) {
    const auto& [a, b, c, d, e, f, g] = whole;
    each(a, b, c, d, e, f, g);
  } else if constexpr (count == 8) {
    const auto& [a, b, c, d, e, f, g, h] = whole;
    each(a, b, c, d, e, f, g, h);
  } else if constexpr (count == 9) {
    const auto& [a, b, c, d, e, f, g, h, i] = whole;
    each(a, b, c, d, e, f, g, h, i);
  } else {
    static_assert(count == 0, "group the attributes into structs of at most nine fields");
  }
}

/// Collects printed parts, as far as there is room.
class PrintedParts {
 public:
  /// Whether the next part is wanted. The first that is not leaves a mark.
  bool has_room();
  void add(std::string_view part);
  [[nodiscard]] std::string in_braces() const;

 private:
  std::vector<std::string> parts_;
};

}  // namespace detail

/// An attribute with `is_opaque`, such as a graph, is not walked. Its operator must not fold.
template <class T>
concept Opaque = T::is_opaque;

using ExtentVisitor = FunctionRef<void(const Extent&)>;

/// Calls `visit` with each `Extent` among the attributes.
template <class T>
void for_each_extent(const T& value, ExtentVisitor visit) {
  if constexpr (std::is_same_v<T, Extent>) {
    visit(value);
  } else if constexpr (!std::is_arithmetic_v<T> && !std::is_enum_v<T> && !Opaque<T>) {
    detail::for_each_part(value, [&](const auto& part) { for_each_extent(part, visit); });
  }
}

template <class T>
void digest_attributes(const T& value, Digest& digest) {
  if constexpr (std::is_floating_point_v<T>) {
    digest.add(std::bit_cast<uint64_t>(static_cast<double>(value)));
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    digest.add(static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, Extent>) {
    digest.add(static_cast<uint64_t>(value.seen()));
  } else if constexpr (!Opaque<T>) {
    uint64_t parts = 0;
    detail::for_each_part(value, [&](const auto& part) {
      digest_attributes(part, digest);
      ++parts;
    });
    digest.add(parts);
  }
}

/// The fields in order, in braces. Long lists are cut.
template <class T>
std::string print_attributes(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || requires { to_text(value); }) {
    return text("{}", value);
  } else if constexpr (std::is_enum_v<T>) {
    return std::to_string(static_cast<int>(value));
  } else {
    detail::PrintedParts parts;
    detail::for_each_part(value, [&](const auto& part) {
      if (parts.has_room()) parts.add(print_attributes(part));
    });
    return parts.in_braces();
  }
}

}  // namespace fuselet
