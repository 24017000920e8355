// A `ScalarProgram` on integers that floats cannot hold, such as the positions behind a mask.
#pragma once

#include <optional>
#include <span>

#include "base/scalar_program.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

/// It has the interface of a `VectorProgram`. Its registers hold int64, or the bits of a float32.
struct IntegerProgram {
  /// Empty if the program does more with floats than to compare, cast and combine them by +, -, *
  /// and /.
  static std::optional<IntegerProgram> compile(const ScalarProgram& program, size_t input_count);

  [[nodiscard]] int64_t scratch_bytes() const;
  void run(std::span<const kernels::MapOperand> inputs, std::byte* output, int64_t output_stride,
           int64_t rows, int64_t columns, std::byte* scratch) const;

  std::vector<Instruction> operations{};
  /// Bytes in an element of each input.
  std::vector<int> input_sizes{};
};

}  // namespace fuselet::cpu
