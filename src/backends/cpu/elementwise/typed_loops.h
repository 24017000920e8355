// Plain loops over elements of any type, for the instructions that the vector kernels lack.
#pragma once

#include <array>

#include "base/scalar_program.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

struct TypedLoop {
  /// All operands are dense, and the output may lie exactly on an input. Null if there is no loop.
  void (*run)(int64_t count, std::byte* output,
              const std::array<const std::byte*, 3>& inputs) = nullptr;
  /// Bytes in an element of the output and of each input, with 0 for an input that it lacks.
  int output_size = 0;
  std::array<int, 3> input_sizes{};
  /// For a lookup, which gets its entry for 0 as the second input.
  std::shared_ptr<const std::vector<int32_t>> table{};
  int64_t lowest = 0;
};

/// `dtype` is that of the last argument: an integer type, float32 or float64. Booleans have only
/// and, or and xor.
TypedLoop typed_loop(ScalarOp op, DataType dtype);
/// Floats of 16 bits convert only from float64.
TypedLoop cast_loop(DataType from, DataType to);
/// From a small integer to int32.
TypedLoop lookup_loop(DataType from, std::shared_ptr<const std::vector<int32_t>> table);

/// The kernel that runs the `TypedLoop` to which its parameters' table points.
void run_typed_loop(const kernels::Map& map);

}  // namespace fuselet::cpu
