// Tensors that the command owns, and their elements as real numbers.
#pragma once

#include <fuselet/descriptions.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace fuselet::cli {

struct Tensor {
  DataType dtype = DataType::float32;
  Shape shape{};
  std::vector<std::byte> bytes{};
  /// Of the input that it is for.
  std::string name{};
};

/// Returns a tensor's size in bytes. Throws `Error` if that is too large to address.
std::size_t byte_size(DataType dtype, const Shape& shape);

/// Formats a type and a shape, such as "float32 [1, 10]". An open extent is shown as "?".
std::string describe(DataType dtype, const Shape& shape);

/// Formats a declared tensor with its open extents by name, such as "float32 [batch, 10]". An open
/// extent without a name is shown as "?".
std::string describe(const TensorInfo& tensor);

/// Returns a tensor's elements as dequantised numbers. A complex element gives its magnitude.
std::vector<double> real_values(const TensorView& tensor, const Quantization& quantization);

/// Stores `values` as a tensor, quantised if need be. Integers are rounded and clamped to their
/// type.
Tensor from_real_values(std::span<const float> values, DataType dtype, const Shape& shape,
                        const Quantization& quantization);

/// Returns the input's shape with -1 for each open extent. A default of 1 on a dynamic axis counts
/// as open, since it is only a placeholder.
Shape open_shape(const TensorInfo& input);

inline bool is_integer(DataType dtype) {
  return name_of(dtype).find("int") != std::string_view::npos;
}

}  // namespace fuselet::cli
