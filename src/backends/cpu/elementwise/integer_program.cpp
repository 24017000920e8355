#include "backends/cpu/elementwise/integer_program.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "backends/cpu/elementwise/vector_program.h"
#include "base/dtype.h"
#include "ops/math/integer_arithmetic.h"

namespace fuselet::cpu {
namespace {

constexpr int64_t register_size = 128;
/// So that the registers stay in the cache.
constexpr size_t most_instructions = 256;

using Register = std::span<int64_t>;
using Loop = void (*)(Register result, const int64_t* a, const int64_t* b);

template <ScalarOp op>
void loop(Register result, const int64_t* a, const int64_t* b) {
  for (size_t i = 0; i < result.size(); ++i) result[i] = integer_result(op, a[i], b[i], false);
}

template <ScalarOp... ops>
Loop loop_among(ScalarOp op) {
  Loop found = nullptr;
  ((found = op == ops ? loop<ops> : found), ...);
  return found;
}

Loop loop_of(ScalarOp op) {
  using enum ScalarOp;
  return loop_among<cast, neg, abs, sign, bit_not, add, sub, mul, div, remainder, min, max, bit_and,
                    bit_or, bit_xor, equal, less, less_equal>(op);
}

DataType stored_type(DataType type) { return type == DataType::float32 ? DataType::int32 : type; }

int64_t bits_of(float value) { return std::bit_cast<int32_t>(value); }

float float_of(int64_t bits) { return std::bit_cast<float>(static_cast<int32_t>(bits)); }

template <class Function>
void float_loop(Register result, const int64_t* a, const int64_t* b) {
  for (size_t i = 0; i < result.size(); ++i) {
    const auto value = Function()(float_of(a[i]), float_of(b[i]));
    if constexpr (std::is_same_v<decltype(value), const bool>) {
      result[i] = value ? 1 : 0;
    } else {
      result[i] = bits_of(value);
    }
  }
}

Loop float_loop_of(ScalarOp op) {
  // clang-format off
  switch (op) {
    case ScalarOp::add: return float_loop<std::plus<>>;
    case ScalarOp::sub: return float_loop<std::minus<>>;
    case ScalarOp::mul: return float_loop<std::multiplies<>>;
    case ScalarOp::div: return float_loop<std::divides<>>;
    case ScalarOp::equal: return float_loop<std::equal_to<>>;
    case ScalarOp::less: return float_loop<std::less<>>;
    case ScalarOp::less_equal: return float_loop<std::less_equal<>>;
    default: return nullptr;
  }
  // clang-format on
}

void cast_floats(Register result, const int64_t* a, DataType type, std::byte* spare) {
  std::array<double, register_size> reals;
  std::transform(a, a + result.size(), reals.begin(), float_of);
  write_elements(std::span<const double>(reals).first(result.size()), type, spare);
  read_elements(stored_type(type), spare, 1, result);
}

/// `from` is the type of the first argument.
void execute(const Instruction& instruction, DataType from, Register result, int64_t* registers,
             std::byte* spare) {
  const auto argument = [&](int i) { return registers + instruction.args[i] * register_size; };
  const int64_t* a = argument(0);
  const DataType type = instruction.type;
  if (instruction.op == ScalarOp::constant) {
    std::ranges::fill(result, type == DataType::float32
                                  ? bits_of(static_cast<float>(instruction.real))
                                  : instruction.integer);
  } else if (instruction.op == ScalarOp::select) {
    const int64_t* if_true = argument(1);
    const int64_t* if_false = argument(2);
    for (size_t i = 0; i < result.size(); ++i) result[i] = a[i] != 0 ? if_true[i] : if_false[i];
  } else if (from == DataType::float32 && instruction.op == ScalarOp::cast) {
    cast_floats(result, a, type, spare);
  } else if (from == DataType::float32) {
    float_loop_of(instruction.op)(result, a, argument(1));
  } else if (type == DataType::float32) {
    for (size_t i = 0; i < result.size(); ++i) result[i] = bits_of(static_cast<float>(a[i]));
  } else if (instruction.op == ScalarOp::bit_not && type == DataType::boolean) {
    for (size_t i = 0; i < result.size(); ++i) result[i] = 1 - a[i];
  } else {
    loop_of(instruction.op)(result, a, arity(instruction.op) > 1 ? argument(1) : a);
    if (type == DataType::int64 || instruction.op >= ScalarOp::equal) return;
    write_elements(result, type, spare);
    read_elements(type, spare, 1, result);
  }
}

}  // namespace

std::optional<IntegerProgram> IntegerProgram::compile(const ScalarProgram& program,
                                                      size_t input_count) {
  if (input_count > MapOperands().size() || program.code.size() > most_instructions) return {};
  IntegerProgram result{program.code, std::vector(input_count, 1)};
  for (const Instruction& instruction : program.code) {
    const DataType type = instruction.type;
    if (type == DataType::uint64 ||
        (!is_integer(type) && type != DataType::boolean && type != DataType::float32))
      return {};
    if (instruction.op == ScalarOp::input)
      result.input_sizes[instruction.integer] = static_cast<int>(size_of(type));
    if (arity(instruction.op) == 0 || instruction.op == ScalarOp::select) continue;
    const bool takes_floats = is_float(program[instruction.args[0]].type);
    const Loop found = takes_floats ? float_loop_of(instruction.op) : loop_of(instruction.op);
    if (found == nullptr && instruction.op != ScalarOp::cast) return {};
  }
  return result;
}

int64_t IntegerProgram::scratch_bytes() const {
  return (std::ssize(operations) + 1) * register_size * 8;
}

void IntegerProgram::run(std::span<const kernels::MapOperand> inputs, std::byte* output,
                         int64_t output_stride, int64_t rows, int64_t columns,
                         std::byte* scratch) const {
  auto* const registers = reinterpret_cast<int64_t*>(scratch) + register_size;
  const DataType output_type = stored_type(operations.back().type);
  for (int64_t row = 0; row < rows; ++row, output += output_stride) {
    for (int64_t first = 0; first < columns; first += register_size) {
      Register result;
      for (int64_t at = 0; const Instruction& instruction : operations) {
        result =
            Register(registers + register_size * at++, std::min(register_size, columns - first));
        if (instruction.op != ScalarOp::input) {
          const DataType from =
              arity(instruction.op) > 0 ? operations[instruction.args[0]].type : instruction.type;
          execute(instruction, from, result, registers, scratch);
          continue;
        }
        const kernels::MapOperand& input = inputs[instruction.integer];
        const int64_t step = input.dense ? 1 : 0;
        const int64_t offset = row * input.stride + first * step * input_sizes[instruction.integer];
        read_elements(stored_type(instruction.type), input.data + offset, step, result);
      }
      write_elements(result, output_type, output + first * size_of(output_type));
    }
  }
}

}  // namespace fuselet::cpu
