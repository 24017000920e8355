// Neighbours that make the memory planner put one tensor within another.
#include "backends/cases/cases.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::test {
namespace {

Value image(Builder& b, int64_t channels) {
  return b.activation({b.between(1, 2), b.between(1, 12), b.between(1, 12), channels});
}

/// Any step that keeps the shape.
Value any_layer(Builder& b, Value x) {
  const int64_t channels = x.extent(-1);
  switch (b.between(0, 5)) {
    case 0:
      return b.pointwise(x, channels);
    case 1:
      return b.convolve(x, channels, {same_window(x, 3)});
    case 2:
      return b.convolve(x, channels, {same_window(x, 3), channels});
    case 3:
      return emit(Pool{b.pick({Reduction::max, Reduction::mean}), same_window(x, 3)}, {x});
    case 4:
      return x * b.parameter({channels});
    default:
      return x + b.activation(x.shape());
  }
}

Value next(Builder& b, Value x) { return b.passed_on(any_layer(b, x)); }

Values halves(Builder& b, Value x) {
  const int64_t first = b.between(1, x.extent(-1) - 1);
  return split(x, -1, {first, x.extent(-1) - first});
}

/// Steps that read any earlier tensors, or views of them, with any of them as outputs.
Values tangle(Builder& b) {
  Values made{b.activation({1, b.between(1, 6), b.between(1, 6), b.channels(20)})};
  const auto earlier = [&] {
    return made[b.between(std::max<int64_t>(std::ssize(made) - 4, 0), std::ssize(made) - 1)];
  };
  for (int i = 0; i < 10; ++i) {
    const Value x = earlier();
    const Value y = earlier();
    const int64_t common = std::min(x.extent(-1), y.extent(-1));
    const int64_t kind = b.between(0, 4);
    if (kind == 0 && x.extent(-1) + y.extent(-1) < 60) {
      made.push_back(b.passed_on(concat({x, y}, -1)));
    } else if (kind == 1 && x.extent(-1) > 1) {
      made.push_back(halves(b, x)[b.between(0, 1)]);
    } else if (kind == 2) {
      made.push_back(
          b.passed_on(slice(x, -1, 0, common) + slice(y, -1, y.extent(-1) - common, common)));
    } else {
      made.push_back(next(b, x));
    }
  }
  return {b.stored(made.back()), b.stored(earlier()), b.stored(made[b.between(0, 9)])};
}

}  // namespace

Cases aliasing_cases() {
  return {
      {"slices_of_channels_are_read_with_a_pitch",
       [](Builder& b) -> Values {
         const Value x = image(b, b.channels(70) + 1);
         const Values parts = halves(b, b.one_in(2) ? x : next(b, x));
         return {b.stored(any_layer(b, parts[0])), b.stored(any_layer(b, parts[1]))};
       },
       12},
      {"producers_write_into_a_concatenation",
       [](Builder& b) -> Values {
         const Value x = image(b, b.channels(40));
         const Value joined = concat({next(b, x), next(b, x), next(b, x)}, b.pick({3, 3, 3, 1, 0}));
         return {b.stored(b.one_in(2) ? joined : any_layer(b, b.passed_on(joined)))};
       },
       12},
      {"concatenations_nest_and_repeat_a_part",
       [](Builder& b) -> Values {
         const Value x = next(b, image(b, b.channels(20)));
         const int64_t axis = b.pick({0, 3});
         const Value inner = b.passed_on(concat({x, next(b, x), x}, axis));
         return {b.stored(concat({next(b, inner), inner}, b.pick({0, 3})))};
       }},
      {"channels_are_split_and_shuffled",
       [](Builder& b) -> Values {
         const int64_t half = b.channels(30);
         const Values parts = split(next(b, image(b, 2 * half)), -1, {half, half});
         const Value joined = b.passed_on(concat({parts[0], next(b, parts[1])}, -1));
         const Value mixed = transpose(reshape(joined, {-1, 2, half}), {0, 2, 1});
         return {b.stored(any_layer(b, reshape(mixed, joined.shape())))};
       }},
      {"residuals_are_overwritten_in_place",
       [](Builder& b) -> Values {
         Value x = next(b, image(b, b.channels(40)));
         for (int i = 0; i < 2; ++i) x = b.passed_on(next(b, b.one_in(2) ? x : next(b, x)) + x);
         return {b.stored(any_layer(b, x))};
       },
       12},
      {"softmax_and_arithmetic_work_in_place",
       [](Builder& b) -> Values {
         const Value x = softmax(next(b, image(b, b.channels(40))), -1);
         return {any_layer(b, x - reduce(Reduction::max, x, {1}, true) * 2)};
       },
       8, floats},
      {"intermediates_are_outputs_too",
       [](Builder& b) -> Values {
         const Value x = next(b, image(b, b.channels(40) + 1));
         const Value y = b.passed_on(clamp(x, 0, 1));
         const Value out = b.stored(x);
         return {out,         b.stored(concat({y, next(b, y)}, -1)),
                 b.stored(y), reshape(out, {-1}),
                 out,         halves(b, out)[1]};
       }},
      {"tangle", tangle, 30},
  };
}

}  // namespace fuselet::test
