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
};

/// Throws `Error` if the size does not fit in memory's addresses.
std::size_t byte_size(DataType dtype, const Shape& shape);

/// Such as "float32 [1, 10]". An open extent is "?".
std::string describe(DataType dtype, const Shape& shape);

/// The numbers that a tensor's elements stand for. A complex element gives its magnitude.
std::vector<double> real_values(const TensorView& tensor, const Quantization& quantization);

/// The tensor that stands for `values`. Integers are rounded and clamped to their type.
Tensor from_real_values(std::span<const float> values, DataType dtype, const Shape& shape,
                        const Quantization& quantization);

/// With -1 for each dynamic extent whose default is 1, which is no size for a picture or a sound.
Shape open_shape(const TensorInfo& input);

inline bool is_integer(DataType dtype) {
  return name_of(dtype).find("int") != std::string_view::npos;
}

}  // namespace fuselet::cli
