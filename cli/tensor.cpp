#include "tensor.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace fuselet::cli {
namespace {

/// An IEEE 754 half. `_Float16` is missing from some of the compilers that we build with.
struct Half {
  std::uint16_t bits = 0;

  explicit Half(double value) {
    const double magnitude = std::min(std::abs(value), 65504.0);
    const int exponent = std::max(std::ilogb(magnitude), -14);
    // The significand's leading one carries into the exponent field.
    const auto significand = std::lrint(std::ldexp(magnitude, 10 - exponent));
    bits = (value < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + significand;
  }

  explicit operator double() const {
    const int exponent = (bits >> 10) & 31;
    const int fraction = bits & 1023;
    const double sign = (bits & 0x8000) != 0 ? -1 : 1;
    if (exponent == 31) return fraction == 0 ? sign * INFINITY : NAN;
    if (exponent == 0) return sign * std::ldexp(fraction, -24);
    return sign * std::ldexp(fraction + 1024, exponent - 25);
  }
};

/// The upper half of a float.
struct Bfloat {
  std::uint16_t bits = 0;

  explicit Bfloat(double value)
      : bits((std::bit_cast<std::uint32_t>(static_cast<float>(value)) + 0x8000) >> 16) {}
  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

/// Calls `function.operator()<T>()` with the C++ type of `dtype`.
template <class Function>
void with_type(DataType dtype, const Function& function) {
  // clang-format off
  switch (dtype) {
    case DataType::boolean:
    case DataType::uint8: return function.template operator()<std::uint8_t>();
    case DataType::int8: return function.template operator()<std::int8_t>();
    case DataType::int16: return function.template operator()<std::int16_t>();
    case DataType::uint16: return function.template operator()<std::uint16_t>();
    case DataType::int32: return function.template operator()<std::int32_t>();
    case DataType::uint32: return function.template operator()<std::uint32_t>();
    case DataType::int64: return function.template operator()<std::int64_t>();
    case DataType::uint64: return function.template operator()<std::uint64_t>();
    case DataType::float16: return function.template operator()<Half>();
    case DataType::bfloat16: return function.template operator()<Bfloat>();
    case DataType::float32: return function.template operator()<float>();
    case DataType::float64: return function.template operator()<double>();
    case DataType::complex64: return function.template operator()<std::complex<float>>();
    case DataType::complex128: return function.template operator()<std::complex<double>>();
  }
  // clang-format on
}

/// Maps between an element's stored and real value, by the element's flat index.
class Scaling {
 public:
  Scaling(const Quantization& quantization, const Shape& shape) : quantization_(quantization) {
    for (auto axis = static_cast<std::size_t>(quantization.axis) + 1; axis < shape.size(); ++axis) {
      stride_ *= shape[axis];
    }
  }

  [[nodiscard]] double real(double stored, std::size_t index) const {
    if (quantization_.scales.empty()) return stored;
    const std::size_t at = channel(index);
    return (stored - quantization_.zero_points[at]) * quantization_.scales[at];
  }

  [[nodiscard]] double stored(double real, std::size_t index) const {
    if (quantization_.scales.empty()) return real;
    const std::size_t at = channel(index);
    return std::nearbyint(real / quantization_.scales[at]) + quantization_.zero_points[at];
  }

 private:
  [[nodiscard]] std::size_t channel(std::size_t index) const {
    return index / stride_ % quantization_.scales.size();
  }

  const Quantization& quantization_;
  std::size_t stride_ = 1;
};

template <class T>
T narrow(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return value > static_cast<double>(Limits::min()) ? static_cast<T>(std::nearbyint(value))
                                                      : Limits::min();
  } else {
    return static_cast<T>(value);
  }
}

}  // namespace

std::size_t byte_size(DataType dtype, const Shape& shape) {
  std::ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(element_count(shape), size_of(dtype), &bytes)) {
    throw Error(fmt::format("{} is too large", describe(dtype, shape)));
  }
  return bytes;
}

std::string describe(DataType dtype, const Shape& shape) {
  std::string extents;
  for (const std::int64_t extent : shape) {
    if (!extents.empty()) extents += ", ";
    extents += extent < 0 ? "?" : std::to_string(extent);
  }
  return fmt::format("{} [{}]", name_of(dtype), extents);
}

std::string describe(const TensorInfo& tensor) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : tensor.shape)
    extents.push_back(extent < 0 ? "?" : std::to_string(extent));
  for (const int axis : tensor.dynamic_axes) {
    const bool is_named = !tensor.axis_names.empty() && !tensor.axis_names[axis].empty();
    extents[axis] = is_named ? tensor.axis_names[axis] : "?";
  }
  return fmt::format("{} [{}]", name_of(tensor.dtype), fmt::join(extents, ", "));
}

std::vector<double> real_values(const TensorView& tensor, const Quantization& quantization) {
  std::vector<double> values(element_count(tensor.shape));
  const Scaling scaling(quantization, tensor.shape);
  with_type(tensor.dtype, [&]<class T>() {
    const auto* elements = static_cast<const T*>(tensor.data);
    for (std::size_t i = 0; i < values.size(); ++i) {
      if constexpr (requires { elements->imag(); }) {
        values[i] = std::abs(elements[i]);
      } else {
        values[i] = scaling.real(static_cast<double>(elements[i]), i);
      }
    }
  });
  return values;
}

Tensor from_real_values(std::span<const float> values, DataType dtype, const Shape& shape,
                        const Quantization& quantization) {
  Tensor tensor{dtype, shape, std::vector<std::byte>(byte_size(dtype, shape))};
  const Scaling scaling(quantization, shape);
  with_type(dtype, [&]<class T>() {
    auto* elements = reinterpret_cast<T*>(tensor.bytes.data());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double stored = scaling.stored(values[i], i);
      elements[i] = narrow<T>(dtype == DataType::boolean ? std::clamp(stored, 0.0, 1.0) : stored);
    }
  });
  return tensor;
}

Shape open_shape(const TensorInfo& input) {
  Shape shape = input.shape;
  for (const int axis : input.dynamic_axes) {
    if (shape[axis] == 1) shape[axis] = -1;
  }
  return shape;
}

}  // namespace fuselet::cli
