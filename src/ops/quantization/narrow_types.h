// The element types of files that `DataType` lacks. A constant of such a type is widened when it is
// read, and tells how it is stored, so that a backend can keep it narrow.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// Gives each integer of 2 or 4 bits a byte of its own. The first of a byte is in its lowest bits.
struct WidenIntegers {
  static constexpr std::string_view name = "WidenIntegers";
  int bits = 4;
  /// int8 or uint8.
  DataType dtype = DataType::uint8;
  Extent count = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// What holds `count` elements of so many bits. Those of 16 bits are bfloat16.
TensorType narrow_storage(int64_t count, int bits);

/// The elements that such storage holds, as `dtype`.
ConstantPtr widened_constant(ConstantPtr stored, DataType dtype, int64_t count, int bits);

/// Each row of a matrix of bytes as its unsigned integers of 2, 4 or 8 bits.
Value bit_fields(Value bytes, int64_t bits);

/// The bits that the file has for each of these integers, as far as that is known.
int stored_bits(Value integers);

/// The float16 or bfloat16 elements that a constant of float32 is widened from, or null.
const Constant* narrow_source(const Constant& floats);

/// The constant that a constant matrix is the transposition of, or null.
ConstantPtr transposed_source(Value matrix);

}  // namespace fuselet
