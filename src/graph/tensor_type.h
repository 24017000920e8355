// What is known of a tensor apart from its elements.
#pragma once

#include "base/dtype.h"
#include "base/text.h"

namespace fuselet {

struct TensorType {
  DataType dtype = DataType::float32;
  Shape shape{};
  Quantization quantization{};

  [[nodiscard]] int rank() const { return static_cast<int>(shape.size()); }
  [[nodiscard]] int64_t size() const { return product(shape, 0, shape.size()); }
  [[nodiscard]] int64_t bytes() const { return size() * static_cast<int64_t>(size_of(dtype)); }

  /// The same elements in another shape. Quantisation per channel does not carry over.
  [[nodiscard]] TensorType with_shape(Shape other) const;

  /// Throws unless the shape is within the limits and the quantisation fits it.
  void validate() const;

  bool operator==(const TensorType&) const = default;
};

using Types = std::vector<TensorType>;

/// "int8[1, 56, 56, 24]", followed by any quantisation.
std::string to_text(const TensorType& type);

}  // namespace fuselet
