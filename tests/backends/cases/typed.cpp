// The steps that have a loop for each element type.
#include "backends/cases/cases.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/sorting.h"
#include "ops/movement/scatter.h"
#include "ops/quantization/quantize.h"

namespace fuselet::test {
namespace {

using enum DataType;

const std::vector<DataType> integer_types{int8, uint8, int16, uint16, int32, uint32, int64, uint64};
const std::vector<DataType> real_types{boolean, int8,   uint8,   int16,    uint16,  int32,  uint32,
                                       int64,   uint64, float16, bfloat16, float32, float64};

Value small_numbers(Builder& b, const Shape& shape) {
  return b.input({b.dtype(), shape},
                 !is_float(b.dtype()) && lowest_integer(b.dtype()) == 0 ? 0 : -9, 9);
}

Values instructions(Builder& b, std::initializer_list<ScalarOp> ops) {
  const Shape shape{b.between(1, 3), b.pick({1, 7, 300, 1100})};
  const Value x = b.input({b.dtype(), shape});
  const Value y = small_numbers(b, b.pick({shape, {shape[0], 1}, {shape[1]}}));
  Values results{select(less(x, y), y, scalar_like(x, 1))};
  for (const ScalarOp op : ops)
    results.push_back(arity(op) == 1 ? compute(op, {x}) : compute(op, {x, y}));
  return results;
}

Values exact_instructions(Builder& b) {
  using enum ScalarOp;
  if (b.dtype() == boolean)
    return instructions(b, {add, min, max, bit_not, bit_and, bit_or, bit_xor, equal, less_equal});
  if (is_float(b.dtype()))
    return instructions(b, {neg, abs, sign, floor, ceil, round, add, sub, mul, div, remainder, min,
                            max, equal, less_equal});
  return instructions(
      b, {neg, abs, sign, bit_not, round,  add,     sub,        mul,         div,   remainder,
          min, max, pow,  bit_and, bit_or, bit_xor, shift_left, shift_right, equal, less_equal});
}

Values approximate_instructions(Builder& b) {
  using enum ScalarOp;
  return instructions(b, {sqrt, exp, log, sigmoid, tanh, erf, sin, cos, pow, atan2});
}

Values casts_to_every_type(Builder& b) {
  Value x = b.input({b.dtype(), {b.channels(300)}});
  if (is_float(b.dtype())) x = x * b.pick({1.0, 300.0, 3e4});
  Values results;
  for (const DataType dtype : real_types) {
    if (dtype != b.dtype()) results.push_back(cast(x, dtype));
  }
  return results;
}

Values quantization_beside_wide_integers(Builder& b) {
  const Value q = b.input({b.dtype(), {b.channels(300)}});
  const Value wide = cast(b.input({int32, q.shape()}, -9, 9) * 3, float32);
  return {quantize(dequantize(q, {{0.37F}, {5}}) + wide, b.dtype(), {{0.25F}, {3}}),
          quantize(compute(ScalarOp::tanh, {dequantize(q, {{1e-3F}, {0}})}), b.dtype(),
                   {{1e-2F}, {0}})};
}

Values reductions_and_searches(Builder& b) {
  Shape shape = b.shape(b.between(1, 3), 9);
  const int axis = static_cast<int>(b.between(0, std::ssize(shape) - 1));
  shape[b.one_in(2) ? axis : shape.size() - 1] = b.pick({2, 7, 21, 600, 1100});
  // Whole numbers tie often, and their sums are exact in any order.
  const Value x = compute(ScalarOp::round, {small_numbers(b, shape)});
  const Value signs = compute(ScalarOp::sign, {x});
  return {emit(Reduce{Reduction::sum, {axis}}, {x}),
          emit(Reduce{Reduction::product, {axis}}, {signs}),
          emit(Reduce{b.pick({Reduction::min, Reduction::max}), {axis}}, {x}),
          emit(Accumulate{axis, b.one_in(2), b.one_in(2), b.one_in(2)}, {signs}),
          position_of(b.pick({Reduction::min, Reduction::max}), x, axis, b.one_in(2))};
}

Values best_of_any_type(Builder& b) {
  const Value x = b.input({b.dtype(), {3, b.channels(300)}});
  return b.graph().add(TopK{b.between(1, x.extent(1)), b.one_in(2)}, {x});
}

Values merging_scatter(Builder& b) {
  const int64_t length = b.pick({1, 5, 3000});
  const Merge merge = b.pick<Merge>(
      {std::nullopt, Reduction::sum, Reduction::product, Reduction::min, Reduction::max});
  const auto whole = [&](int64_t rows) {
    return compute(ScalarOp::round, {small_numbers(b, {rows, length})});
  };
  return {
      emit(Scatter{merge}, {whole(9), b.input({b.pick({int32, int64}), {12}}, -1, 8), whole(12)})};
}

Values batched_product_of_bytes(Builder& b) {
  const int64_t depth = b.channels(90);
  const int64_t columns = b.channels();
  const DataType other = b.pick({int8, uint8});
  const MatMul op{b.one_in(2)};
  const Value x = b.input({b.dtype(), {b.pick({1, 3}), b.pick({1, 5, 200}), depth}});
  const Value weights =
      b.input({other, op.transposed_weights ? Shape{3, columns, depth} : Shape{3, depth, columns}});
  const Value sums =
      emit(op, {x, weights, b.one_in(2) ? Value{} : b.input({int32, {columns}}, -999, 999),
                b.one_in(3) ? Value{} : b.input({b.dtype()}),
                b.one_in(3) ? Value{} : b.input({other, {b.one_in(2) ? 1 : columns}})});
  return {b.one_in(2) ? sums
                      : quantize(dequantize(sums, {{1e-3F}, {0}}), b.dtype(), {{1.0F}, {7}})};
}

Values products_of_16_bits(Builder& b) {
  const Value x = b.input({b.dtype(), {1, 5, 6, b.channels(40)}});
  const DataType other = b.pick({int8, uint8, int16, uint16});
  const int64_t channels = b.channels(20);
  const Value weights =
      b.constant({other, {channels, 3, 3, x.extent(3)}}, static_cast<double>(lowest_integer(other)),
                 static_cast<double>(highest_integer(other)));
  return {emit(Conv{same_window(x, 3)}, {x, weights, b.constant({int64, {channels}}, -1e12, 1e12),
                                         b.constant({b.dtype()}, 0, 32767),
                                         b.one_in(2) ? Value{} : b.constant({other}, 0, 127)})};
}

}  // namespace

Cases typed_cases() {
  std::vector<DataType> numbers = integer_types;
  numbers.insert(numbers.end(), {float32, float64});
  return {
      {"exact_instructions", exact_instructions, 3, real_types, Agreement::same_value},
      {"approximate_instructions",
       approximate_instructions,
       3,
       {float32, float64},
       Agreement::each_element},
      {"casts", casts_to_every_type, 3, real_types, Agreement::same_value},
      {"quantization",
       quantization_beside_wide_integers,
       2,
       {int8, uint8, int16},
       Agreement::same_bits},
      {"reductions_and_searches", reductions_and_searches, 10, numbers, Agreement::same_value},
      {"products_of_16_bits", products_of_16_bits, 8, {int16, uint16}, Agreement::same_bits},
      {"top_k",
       best_of_any_type,
       3,
       {int8, uint8, int16, int32, int64, float64},
       Agreement::same_bits},
      {"scatter", merging_scatter, 8, numbers, Agreement::same_value},
      {"batched_product", batched_product_of_bytes, 16, quantized, Agreement::same_bits},
  };
}

}  // namespace fuselet::test
