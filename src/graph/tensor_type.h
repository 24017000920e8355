// What is known of a tensor apart from its elements.
#pragma once

#include "base/dtype.h"
#include "base/extent.h"
#include "base/text.h"

namespace fuselet {

struct ValueType;

struct TensorType {
  DataType dtype = DataType::float32;
  Shape shape{};
  Quantization quantization{};

  operator ValueType() const;  // NOLINT(google-explicit-constructor)

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int64_t size() const { return product(shape, 0, shape.size()); }
  [[nodiscard]] int64_t bytes() const { return size() * static_cast<int64_t>(size_of(dtype)); }

  /// Throws unless the shape is within the limits and the quantisation fits it.
  void validate() const;

  bool operator==(const TensorType&) const = default;
};

using TensorTypes = std::vector<TensorType>;

/// The type of a value in a graph, whose extents may be open.
struct ValueType {
  DataType dtype = DataType::float32;
  Extents shape{};
  Quantization quantization{};

  /// Pins the extents.
  operator TensorType() const {  // NOLINT(google-explicit-constructor)
    return {dtype, shape, quantization};
  }
  [[nodiscard]] TensorType seen() const { return {dtype, shape.seen(), quantization}; }

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] Extent size() const { return product(shape, 0, shape.size()); }
  [[nodiscard]] Extent bytes() const { return size() * size_of(dtype); }

  /// This type with another shape. Quantisation per channel does not carry over.
  [[nodiscard]] ValueType with_shape(Extents other) const;

  /// As that of `TensorType`, with guards that keep other shapes valid too.
  void validate() const;
};

using Types = std::vector<ValueType>;

/// For all shapes.
inline bool same(const ValueType& a, const ValueType& b) {
  return a.dtype == b.dtype && same(a.shape, b.shape) && a.quantization == b.quantization;
}

inline TensorType::operator ValueType() const { return {dtype, shape, quantization}; }

/// "int8[1, 56, 56, 24]", followed by any quantisation.
std::string to_text(const TensorType& type);
inline std::string to_text(const ValueType& type) { return to_text(type.seen()); }

}  // namespace fuselet
