// Operators that move or resample elements.
#include "backends/cases/cases.h"
#include "ops/layers/resize.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::test {
namespace {

Value any_tensor(Builder& b) {
  Shape shape = b.shape(b.between(1, 5), 6);
  shape[b.between(0, std::ssize(shape) - 1)] = b.channels(70);
  return b.input({b.dtype(), shape});
}

Value any_slice(Builder& b, Value x) {
  const int64_t axis = b.between(0, x.rank() - 1);
  const int64_t step = b.pick({1, 1, 2, 3, -1, -2});
  const int64_t start = b.between(0, x.extent(axis) - 1);
  const int64_t room = step > 0 ? (x.extent(axis).seen() - 1 - start) / step : start / -step;
  return slice(x, axis, start, b.between(room / 2, room) + 1, step);
}

/// For elements of each size.
Case copying(const std::string& name, const Builder::Recipe& recipe, int seeds = 10) {
  return {name,
          recipe,
          seeds,
          {DataType::uint8, DataType::int16, DataType::float32, DataType::int64},
          Agreement::same_bits};
}

Case resizing(const std::string& name, Interpolation interpolation) {
  return {name,
          [=](Builder& b) -> Values {
            const Value x =
                b.activation({b.between(1, 2), b.between(1, 14), b.between(1, 14), b.channels(40)});
            const int64_t first = b.pick({1, 1, 2});
            const ResizeOptions options{interpolation, static_cast<Coordinates>(b.between(0, 4)),
                                        static_cast<NearestRounding>(b.between(0, 3))};
            return {b.stored(
                resize(x, {{first, b.between(1, 40)}, {first + 1, b.between(1, 40)}}, options))};
          },
          10, floats_and_quantized, Agreement::same_value};
}

}  // namespace

Cases movement_cases() {
  return {
      {.name = "shuffle_of_channels",
       .recipe = [](Builder& b) -> Values {
         const int64_t groups = b.between(2, 5);
         const int64_t each = b.channels(60);
         const Value x = b.input({b.dtype(), {b.between(8, 40), groups, each}});
         return {transpose(x, {0, 2, 1}),
                 slice(reshape(x, {-1}), 0, 1, x.size() / groups - 1, groups),
                 slice(reshape(x, {x.extent(0), -1}), 1, 1, each, groups)};
       },
       .seeds = 12,
       .agreement = Agreement::same_bits,
       .kernel = "shuffle"},
      copying(
          "transpose",
          [](Builder& b) -> Values {
            const Value x = any_tensor(b);
            return {transpose(x, b.permutation(x.rank()))};
          },
          16),
      copying("transpose_of_matrices",
              [](Builder& b) -> Values {
                return {transpose(
                    b.input({b.dtype(), {b.between(1, 3), b.channels(300), b.channels(300)}}),
                    {0, 2, 1})};
              }),
      copying(
          "slices",
          [](Builder& b) -> Values { return {any_slice(b, any_slice(b, any_tensor(b)))}; }, 16),
      copying("slice_of_a_transpose",
              [](Builder& b) -> Values {
                const Value x = any_tensor(b);
                return {any_slice(b, transpose(x, b.permutation(x.rank())))};
              }),
      copying(
          "broadcast_and_tile",
          [](Builder& b) -> Values {
            const Value x = b.input({b.dtype(), {b.between(1, 5), 1, b.channels(40), 1}});
            return {broadcast_to(x, {2, x.extent(0), 3, x.extent(2), b.between(1, 20)}),
                    tile(x, b.shape(4, 3))};
          },
          4),
      copying(
          "depth_and_space",
          [](Builder& b) -> Values {
            const int64_t block = b.between(2, 3);
            const Value x = b.input(
                {b.dtype(),
                 {1, 2 * block, block * b.between(1, 12), block * block * b.between(1, 5)}});
            return {depth_to_space(x, block, b.one_in(2)), space_to_depth(x, block)};
          },
          4),
      copying("concat",
              [](Builder& b) -> Values {
                Values parts{any_tensor(b)};
                const int64_t axis = b.between(0, parts[0].rank() - 1);
                for (int64_t i = b.between(1, 3); i > 0; --i) {
                  Shape shape = parts[0].shape();
                  shape[axis] = b.between(0, 20);
                  parts.push_back(b.input({b.dtype(), shape}));
                }
                return {concat(parts, axis)};
              }),
      {"concat_of_other_scales",
       [](Builder& b) -> Values {
         return {b.stored(
             concat({b.activation({7, b.channels()}), b.activation({7, b.channels()})}, 1))};
       },
       4, quantized},
      copying("pad",
              [](Builder& b) -> Values {
                const Value x = any_tensor(b);
                Ints before(x.rank());
                Ints after(x.rank());
                for (int axis = 0; axis < x.rank(); ++axis) {
                  before[axis] = b.pick({0, 0, 1, 2});
                  after[axis] = b.pick({0, 0, 3, x.extent(axis) > 1 ? -1 : 1});
                }
                return {pad(x, before, after, b.one_in(2) ? b.input({b.dtype()}) : Value())};
              }),
      copying(
          "pad_with_borders",
          [](Builder& b) -> Values {
            const Value x =
                b.input({b.dtype(), {b.between(2, 9), b.between(2, 9), b.channels(20)}});
            return {pad_with_border(x, {1, 3, 0}, {2, 1, 0}, static_cast<Border>(b.between(0, 3)))};
          },
          4),
      copying("gather_elements",
              [](Builder& b) -> Values {
                const Value x = any_tensor(b);
                const int axis = static_cast<int>(b.between(0, x.rank() - 1));
                Shape shape = x.shape().seen();
                for (int64_t& extent : shape) extent = b.between((extent + 1) / 2, extent);
                shape[axis] = b.between(1, 40);
                const auto extent = static_cast<double>(x.extent(axis).seen());
                const Value indices = b.input({b.pick({DataType::int32, DataType::int64}), shape},
                                              -extent, extent - 1);
                return {emit(GatherElements{axis}, {x, indices})};
              }),
      copying("gather",
              [](Builder& b) -> Values {
                const Value x = any_tensor(b);
                const int64_t axis = b.between(0, x.rank() - 1);
                const auto extent = static_cast<double>(x.extent(axis));
                const TensorType type{b.pick({DataType::int32, DataType::int64}),
                                      b.shape(b.between(0, 2), 6)};
                return {gather(x,
                               b.one_in(3) ? b.constant(type, -extent, extent - 1)
                                           : b.input(type, -extent, extent - 1),
                               axis)};
              }),
      resizing("resize_nearest", Interpolation::nearest),
      resizing("resize_linear", Interpolation::linear),
  };
}

}  // namespace fuselet::test
