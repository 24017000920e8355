#include "backends/cpu/elementwise/typed_loops.h"

#include <algorithm>
#include <cstring>

#include "base/typed.h"
#include "ops/math/scalar_arithmetic.h"

namespace fuselet::cpu {
namespace {

using LoopInputs = std::array<const std::byte*, 3>;

template <auto function, class Result, class... Arguments, size_t... which>
TypedLoop loop_with(Result (* /*signature*/)(Arguments...),
                    std::index_sequence<which...> /*positions*/) {
  const auto run = [](int64_t count, std::byte* output, const LoopInputs& given) {
    const LoopInputs inputs = given;
    auto* const results = reinterpret_cast<Result*>(output);
    // Each element is read before it is written, and by no other turn.
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (int64_t i = 0; i < count; ++i)
      results[i] = function(reinterpret_cast<const Arguments*>(inputs[which])[i]...);
  };
  return {run, sizeof(Result), {sizeof(Arguments)...}};
}

template <auto function, size_t arity>
TypedLoop loop_of() {
  return loop_with<function>(function, std::make_index_sequence<arity>());
}

/// The system's functions are quicker than the reference's, and within two units in the last place.
template <ScalarOp op, class T>
T approximation(T a, T b) {
  if constexpr (op == ScalarOp::exp) return std::exp(a);
  if constexpr (op == ScalarOp::log) return std::log(a);
  if constexpr (op == ScalarOp::sigmoid) return 1 / (1 + std::exp(-a));
  if constexpr (op == ScalarOp::tanh) return std::tanh(a);
  if constexpr (op == ScalarOp::erf) return std::erf(a);
  if constexpr (op == ScalarOp::sin) return std::sin(a);
  if constexpr (op == ScalarOp::cos) return std::cos(a);
  return op == ScalarOp::pow ? std::pow(a, b) : std::atan2(a, b);
}

template <ScalarOp op, class T>
auto binary_result(T a, T b) {
  using Result = std::conditional_t<op >= ScalarOp::equal, uint8_t, T>;
  if constexpr (op >= ScalarOp::equal) {
    return Result{op == ScalarOp::equal ? a == b : (op == ScalarOp::less ? a < b : a <= b)};
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(integer_result(op, static_cast<int64_t>(a), static_cast<int64_t>(b),
                                         std::is_same_v<T, uint64_t>));
  } else if constexpr (is_approximate(op)) {
    return approximation<op>(a, b);
  } else {
    return static_cast<T>(real_result(op, a, b));
  }
}

template <ScalarOp op, class T>
T unary_result(T a) {
  return binary_result<op>(a, a);
}

template <class T>
T selected(uint8_t condition, T a, T b) {
  return condition != 0 ? a : b;
}

template <ScalarOp op>
uint8_t logical_result(uint8_t a, uint8_t b) {
  return binary_result<op, uint8_t>(a != 0, b != 0);
}

template <class T, ScalarOp... ops>
TypedLoop loop_among(ScalarOp wanted) {
  TypedLoop found;
  const auto consider = [&]<ScalarOp op>() {
    if constexpr (arity(op) == 1) {
      if (op == wanted) found = loop_of<unary_result<op, T>, 1>();
    } else {
      if (op == wanted) found = loop_of<binary_result<op, T>, 2>();
    }
  };
  (consider.template operator()<ops>(), ...);
  return found;
}

}  // namespace

TypedLoop typed_loop(ScalarOp op, DataType dtype) {
  using enum ScalarOp;
  if (dtype == DataType::boolean) {
    if (op == bit_xor) return loop_of<logical_result<bit_xor>, 2>();
    return op == bit_and ? loop_of<logical_result<bit_and>, 2>()
                         : loop_of<logical_result<bit_or>, 2>();
  }
  TypedLoop found;
  visit_numbers(dtype, [&]<class T>(T) {
    if (op == select) {
      found = loop_of<selected<T>, 3>();
    } else if constexpr (std::is_integral_v<T>) {
      found =
          loop_among<T, neg, abs, sign, bit_not, add, sub, mul, div, remainder, min, max, pow,
                     bit_and, bit_or, bit_xor, shift_left, shift_right, equal, less, less_equal>(
              op);
    } else if constexpr (std::is_same_v<T, float>) {
      found = loop_among<T, neg, sign, remainder, pow, equal, less, less_equal>(op);
    } else {
      found = loop_among<T, neg, abs, sign, floor, ceil, round, sqrt, exp, log, sigmoid, tanh, erf,
                         sin, cos, add, sub, mul, div, remainder, min, max, pow, atan2, equal, less,
                         less_equal>(op);
    }
  });
  return found;
}

TypedLoop cast_loop(DataType from, DataType to) {
  if (to == DataType::float16) return loop_of<convert<Half, double>, 1>();
  if (to == DataType::bfloat16) return loop_of<convert<Bfloat, double>, 1>();
  TypedLoop found;
  visit_numbers(from, [&]<class From>(From) {
    found = loop_of<convert<bool, From>, 1>();
    visit_numbers(to, [&]<class To>(To) { found = loop_of<convert<To, From>, 1>(); });
  });
  return found;
}

TypedLoop lookup_loop(DataType from, std::shared_ptr<const std::vector<int32_t>> table) {
  TypedLoop found{
      nullptr, 4, {static_cast<int>(size_of(from))}, std::move(table), lowest_integer(from)};
  visit_among<int8_t, uint8_t, int16_t, uint16_t>(from, [&]<class T>(T) {
    found.run = [](int64_t count, std::byte* output, const LoopInputs& inputs) {
      const auto* const entries = reinterpret_cast<const int32_t*>(inputs[1]);
      std::transform(reinterpret_cast<const T*>(inputs[0]),
                     reinterpret_cast<const T*>(inputs[0]) + count,
                     reinterpret_cast<int32_t*>(output), [&](T x) { return entries[x]; });
    };
  });
  return found;
}

void run_typed_loop(const kernels::Map& map) {
  constexpr int64_t words = 256;
  const auto& loop = *reinterpret_cast<const TypedLoop*>(map.parameters->table);
  // Holds the one element of an operand that is not dense, many times over.
  std::array<std::array<uint64_t, words>, 3> repeated;
  const int64_t chunk = words * 8 / std::ranges::max(loop.input_sizes);
  LoopInputs inputs{};
  if (loop.table) inputs[1] = reinterpret_cast<const std::byte*>(loop.table->data() - loop.lowest);
  for (int64_t row = 0; row < map.rows; ++row) {
    for (int64_t first = 0; first < map.columns; first += chunk) {
      const int64_t count = std::min(chunk, map.columns - first);
      for (int i = 0; i < 3 && loop.input_sizes[i] > 0; ++i) {
        const int size = loop.input_sizes[i];
        const std::byte* const start = map.inputs[i].data + row * map.inputs[i].stride;
        inputs[i] = map.inputs[i].dense ? start + first * size
                                        : reinterpret_cast<const std::byte*>(repeated[i].data());
        if (map.inputs[i].dense || first > 0 || (row > 0 && map.inputs[i].stride == 0)) continue;
        uint64_t word = 0;
        std::memcpy(&word, start, size);
        for (int bits = 8 * size; bits < 64; bits *= 2) word |= word << bits;
        std::fill_n(repeated[i].begin(), ceil_div(count * size, 8), word);
      }
      loop.run(count, map.output + row * map.output_stride + first * loop.output_size, inputs);
    }
  }
}

}  // namespace fuselet::cpu
