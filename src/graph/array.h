// Dense tensors in memory, as reference code sees them.
#pragma once

#include <span>

#include "graph/tensor_type.h"

namespace fuselet {

template <class Byte>
struct BasicArray {
  /// Null for an operand that is left out.
  const TensorType* type = nullptr;
  Byte* data = nullptr;

  explicit operator bool() const { return type != nullptr; }
  [[nodiscard]] DataType dtype() const { return type->dtype; }
  [[nodiscard]] const Shape& shape() const { return type->shape; }
  [[nodiscard]] int64_t size() const { return type->size(); }

  /// The elements, which must be of type `T`.
  template <class T>
  [[nodiscard]] auto* as() const {
    return reinterpret_cast<std::conditional_t<std::is_const_v<Byte>, const T, T>*>(data);
  }

  /// All elements as `double` or `int64_t`, or `count` zeros if the operand is left out.
  template <class Wide>
  [[nodiscard]] std::vector<Wide> read(int64_t count = 0) const {
    std::vector<Wide> elements(type != nullptr ? size() : count);
    if (type != nullptr) read_elements(dtype(), data, 1, std::span(elements));
    return elements;
  }

  /// Sets all elements from `double` or `int64_t`.
  template <class Wide>
  void write(const std::vector<Wide>& elements) const {
    write_elements(std::span(elements), dtype(), data);
  }
};

using Array = BasicArray<const std::byte>;
using MutableArray = BasicArray<std::byte>;
using Inputs = std::span<const Array>;
using Outputs = std::span<const MutableArray>;

/// Calls `body` with a `double` for a float type and with an `int64_t` otherwise.
template <class Body>
void with_wide_type(DataType dtype, const Body& body) {
  if (is_float(dtype)) {
    body(double{});
  } else {
    body(int64_t{});
  }
}

/// `sum + a * b`, wrapping on integers.
inline double multiply_add(double sum, double a, double b) { return sum + a * b; }
inline int64_t multiply_add(int64_t sum, int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(sum) +
                              static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

}  // namespace fuselet
