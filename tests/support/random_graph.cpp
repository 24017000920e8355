#include "support/random_graph.h"

#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::test {
namespace {

/// Any operator on x, perhaps with another tensor that was made before.
Value any_operator(Builder& b, Value x, Value other) {
  if (x.rank() == 0) return unsqueeze(x, {0});
  const int64_t axis = b.between(0, x.rank() - 1);
  const int64_t extent = x.extent(axis);
  const bool may_grow = x.size() < 500 && x.rank() < 6;
  switch (b.between(0, 12)) {
    case 0:
    case 1:
      return transpose(x, b.permutation(x.rank()));
    case 2: {
      Shape shape = permuted(x.shape(), b.one_in(2) ? b.permutation(x.rank()) : all_axes(x.rank()));
      if (shape[axis] % 2 == 0 && may_grow) {
        shape[axis] /= 2;
        shape.insert(shape.begin() + axis + b.between(0, 1), 2);
      } else if (axis > 0) {
        shape[axis - 1] *= shape[axis];
        shape.erase(shape.begin() + axis);
      }
      return reshape(x, shape);
    }
    case 3:
      return slice_range(x, axis, b.between(0, extent - 1), extent, b.between(1, 2));
    case 4:
      return b.one_in(2) || !may_grow ? slice(x, axis, extent - 1, extent, -1)
                                      : slice(x, axis, 0, 3, 0);
    case 5:
      return may_grow ? concat({x, other.shape() == x.shape() ? other : x + 1}, axis) : -x;
    case 6: {
      Ints amounts(x.rank());
      amounts[axis] = may_grow ? 1 : 0;
      return pad(x, amounts, permuted(amounts, b.permutation(x.rank())));
    }
    case 7:
      return reduce(b.pick({Reduction::mean, Reduction::max}), x, {axis}, !b.one_in(3));
    case 8:
      return other.size() == x.size() ? x + reshape(other, x.shape()) : clamp(x, -1, 1);
    case 9: {
      Shape shape(x.rank() - axis, 1);
      shape[0] = extent;
      return compute(b.pick({ScalarOp::mul, ScalarOp::add, ScalarOp::sub}),
                     {x, b.parameter(shape)});
    }
    case 10:
      return b.one_in(2) ? softmax(x, axis) : x - reduce(Reduction::mean, x, {axis}, true) * 0.5;
    default:
      if (x.rank() != 4) return b.connect(x, b.between(1, 6));
      return b.one_in(2) ? channels_first_conv(b, x) : conv_3x3(b, x);
  }
}

}  // namespace

Value conv_3x3(Builder& b, Value x) { return b.convolve(x, 4, {same_window(x, 3)}); }

Value channels_first_conv(Builder& b, Value x) {
  return move_axis(conv_3x3(b, move_axis(x, 1, -1)), -1, 1);
}

Values random_graph(Builder& b) {
  Values made{b.activation(b.shape(b.pick({2, 3, 4, 4, 4}), 6))};
  const auto recent = [&](int64_t reach) {
    return made[std::max<int64_t>(std::ssize(made) - b.between(1, reach), 0)];
  };
  for (int64_t i = b.between(2, 14); i > 0; --i) {
    const Value x = recent(b.pick({1, 1, 3}));
    made.push_back(any_operator(b, x, recent(5)));
  }
  return {made.back(), recent(4), recent(9)};
}

}  // namespace fuselet::test
