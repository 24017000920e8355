#include "ops/math/interpreter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "base/dtype.h"
#include "base/portable_math.h"
#include "ops/math/scalar_arithmetic.h"

namespace fuselet {
namespace {

template <class T>
std::byte* bytes_of(T* elements) {
  return reinterpret_cast<std::byte*>(elements);
}

}  // namespace

Interpreter::Interpreter(const ScalarProgram& program, int64_t length)
    : program_(program),
      length_(length),
      chunk_(std::min<int64_t>(length, 256)),
      reals_(chunk_ * program.code.size()),
      integers_(reals_.size()),
      narrowed_(chunk_) {}

// Importers transform weights in this way. Rounding a double result of these operations to float32
// gives what float32 arithmetic does.
bool Interpreter::run_plain_floats(std::span<const Input> inputs, std::byte* output) const {
  const auto is_float32 = [](const Instruction& each) { return each.type == DataType::float32; };
  if (program_.last() != 2 || arity(program_[2].op) != 2 ||
      !std::ranges::all_of(program_.code, is_float32))
    return false;
  std::array<float, 2> constants{};
  std::array<const float*, 2> from{};
  std::array<int64_t, 2> strides{};
  for (int side = 0; side < 2; ++side) {
    const Instruction& operand = program_[program_[2].args[side]];
    if (operand.op != ScalarOp::input && operand.op != ScalarOp::constant) return false;
    constants[side] = static_cast<float>(operand.real);
    from[side] = &constants[side];
    if (operand.op == ScalarOp::constant) continue;
    from[side] = reinterpret_cast<const float*>(inputs[operand.integer].data);
    strides[side] = inputs[operand.integer].stride;
  }
  const auto apply = [&, to = reinterpret_cast<float*>(output)](auto operation) {
    for (int64_t i = 0; i < length_; ++i)
      to[i] = operation(from[0][i * strides[0]], from[1][i * strides[1]]);
    return true;
  };
  const ScalarOp op = program_[2].op;
  return (op == ScalarOp::add && apply(std::plus())) ||
         (op == ScalarOp::sub && apply(std::minus())) ||
         (op == ScalarOp::mul && apply(std::multiplies())) ||
         (op == ScalarOp::div && apply(std::divides()));
}

void Interpreter::run(std::span<const Input> inputs, std::byte* output) {
  if (run_plain_floats(inputs, output)) return;
  const auto with_lanes = [&](int position, size_t count, const auto& body) {
    is_float(program_[position].type) ? body(reals(position, count))
                                      : body(integers(position, count));
  };
  for (int64_t first = 0; first < length_; first += chunk_) {
    const auto count = static_cast<size_t>(std::min(chunk_, length_ - first));
    for (int position = 0; position <= program_.last(); ++position) {
      const Instruction& instruction = program_[position];
      if (instruction.op != ScalarOp::input) {
        execute(position, count);
        continue;
      }
      const Input& input = inputs[instruction.integer];
      const std::byte* data = input.data + first * input.stride * size_of(instruction.type);
      with_lanes(position, count,
                 [&](auto lanes) { read_elements(instruction.type, data, input.stride, lanes); });
    }
    const DataType dtype = program_.code.back().type;
    with_lanes(program_.last(), count,
               [&](auto lanes) { write_elements(lanes, dtype, output + first * size_of(dtype)); });
  }
}

void Interpreter::execute(int position, size_t count) {
  const Instruction& instruction = program_[position];
  const auto [a, b, c] = instruction.args;
  const std::span<double> real = reals(position, count);
  const std::span<int64_t> integer = integers(position, count);
  if (instruction.op == ScalarOp::constant) {
    std::ranges::fill(real, instruction.real);
    std::ranges::fill(integer, instruction.integer);
  } else if (instruction.op == ScalarOp::select) {
    for (size_t i = 0; i < count; ++i) {
      const int chosen = integers(a, count)[i] != 0 ? b : c;
      real[i] = reals(chosen, count)[i];
      integer[i] = integers(chosen, count)[i];
    }
  } else if (is_float(program_[a].type)) {
    execute_on_floats(position, count);
  } else {
    execute_on_integers(position, count);
    narrow(position, count);
  }
}

void Interpreter::execute_on_floats(int position, size_t count) {
  const Instruction& instruction = program_[position];
  const std::span<const double> a = reals(instruction.args[0], count);
  const std::span<const double> b = reals(instruction.args[1], count);
  const std::span<double> result = reals(position, count);
  if (instruction.op == ScalarOp::cast) {
    std::ranges::copy(a, result.begin());
  } else if (instruction.op == ScalarOp::quantize) {
    const std::span<const int64_t> zero_points = integers(instruction.args[1], count);
    for (size_t i = 0; i < count; ++i) {
      result[i] =
          (std::isnan(a[i]) ? 0 : std::nearbyint(a[i])) + static_cast<double>(zero_points[i]);
    }
  } else {
    for (size_t i = 0; i < count; ++i) result[i] = real_result(instruction.op, a[i], b[i]);
  }
  write_elements(result, instruction.type, bytes_of(narrowed_.data()));
  if (is_float(instruction.type)) {
    read_elements(instruction.type, bytes_of(narrowed_.data()), 1, result);
  } else {
    read_elements(instruction.type, bytes_of(narrowed_.data()), 1, integers(position, count));
  }
}

void Interpreter::execute_on_integers(int position, size_t count) {
  const Instruction& instruction = program_[position];
  const DataType from = program_[instruction.args[0]].type;
  const std::span<int64_t> a = integers(instruction.args[0], count);
  const std::span<const int64_t> b = integers(instruction.args[1], count);
  const std::span<int64_t> result = integers(position, count);
  const bool wide = from == DataType::uint64;
  if (instruction.op == ScalarOp::dequantize) {
    const std::span<const double> scales = reals(instruction.args[2], count);
    for (size_t i = 0; i < count; ++i) {
      const auto steps = static_cast<float>(integer_result(ScalarOp::sub, a[i], b[i], false));
      reals(position, count)[i] = steps * static_cast<float>(scales[i]);
    }
  } else if (instruction.op == ScalarOp::lookup) {
    const int64_t lowest = lowest_integer(from);
    for (size_t i = 0; i < count; ++i) result[i] = (*instruction.table)[a[i] - lowest];
  } else if (instruction.type == DataType::float32) {
    // By way of a double, a large integer would round twice.
    for (size_t i = 0; i < count; ++i)
      reals(position, count)[i] =
          wide ? static_cast<float>(static_cast<uint64_t>(a[i])) : static_cast<float>(a[i]);
  } else if (is_float(instruction.type)) {
    read_elements(wide ? from : DataType::int64, bytes_of(a.data()), 1, reals(position, count));
  } else if (instruction.op == ScalarOp::bit_not && from == DataType::boolean) {
    for (size_t i = 0; i < count; ++i) result[i] = 1 - a[i];
  } else {
    for (size_t i = 0; i < count; ++i) result[i] = integer_result(instruction.op, a[i], b[i], wide);
  }
}

void Interpreter::narrow(int position, size_t count) {
  const DataType dtype = program_[position].type;
  const auto round_trip = [&](auto lanes) {
    write_elements(lanes, dtype, bytes_of(narrowed_.data()));
    read_elements(dtype, bytes_of(narrowed_.data()), 1, lanes);
  };
  is_float(dtype) ? round_trip(reals(position, count)) : round_trip(integers(position, count));
}

}  // namespace fuselet
