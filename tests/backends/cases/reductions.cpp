// Pooling, reductions and softmax.
#include "backends/cases/cases.h"
#include "ops/layers/normalization.h"
#include "ops/math/activations.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/math/sorting.h"
#include "ops/quantization/quantize.h"

namespace fuselet::test {
namespace {

Value pooled(Builder& b, Reduction kind, bool count_padding) {
  const int64_t rank = b.pick({1, 2, 2, 2, 3});
  Shape shape = b.shape(rank + 2, rank == 3 ? 7 : 18);
  shape.front() = b.between(1, 2);
  shape.back() = b.channels(b.one_in(8) ? 600 : 70);
  Pool op{.kind = kind, .count_padding = count_padding};
  const bool ceil_mode = b.one_in(2);
  for (int64_t axis = 1; axis <= rank; ++axis) {
    op.window.push_back(b.window_axis(shape[axis], 4));
    op.window.back().ceil_mode = ceil_mode;
  }
  return emit(op, {b.activation(shape)});
}

Case reduction(Reduction kind) {
  return {text("reduce_{}", kind),
          [=](Builder& b) -> Values {
            Shape shape = b.shape(b.between(1, 4), 9);
            shape.back() = b.channels();
            // Floats lie off centre: a lone sum that cancels has no magnitude to be judged by.
            const Value x =
                is_float(b.dtype()) ? b.input({b.dtype(), shape}, -1, 3) : b.activation(shape);
            Ints axes{b.between(0, x.rank() - 1)};
            while (axes.back() + 1 < x.rank() && b.one_in(2)) axes.push_back(axes.back() + 1);
            return {b.stored(reduce(kind, x, axes, b.one_in(2)))};
          },
          12};
}

}  // namespace

Cases reduction_cases() {
  return {
      {"max_pool",
       [](Builder& b) -> Values { return {b.stored(pooled(b, Reduction::max, false))}; }, 16,
       floats_and_quantized, Agreement::same_value},
      {"average_pool",
       [](Builder& b) -> Values { return {b.stored(pooled(b, Reduction::mean, false))}; }, 16},
      {"average_pool_counting_padding",
       [](Builder& b) -> Values { return {b.stored(pooled(b, Reduction::mean, true))}; }, 16},
      {"pool_with_a_epilogue",
       [](Builder& b) -> Values {
         const Value x = b.activation({1, b.between(20, 60), b.between(20, 60), b.channels(70)});
         const Value y =
             b.passed_on(emit(Pool{Reduction::max, same_window(x, b.between(2, 3), 2)}, {x}));
         return {b.stored(clamp(y + b.activation(y.shape()), 0, 6))};
       },
       3},
      {"global_average",
       [](Builder& b) -> Values {
         const Value x = b.activation({b.between(1, 2), b.between(1, 20), 19, b.channels(600)});
         return {b.stored(reduce(Reduction::mean, x, {1, 2}, true))};
       },
       4},
      reduction(Reduction::sum),
      reduction(Reduction::mean),
      reduction(Reduction::max),
      reduction(Reduction::min),
      {"extremes_keep_nan_and_infinity",
       [](Builder& b) -> Values {
         const TensorType type{DataType::float32, {1, 5, 6, b.channels(40)}};
         std::vector<double> elements(type.size());
         for (double& element : elements) {
           element = b.one_in(20) ? b.pick({infinity, -infinity, infinity - infinity})
                                  : b.uniform(-9, -1);
         }
         const Value x = b.input(type, elements);
         return {reduce(Reduction::max, x, {3}, true), reduce(Reduction::min, x, {3}, true),
                 reduce(Reduction::min, x, {1}, true),
                 emit(Pool{Reduction::max, same_window(x, 2)}, {x})};
       },
       4, floats, Agreement::same_value},
      {"pools_of_int16",
       [](Builder& b) -> Values {
         const Value x =
             b.input({b.dtype(), {2, b.between(1, 9), b.between(1, 9), b.channels(70)}});
         const Value sums = emit(Pool{Reduction::sum, same_window(x, 3, 2)}, {x});
         return {sums, dequantize(sums, {{0.1F}, {0}}), reduce(Reduction::min, x, {1}, true),
                 emit(Pool{Reduction::max, same_window(x, 2)}, {x})};
       },
       4,
       {DataType::int16, DataType::uint16},
       Agreement::same_bits},
      {"top_k_and_positions",
       [](Builder& b) -> Values {
         const TensorType type{DataType::float32, {b.between(1, 5), b.channels(600)}};
         std::vector<double> elements(type.size());
         for (double& element : elements) {
           element = b.one_in(99) ? b.pick({infinity, -infinity, infinity - infinity, -0.0})
                                  : static_cast<double>(b.between(-50, 50));
         }
         const Value x = b.input(type, elements);
         Values results = b.graph().add(
             TopK{
                 b.between(1, b.one_in(4) ? x.extent(1).seen() : std::min<int64_t>(x.extent(1), 5)),
                 b.one_in(2), b.pick({DataType::int32, DataType::int64})},
             {x});
         results.push_back(position_of(Reduction::max, x, b.between(0, 1), b.one_in(2)));
         results.push_back(
             cast(x * b.pick({0.3, 1e8, 1e18}), b.pick({DataType::int32, DataType::int64})));
         return results;
       },
       16, floats, Agreement::same_bits},
      {"along_any_axis",
       [](Builder& b) -> Values {
         Shape shape = b.shape(b.between(1, 3), 9);
         shape.back() = b.pick({1, 7, 300, 1025});
         const int axis = static_cast<int>(b.between(0, std::ssize(shape) - 1));
         const Accumulate sum{axis, b.one_in(2), b.one_in(2)};
         const Value x = b.activation(shape);
         const Value whole =
             b.input({b.pick({DataType::int32, DataType::int64}), shape}, -2e9, 2e9);
         const Reduction kind =
             b.pick({Reduction::sum, Reduction::product, Reduction::max, Reduction::min});
         Values results = b.graph().add(FindTrue{}, {less(x, scalar_like(x, 0.3))});
         results.insert(results.end(), {emit(sum, {compute(ScalarOp::round, {x * 1000})}),
                                        emit(sum, {whole}), reduce(kind, whole, {axis}, true)});
         return results;
       },
       32, floats, Agreement::same_bits},

      {"sums_of_very_many",
       [](Builder& b) -> Values {
         const Value x = b.input({DataType::float32, {300'000, 2}}, 100, 101);
         return {reduce(Reduction::mean, x, {0}, true), reduce(Reduction::sum, x, {0, 1}, true),
                 reduce(Reduction::mean, reshape(x, {20, -1}), {0}, true), emit(Accumulate{0}, {x}),
                 emit(Accumulate{0, true}, {x})};
       },
       1, floats},
      {"reduce_product",
       [](Builder& b) -> Values {
         return {reduce(Reduction::product, b.activation({3, 4, 5}), {1}, false)};
       },
       1, floats},
      {"reduce_axes_that_lie_apart",
       [](Builder& b) -> Values {
         const Value x =
             b.input({DataType::float32, {3, b.between(2, 5), 2, b.between(1, 4), b.channels(40)}},
                     0.9, 1.1);
         const Reduction kind =
             b.pick({Reduction::sum, Reduction::mean, Reduction::max, Reduction::product});
         return {reduce(kind, x, {0, 2, 4}, true), reduce(kind, x, {0, 2, 3}, false)};
       },
       8, floats},
      {"softmax",
       [](Builder& b) -> Values {
         const Value x =
             b.activation({b.between(1, 3), b.channels(60), b.channels(b.one_in(4) ? 1100 : 40)});
         return {b.stored(softmax(x, b.pick({2, 2, 1}), b.pick({1.0, 0.3, 4.0})))};
       },
       12},
      {"softmax_of_large_and_masked_values",
       [](Builder& b) -> Values {
         const int64_t length = b.channels() + 1;
         std::vector<double> mask(length);
         for (int64_t i = 1; i < length; i += 2) mask[i] = -infinity;
         const Value x = b.input({DataType::float32, {5, length}}, -1e4, -9.9e3);
         return {softmax(x + b.graph().constant(DataType::float32, {length}, mask), -1)};
       },
       4, floats},
      {"log_softmax",
       [](Builder& b) -> Values { return {log_softmax(b.activation({7, b.channels() + 1}), -1)}; },
       4, floats},
  };
}

}  // namespace fuselet::test
