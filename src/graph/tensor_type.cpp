#include "graph/tensor_type.h"

#include <cmath>

#include "base/budget.h"

namespace fuselet {

ValueType ValueType::with_shape(Extents other) const {
  return {dtype, std::move(other), quantization.scales.size() == 1 ? quantization : Quantization{}};
}

namespace {

template <class Type>
void validate_type(const Type& type) {
  const auto& [dtype, shape, quantization] = type;
  require(std::ssize(shape) <= limits().max_rank, "rank {} is past the limit of {} (max_rank)",
          shape.size(), limits().max_rank);
  require(element_count(shape) * size_of(dtype) <= size_t{PTRDIFF_MAX / 2},
          "a {} tensor of shape {} does not fit the address space", dtype, shape);
  const auto& [scales, zero_points, axis] = quantization;
  require(scales.size() == zero_points.size(), "there are {} scales but {} zero points",
          scales.size(), zero_points.size());
  if (scales.empty()) return;
  require(is_integer(dtype), "a {} tensor cannot be quantised", dtype);
  require(
      scales.size() == 1 || (axis >= 0 && axis < type.rank() && shape[axis] == std::ssize(scales)),
      "{} scales do not fit axis {} of the shape {}", scales.size(), axis, shape);
  for (const float scale : scales) {
    require(std::isfinite(scale) && scale >= 0, "the scale {} is negative or not finite", scale);
  }
  const int64_t lowest = lowest_integer(dtype);
  const int64_t highest = highest_integer(dtype);
  for (const int32_t zero_point : zero_points) {
    require(zero_point >= lowest && zero_point <= highest,
            "the zero point {} is outside the range of {}", zero_point, dtype);
  }
}

}  // namespace

void TensorType::validate() const { validate_type(*this); }
void ValueType::validate() const { validate_type(*this); }

std::string to_text(const TensorType& type) {
  const std::string plain = text("{}{}", type.dtype, type.shape);
  const auto& [scales, zero_points, axis] = type.quantization;
  if (scales.size() > 1) return text("{} (scales along axis {})", plain, axis);
  return scales.empty() ? plain
                        : text("{} (scale {}, zero point {})", plain, scales[0], zero_points[0]);
}

}  // namespace fuselet
