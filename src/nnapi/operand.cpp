#include "nnapi/operand.h"

#include <algorithm>
#include <cmath>

namespace fuselet::nnapi {
namespace {

/// Indexed by operand code.
constexpr auto kinds = std::to_array<Kind>({
    {"FLOAT32", DataType::float32},
    {"INT32", DataType::int32},
    {"UINT32", DataType::uint32},
    {"TENSOR_FLOAT32", DataType::float32},
    {"TENSOR_INT32", DataType::int32, Kind::optional},
    {"TENSOR_QUANT8_ASYMM", DataType::uint8, Kind::asymmetric},
    {"BOOL", DataType::boolean},
    {"TENSOR_QUANT16_SYMM", DataType::int16, Kind::symmetric},
    {"TENSOR_FLOAT16", DataType::float16},
    {"TENSOR_BOOL8", DataType::boolean},
    {"FLOAT16", DataType::float16},
    {"TENSOR_QUANT8_SYMM_PER_CHANNEL", DataType::int8},
    {"TENSOR_QUANT16_ASYMM", DataType::uint16, Kind::asymmetric},
    {"TENSOR_QUANT8_SYMM", DataType::int8, Kind::symmetric},
    {"TENSOR_QUANT8_ASYMM_SIGNED", DataType::int8, Kind::asymmetric},
    {"MODEL", DataType::boolean},
});

void require_length(const OperandType& type) {
  require(!type.is_known() ||
              element_count(type.shape) <= UINT32_MAX / static_cast<int64_t>(size_of(type.dtype)),
          "{} is past NNAPI's limit of 4 GiB", type);
}

}  // namespace

Shape shape_from(const uint32_t* dimensions, uint32_t count) {
  if (count > 0 && dimensions == nullptr)
    throw Failure(ANEURALNETWORKS_UNEXPECTED_NULL, "the dimensions are null");
  constexpr uint32_t most_axes = 16;
  require(count <= most_axes, "the rank {} is past the limit of {}", count, most_axes);
  return {dimensions, dimensions + count};
}

OperandType::OperandType(const ANeuralNetworksOperandType& given) : code(given.type) {
  const Kind& own = element_at(kinds, code, "operand code");
  dtype = own.dtype;
  require(is_tensor() || given.dimensionCount == 0, "{} cannot have dimensions", own.name);
  shape = shape_from(given.dimensions, given.dimensionCount);
  require_length(*this);
  const bool scale_fits =
      given.scale == 0 ? own.scale <= Kind::optional
                       : own.scale != Kind::none && given.scale > 0 && std::isfinite(given.scale);
  require(scale_fits, "{} cannot have the scale {}", own.name, given.scale);
  require(given.zeroPoint == 0 ||
              (own.scale == Kind::asymmetric && given.zeroPoint >= lowest_integer(own.dtype) &&
               given.zeroPoint <= highest_integer(own.dtype)),
          "{} cannot have the zero point {}", own.name, given.zeroPoint);
  if (given.scale != 0) quantization = {{given.scale}, {given.zeroPoint}};
}

const Kind& OperandType::kind() const { return kinds[code]; }

bool OperandType::is_known() const {
  return !is_tensor() || (!shape.empty() && std::ranges::count(shape, 0) == 0);
}

bool OperandType::allows(const Shape& actual) const {
  return (shape.empty() && is_tensor()) ||
         std::ranges::equal(shape, actual,
                            [](int64_t own, int64_t other) { return own == 0 || own == other; });
}

OperandType OperandType::merged(const OperandType& other) const {
  // A type that comes with a buffer has no way to give scales per channel.
  const bool lacks_scales = other.code == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL &&
                            other.quantization.scales.empty();
  require(code == other.code && (lacks_scales || quantization == other.quantization),
          "{} does not agree with {}", other, *this);
  return merged(other.shape);
}

OperandType OperandType::merged(const Shape& other) const {
  OperandType both = *this;
  if (other.empty()) return both;
  both.shape = other;
  for (size_t axis = 0; axis < std::min(shape.size(), other.size()); ++axis) {
    if (other[axis] == 0) both.shape[axis] = shape[axis];
  }
  require(allows(both.shape), "the dimensions {} do not agree with {}", other, *this);
  require_length(both);
  return both;
}

std::string to_text(const OperandType& type) {
  std::string words(type.kind().name);
  if (type.is_tensor()) words += fuselet::to_text(type.shape);
  if (type.quantization.scales.size() != 1) return words;
  return text("{} with the scale {} and the zero point {}", words, type.quantization.scales[0],
              type.quantization.zero_points[0]);
}

}  // namespace fuselet::nnapi
