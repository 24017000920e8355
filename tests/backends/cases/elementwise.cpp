// Each instruction that the CPU takes, broadcasting, and conversions.
#include "ops/math/elementwise.h"

#include "backends/cases/cases.h"
#include "ops/math/activations.h"
#include "ops/quantization/quantize.h"

namespace fuselet::test {
namespace {

using Op = ScalarOp;

/// Ordinary floats among ties, zeros, infinities and NaN.
Value awkward_floats(Builder& b, int64_t count) {
  std::vector<double> elements(count);
  for (double& element : elements) {
    const double special = b.pick(
        {0.0, 0.5, 1.0, 1.5, 2.5, 127.5, 8388609.0, 3e9, 1e30, infinity, infinity - infinity});
    element = b.one_in(3) ? special * b.pick({1, -1}) : b.uniform(-9, 9);
  }
  return b.input({DataType::float32, {count}}, elements);
}

Case on_awkward_floats(const std::string& name, const std::function<Values(Builder&, Value)>& apply,
                       Agreement agreement = Agreement::same_value) {
  return {name, [=](Builder& b) { return apply(b, awkward_floats(b, 300 + b.channels())); }, 3,
          floats, agreement};
}

Case instruction(ScalarOp op) {
  return on_awkward_floats(
      text("float_{}", op),
      [=](Builder& b, Value x) -> Values {
        if (arity(op) == 1) return {compute(op, {x})};
        const Value fixed = scalar_like(x, b.pick({0.0, 1.5, -3.0}));
        return {compute(op, {x, awkward_floats(b, x.size())}), compute(op, {x, fixed}),
                compute(op, {fixed, x})};
      },
      is_approximate(op) ? Agreement::each_element : Agreement::same_value);
}

Case broadcasting(ScalarOp op) {
  return {text("broadcast_{}", op),
          [=](Builder& b) -> Values {
            Shape shape = b.shape(b.between(1, 5), 6);
            shape.back() = b.channels();
            const auto operand = [&](bool fixed) {
              Shape own(shape.begin() + (b.one_in(3) ? b.between(0, std::ssize(shape)) : 0),
                        shape.end());
              for (int64_t& extent : own) extent = b.one_in(4) ? 1 : extent;
              return fixed ? b.parameter(own) : b.activation(own);
            };
            const Value y = compute(op, {operand(false), operand(b.one_in(3))});
            return {b.stored(b.one_in(2) ? y : clamp(y, 0, 1))};
          },
          12, floats_and_quantized, Agreement::same_value};
}

const std::vector<DataType> small_integers{DataType::int8, DataType::uint8, DataType::int16,
                                           DataType::uint16};

Values casts_of_halves_and_int64(Builder& b) {
  const Shape shape{b.between(1, 5), b.channels()};
  const double scale = b.pick({1e-7, 1e-4, 1.0, 4e4});
  const Value x = b.input({DataType::float32, shape}) * scale;
  const Value whole = cast(b.input({DataType::int64, {shape[0], 1}}), DataType::float32);
  const Value half = b.input({DataType::float16, shape}, -2 * scale, 2 * scale);
  return {cast(x, DataType::float16), cast(half, DataType::float32), whole};
}

}  // namespace

Cases elementwise_cases() {
  Cases cases{
      on_awkward_floats(
          "powers",
          [](Builder&, Value x) {
            Values powers;
            for (const double exponent : {1.0, 2.0, 3.0, -1.0, 0.5, -0.5})
              powers.push_back(compute(Op::pow, {x, scalar_like(x, exponent)}));
            return powers;
          },
          Agreement::each_element),
      on_awkward_floats("selection",
                        [](Builder& b, Value x) -> Values {
                          const Value y = awkward_floats(b, x.size());
                          return {select(less(x, y), y, x),
                                  select(b.input({DataType::boolean, x.shape()}), x, y),
                                  leaky_relu(x, y)};
                        }),
      on_awkward_floats("nested_bounds",
                        [](Builder&, Value x) -> Values {
                          return {clamp(clamp(x, -1, 3), 0, 6), clamp(clamp(x, 4, 5), 0, 1),
                                  clamp(x, 2, 1), clamp(-x, 0, infinity)};
                        }),
      on_awkward_floats(
          "conversions_from_floats",
          [](Builder& b, Value x) {
            Values results{cast(x, DataType::boolean)};
            for (const DataType dtype : small_integers) {
              results.push_back(quantize(
                  x, dtype, {{b.pick({1.0F, 0.05F})}, {static_cast<int32_t>(b.between(0, 99))}}));
              results.push_back(
                  quantize(x, b.input({DataType::float32}, 0.01, 0.1), b.input({dtype})));
            }
            return results;
          }),
      {"conversions_to_floats",
       [](Builder& b) -> Values {
         const Value q = b.input({b.dtype(), {7, b.channels()}});
         const Value scales = b.constant({DataType::float32, {q.extent(1)}}, 0.01, 0.1);
         return {cast(q, DataType::float32), dequantize(q, {{0.37F}, {5}}),
                 dequantize(q, scales, b.constant({b.dtype(), {q.extent(1)}}, 0, 99))};
       },
       3,
       {DataType::int8, DataType::uint8, DataType::int16, DataType::uint16, DataType::int32},
       Agreement::same_value},
      {"requantization",
       [](Builder& b) -> Values {
         const Value x = b.activation({9, b.channels()});
         return {quantize(x, DataType::int8, {{0.02F}, {-3}}),
                 quantize(x, DataType::uint8, {{0.01F}, {131}}),
                 quantize(x, DataType::int16, {{1e-4F}, {0}}),
                 quantize(x, DataType::int8, {{1e-12F}, {7}})};
       },
       3, quantized},
      {"order_of_small_integers",
       [](Builder& b) -> Values {
         const TensorType type{b.dtype(), {5, b.channels()}};
         const Value x = b.input(type);
         const Value y = b.input(type);
         return {minimum(x, y), maximum(x, y), clamp(x, 3, 90), compute(Op::less_equal, {x, y}),
                 select(less(x, y), x, scalar_like(x, 7))};
       },
       3, small_integers},
      {"logic",
       [](Builder& b) -> Values {
         const TensorType type{DataType::boolean, {3, b.channels()}};
         const Value x = b.input(type);
         const Value y = b.input(type);
         return {compute(Op::bit_and, {x, y}), compute(Op::bit_or, {x, y}),
                 compute(Op::bit_xor, {x, y}), compute(Op::bit_not, {x}),
                 cast(x, DataType::float32),   cast(y, DataType::int8)};
       },
       3,
       {DataType::boolean}},
      {"activations",
       [](Builder& b) -> Values {
         const Value x = b.activation({11, b.channels()});
         return {b.stored(elu(x, 0.7)),   b.stored(gelu(x, false)),
                 b.stored(gelu(x, true)), b.stored(hard_swish(x)),
                 b.stored(softplus(x)),   b.stored(compute(Op::sigmoid, {x}))};
       },
       3},
      {"long_program_on_a_large_tensor",
       [](Builder& b) -> Values {
         const Value x = b.activation({2, b.between(20, 40), 31, b.channels(70)});
         Value y = x;
         for (int i = 0; i < 4; ++i) {
           const Value product = b.passed_on(y * b.parameter({x.extent(-1)}));
           y = b.passed_on(product + (i % 2 == 0 ? x : b.activation({2, 1, 31, 1})));
         }
         return {b.stored(y)};
       },
       2},
      {"casts_of_halves_and_int64", casts_of_halves_and_int64, 16, floats, Agreement::same_bits},
      {"floats_beside_wide_integers",
       [](Builder& b) -> Values {
         const Shape shape{3, b.between(1, 300)};
         const Value x = b.activation(shape);
         const Value whole = b.input({DataType::int32, shape}, -1e9, 1e9);
         const Value wide = cast(whole, DataType::int64);
         const Value scaled = cast(whole + whole, DataType::float32) * x / (x - 0.5);
         return {select(less(x, scaled), cast(scaled, DataType::int64), wide) +
                 cast(compute(Op::less_equal, {x + x, x}), DataType::int64)};
       },
       4, floats, Agreement::same_bits},

  };
  for (const ScalarOp op :
       {Op::neg,     Op::abs,  Op::floor, Op::ceil,  Op::round, Op::sqrt,       Op::exp,  Op::log,
        Op::sigmoid, Op::tanh, Op::erf,   Op::sin,   Op::cos,   Op::add,        Op::sub,  Op::mul,
        Op::div,     Op::min,  Op::max,   Op::equal, Op::less,  Op::less_equal, Op::atan2}) {
    cases.push_back(instruction(op));
  }
  for (const ScalarOp op : {Op::add, Op::sub, Op::mul, Op::div, Op::min, Op::max})
    cases.push_back(broadcasting(op));
  return cases;
}

}  // namespace fuselet::test
