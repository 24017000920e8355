// Element types, shapes, quantisation and views of tensors.
#pragma once

#include <fuselet/error.h>

#include <fuselet/device_buffer.h>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fuselet {

enum class DataType : std::uint8_t {
  boolean,  ///< One byte each.
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float16,
  float32,
  float64,
  complex64,
  complex128,
  bfloat16,
};

/// Bytes in one element.
FUSELET_API std::size_t size_of(DataType dtype);

/// The type's name as NumPy spells it, such as "float32" or "bool".
FUSELET_API std::string_view name_of(DataType dtype);

/// Extents, outermost first. A scalar has none.
using Shape = std::vector<std::int64_t>;

/// The product of the extents. Throws `Error` if one is negative or the product is too large.
FUSELET_API std::int64_t element_count(const Shape& shape);

/// What a tensor's integers mean: real = scale * (stored - zero_point).
struct Quantization {
  /// None if the tensor is not quantised, one for the whole tensor, or one per index of `axis`.
  std::vector<float> scales{};
  /// As many as `scales`.
  std::vector<std::int32_t> zero_points{};
  int axis = 0;

  bool operator==(const Quantization&) const = default;
};

struct Frame;

/// A row-major tensor in memory that someone else owns. It needs no padding, and only the alignment
/// of one element.
struct TensorView {
  /// Which input or output this is. An input without a name is taken by its position.
  std::string name{};
  DataType dtype = DataType::float32;
  Shape shape{};
  const void* data = nullptr;
  /// For an input with gaps, such as padded rows: the bytes from one index of each axis to the
  /// next. A run gathers such an input first. Empty if it is dense, as outputs are.
  std::vector<std::int64_t> strides{};
  /// For an input that `LoadOptions::frames` names, in place of all but `name`.
  const Frame* frame = nullptr;
  /// For the "opencl" backend, in place of `data`: the dense tensor lies at the start of this.
  DeviceBuffer device_buffer{};
};

}  // namespace fuselet
