// Attention, the steps around it, and products with weights that stay narrow.
#include "backends/cases/cases.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/quantization/dynamic_range.h"
#include "ops/quantization/narrow_types.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"

namespace fuselet::test {
namespace {

/// [batch, heads, tokens, size]: dense, with its tokens first, or as a part of a larger cache.
Value heads(Builder& b, const Shape& shape, DataType dtype = DataType::float32) {
  const int64_t layout = b.between(0, 2);
  if (layout == 0) return cast(b.input({dtype, shape}), DataType::float32);
  if (layout == 1 && dtype == DataType::float32)
    return move_axis(b.input({dtype, {shape[0], shape[2], shape[1], shape[3]}}), 1, 2);
  return emit(ReadCache{2, shape[2]},
              {b.input({dtype, {shape[0], shape[1], shape[2] + 3, shape[3]}})});
}

/// A mask for each query, with keys that are hidden at its ends and perhaps within.
Value hiding_bias(Builder& b, int64_t queries, int64_t keys) {
  const double hidden = b.one_in(2) ? -infinity : std::numeric_limits<float>::lowest();
  const bool has_holes = b.one_in(2);
  std::vector<double> terms;
  for (int64_t query = 0; query < queries; ++query) {
    const int64_t first = b.between(0, keys);
    const int64_t end = b.between(first, keys);
    for (int64_t key = 0; key < keys; ++key)
      terms.push_back(key < first || key >= end || (has_holes && b.one_in(9)) ? hidden : 0);
  }
  return b.input({DataType::float32, {queries, keys}}, terms);
}

Values attention(Builder& b, int64_t queries, int64_t keys) {
  const int64_t batch = b.between(1, 2);
  const int64_t shared = b.between(1, 2);
  const int64_t group = b.pick({1, 2, 3, 4, 7});
  const int64_t size = b.pick({3, 16, 20, 64});
  const DataType dtype = b.pick({DataType::float32, DataType::float16});
  AttentionInputs in{heads(b, {batch, shared * group, queries, size}),
                     heads(b, {batch, shared, keys, size}, dtype),
                     heads(b, {batch, shared, keys, b.one_in(2) ? size : b.channels(70)}, dtype)};
  if (b.one_in(3))
    in.add_bias(b.activation({b.pick({int64_t{1}, batch}), shared * group, 1, keys}));
  if (b.one_in(3)) in.add_bias(hiding_bias(b, queries, keys));
  const Value positions = iota(b.graph(), queries, 1) + Extent(keys - queries);
  if (b.one_in(2)) in.keep_before(positions + 1);
  if (b.one_in(3)) in.keep_from(positions - Extent(b.between(0, 60)));
  if (b.one_in(3))
    in.keep_before(b.input({DataType::int64, {batch, 1, 1, 1}}, 0, static_cast<double>(keys) + 1));
  if (b.one_in(3)) in.sinks = b.activation({shared * group});
  return {attend(
      {0.2, b.one_in(3) ? 1.5 : 0, b.pick({NanRows::stay, NanRows::zero_if_hidden, NanRows::zero})},
      in)};
}

Values rotary(Builder& b) {
  const int64_t width = 2 * b.channels(40);
  const Shape shape{b.between(1, 2), b.between(1, 3), b.between(1, 9), width + b.pick({0, 0, 5})};
  const Shape angles{b.pick({int64_t{1}, shape[0]}), 1, shape[2], width / b.between(1, 2)};
  return {emit(Rotary{width, b.one_in(2)},
               {heads(b, shape), b.activation(angles), b.activation(angles)})};
}

Values appended_tokens(Builder& b) {
  const Shape shape{b.between(1, 3), b.between(1, 3), b.between(1, 5), b.channels(40)};
  const int64_t held = shape[2] + b.between(0, 9);
  const bool is_cache = b.one_in(2);
  const Value past = b.input({is_cache && b.one_in(2) ? DataType::float16 : DataType::float32,
                              {shape[0], shape[1], held, shape[3]}});
  const Value starts = b.input({DataType::int64, {b.pick({int64_t{1}, shape[0]})}}, 0,
                               static_cast<double>(held - shape[2]));
  return {emit(AppendTokens{2, is_cache ? held : held + b.between(0, 4), is_cache},
               {heads(b, shape), starts, past})};
}

/// Floats in [low, high] that are as fine as float32, float16 or bfloat16 allows.
Value floats_of_any_width(Builder& b, const Shape& shape, double low, double high) {
  const Value fine = b.constant({DataType::float32, shape}, low, high);
  const double steps = b.pick({0.0, 1024.0, 128.0}) / high;
  return steps == 0 ? fine : compute(ScalarOp::round, {fine * steps}) / steps;
}

BlockMatrix block_matrix(Builder& b, int64_t rows, int64_t depth) {
  const int bits = b.pick({2, 4, 4, 8});
  const int64_t block = b.pick({8, 16, 24, 32, 32, 48, 128, 1000});
  const int64_t blocks = ceil_div(depth, block);
  const double half = 1 << (bits - 1);
  const bool is_signed = b.one_in(3);
  const double middle = is_signed ? 0 : half;
  const Value integers =
      is_signed || b.one_in(2)
          ? b.constant({is_signed ? DataType::int8 : DataType::uint8, {rows, depth}}, middle - half,
                       middle + half - 1)
          : bit_fields(b.constant({DataType::uint8, {rows, blocks * block * bits / 8}}, 0, 255),
                       bits);
  const Value zero_points = b.one_in(2)
                                ? b.graph().scalar(DataType::float32, middle)
                                : floats_of_any_width(b, {rows, blocks}, -half, half) + middle;
  return {{depth, block, bits},
          integers,
          floats_of_any_width(b, {rows, blocks}, -1 / half, 1 / half),
          zero_points};
}

/// With a bias, a residual or a gate, as the layers of a transformer have.
Values block_product(Builder& b, Rounding rounding) {
  const int64_t depth = 7 + b.channels(200);
  const int64_t rows = b.pick({1, 1, 2, 3, 5, 8, 13, 100});
  const BlockMatrix weights = block_matrix(b, b.channels(rows == 1 ? 600 : 150), depth);
  std::vector<double> elements(rows * depth);
  for (int64_t row = 0; row < rows; ++row) {
    // Every group of the kernel has 127 steps at most and at least, so its rounding is exact.
    const double step =
        rounding == Rounding::needless ? 1 : static_cast<double>(b.between(1, 9)) / 512;
    for (int64_t i = 0; i < depth; ++i) {
      const bool is_peak = rounding == Rounding::allowed && i % weights.rows.block % 16 == 0;
      const int64_t least = rounding == Rounding::needless ? -128 : -127;
      elements[row * depth + i] =
          static_cast<double>(is_peak ? b.pick({-127, 127}) : b.between(least, 127)) * step;
    }
  }
  const int64_t columns = weights.integers.extent(0);
  Value y = weights.multiply(b.input({DataType::float32, {rows, depth}}, elements),
                             b.one_in(2) ? b.parameter({columns}) : Value{}, rounding);
  if (b.one_in(3)) y = y + b.activation({rows, columns});
  if (b.one_in(3)) y = y * compute(ScalarOp::sigmoid, {y}) * b.activation({rows, columns});
  return {y};
}

Value indices_into(Builder& b, int64_t rows) {
  return b.input({b.pick({DataType::int32, DataType::int64}), {2, b.between(1, 9)}},
                 static_cast<double>(-rows), static_cast<double>(rows - 1));
}

Values block_gather(Builder& b) {
  const int64_t rows = b.channels(70);
  return {block_matrix(b, rows, 7 + b.channels(200)).gather(indices_into(b, rows))};
}

/// A table of embeddings that is also the weights of a product.
Values tied_embeddings(Builder& b) {
  const int64_t words = 130 + b.channels(70);
  const int64_t depth = 128 + b.between(0, 9);
  const Value stored = b.constant({DataType::float16, {words, depth}}, -1, 1);
  const Value table =
      b.one_in(2) ? cast(stored, DataType::float32) : floats_of_any_width(b, {words, depth}, -1, 1);
  const Value x = b.activation({b.pick({1, 2, 3, 4, 30}), depth});
  Value y = b.one_in(2) ? fully_connected(x, table, b.parameter({words}))
                        : matmul(x, transpose(table, {1, 0}));
  if (b.one_in(2)) y = compute(ScalarOp::tanh, {y / 64}) * 64;
  return {y, gather(table, indices_into(b, words), 0)};
}

Values weights_of_halves(Builder& b) {
  const Value weights =
      b.constant({DataType::float16, {128 + b.between(0, 9), 130 + b.channels(70)}}, -1, 1);
  return {matmul(b.activation({b.pick({1, 3, 7, 60}), weights.extent(0)}),
                 cast(weights, DataType::float32)) *
          0.3};
}

Values last_row_of_logits(Builder& b) {
  const Value x = b.activation({b.between(1, 2), b.between(2, 9), b.channels(40)});
  const Value hidden =
      emit(RmsNormalize{1e-5}, {x + b.activation(x.shape())}) * b.parameter({x.extent(-1)});
  return {slice(matmul(hidden, b.parameter({x.extent(-1), b.channels()})), 1, x.extent(1) - 1, 1)};
}

Values range_parameters(Builder& b) {
  const double low = b.pick({-3, 0, 1});
  const Value x =
      b.input({DataType::float32, {b.pick({1, 9, 60'000})}}, low, low + b.pick({0, 2, 5}));
  return b.graph().add(RangeParameters{}, {x});
}

}  // namespace

Cases transformer_cases() {
  const auto product = [](Rounding rounding) {
    return [=](Builder& b) { return block_product(b, rounding); };
  };
  return {
      through(
          "attention_f16", "attention_of_many_queries",
          [](Builder& b) { return attention(b, b.pick({5, 9, 17, 40}), b.channels(120)); }, 16),
      through(
          "attention_f16", "attention_of_few_queries",
          [](Builder& b) { return attention(b, b.pick({1, 1, 2}), b.channels(600)); }, 24),
      through("rotary", "rotary", rotary, 16),
      {"appended_tokens", appended_tokens, 16, floats, Agreement::same_bits, "append_tokens"},
      through("gemm_q4_f32", "blocks_times_floats", product(Rounding::never), 32),
      through("gemm_q4_i8", "blocks_times_rounded_floats", product(Rounding::allowed), 32),
      through("gemm_q4_i8", "blocks_times_whole_numbers", product(Rounding::needless), 8),
      through("gather_q", "block_gather", block_gather, 12),
      through("gather_f16", "tied_embeddings", tied_embeddings, 16),
      through("gemm_f16_f32", "weights_of_halves", weights_of_halves, 6),
      through("rms_normalize", "last_row_of_logits", last_row_of_logits, 6),
      {"range_parameters", range_parameters, 12, floats, Agreement::same_value, "range_f32"},
  };
}

}  // namespace fuselet::test
