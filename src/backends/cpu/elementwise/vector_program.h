// A `ScalarProgram` as a list of vector kernels, run on one tile at a time.
#pragma once

#include <array>
#include <span>

#include "backends/backend.h"
#include "base/scalar_program.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

/// The inputs of one run. A program with more is refused.
using MapOperands = std::array<kernels::MapOperand, 8>;

/// How the kernels see an 8- or 16-bit type, or a boolean, with this zero point.
kernels::ByteFormat byte_format(DataType dtype, int64_t zero_point = 0);

struct VectorProgram {
  /// Elements in a register.
  static constexpr int64_t tile_size = 1024;

  struct Source {
    enum class Kind : uint8_t { none, input, constant, temporary };
    Kind kind = Kind::none;
    /// Of the input or the register.
    int index = 0;
    /// Bytes in an element.
    int size = 4;
    /// A constant's bytes.
    uint64_t word = 0;
  };

  struct Operation {
    void (*kernel)(const kernels::Map&) = nullptr;
    std::array<Source, 3> inputs{};
    /// The last operation writes the program's output instead.
    Source output{};
    kernels::MapParameters parameters{};
    /// Owns what the parameters point to.
    std::shared_ptr<const void> table{};
  };

  /// Until this is called, each operation has a register of its own.
  void share_registers();
  [[nodiscard]] int64_t scratch_bytes() const;

  /// The output may lie exactly on an input.
  void run(std::span<const kernels::MapOperand> inputs, std::byte* output, int64_t output_stride,
           int64_t rows, int64_t columns, std::byte* scratch) const;

  std::vector<Operation> operations{};
  /// Bytes in an element of each input.
  std::vector<int> input_sizes{};
  int registers = 0;
  /// Twice as many if any element has eight bytes.
  int64_t register_bytes = tile_size * 4;
  void (*copy)(const kernels::Rows&) = nullptr;
};

/// Computes in float32, with the kernels that join several instructions. Empty if a value does not
/// fit that.
std::optional<VectorProgram> compile(const ScalarProgram& program, size_t input_count,
                                     const kernels::Kernels& kernels);

/// Takes any program whose inputs fit `MapOperands`.
VectorProgram compile_typed(const ScalarProgram& program, size_t input_count,
                            const kernels::Kernels& kernels);

}  // namespace fuselet::cpu
