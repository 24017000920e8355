#include "kernels/families.h"
#include "kernels/simd/math.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// Calls `body(output, count, x, y, z)` for each chunk of at most `width` elements. The sizes are
/// those of the output's elements and of each input's.
template <Index width, Index output_size, Index... input_sizes, class Body>
FUSELET_INLINE void for_chunks(const Map& args, const Body& body) {
  constexpr int arity = sizeof...(input_sizes);
  constexpr Index sizes[] = {input_sizes...};
  const Map map = args;
  alignas(vector_bytes) Byte repeated[arity][vector_bytes];
  for (Index row = 0; row < map.rows; ++row) {
    const Byte* inputs[3] = {};
    Index steps[3] = {};
    FUSELET_UNROLL
    for (int i = 0; i < arity; ++i) {
      inputs[i] = map.inputs[i].data + row * map.inputs[i].stride;
      steps[i] = sizes[i];
      if (map.inputs[i].dense) continue;
      if (sizes[i] == 1) store(repeated[i], splat_byte(load<std::uint8_t>(inputs[i])));
      if (sizes[i] == 2) store(repeated[i], load<std::int16_t>(inputs[i]) - I16{});
      if (sizes[i] == 4) store(repeated[i], splat(load<std::int32_t>(inputs[i])));
      inputs[i] = repeated[i];
      steps[i] = 0;
    }
    Byte* output = map.output + row * map.output_stride;
    for_vectors<width>(map.columns, [&](Index at, Index count) FUSELET_LAMBDA {
      body(output + at * output_size, count, inputs[0], inputs[1], inputs[2]);
      FUSELET_UNROLL
      for (int i = 0; i < arity; ++i) inputs[i] += steps[i] * width;
    });
  }
}

template <auto function>
void unary(const Map& map) {
  for_chunks<lanes, 4, 4>(
      map, [](Byte* output, Index count, const Byte* x, const Byte*, const Byte*)
               FUSELET_LAMBDA { store_words(output, function(load_words(x, count)), count); });
}

template <auto function>
void binary(const Map& map) {
  const F32 min = splat(map.parameters->min);
  const F32 max = splat(map.parameters->max);
  for_chunks<lanes, 4, 4, 4>(map, [&](Byte* output, Index count, const Byte* x, const Byte* y,
                                      const Byte*) FUSELET_LAMBDA {
    store_words(output, clamp(function(load_words(x, count), load_words(y, count)), min, max),
                count);
  });
}

template <auto function>
void ternary(const Map& map) {
  for_chunks<lanes, 4, 4, 4, 4>(map, [](Byte* output, Index count, const Byte* x, const Byte* y,
                                        const Byte* z) FUSELET_LAMBDA {
    store_words(output, function(load_words(x, count), load_words(y, count), load_words(z, count)),
                count);
  });
}

void affine(const Map& map) {
  const MapParameters with = *map.parameters;
  for_chunks<lanes, 4, 4>(
      map, [&](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_words(output,
                    clamp(load_words(x, count) * with.a + with.b, splat(with.min), splat(with.max)),
                    count);
      });
}

void gate(const Map& map) {
  const MapParameters with = *map.parameters;
  for_chunks<lanes, 4, 4>(map, [&](Byte* output, Index count, const Byte* from, const Byte*,
                                   const Byte*) FUSELET_LAMBDA {
    const F32 x = load_words(from, count);
    store_words(output, x * clamp(x * with.a + with.b, splat(with.min), splat(with.max)), count);
  });
}

void gelu(const Map& map) {
  const MapParameters with = *map.parameters;
  for_chunks<lanes, 4, 4>(map, [&](Byte* output, Index count, const Byte* from, const Byte*,
                                   const Byte*) FUSELET_LAMBDA {
    const F32 x = load_words(from, count);
    store_words(output, x * 0.5F * (erf(x * with.a) + 1), count);
  });
}

FUSELET_INLINE F32 dequantized(const Byte* from, Index count, const ByteFormat& format,
                               float scale) {
  // Within the significand of 2^23, a byte is a float already.
  const F32 shifted = bits<F32>(load_widened(from, count, format.flip | 0x4b000000));
  return (shifted - (0x1p23F + static_cast<float>(format.zero_point))) * scale;
}

/// Rounds any float, with 0 for NaN, to an integer that is beyond 16 bits only if the float was.
FUSELET_INLINE I32 rounded(F32 x) {
  // NOLINTNEXTLINE(misc-redundant-expression): a test for NaN.
  return V::round_to_int(clamp(x == x ? x : F32{}, splat(-0x1p17F), splat(0x1p17F)));
}

/// `integers(count, x, y)` gives one vector of the results, before their zero point.
template <Index... input_sizes, class Integers>
FUSELET_INLINE void make_bytes(const Map& map, const Integers& integers) {
  constexpr Index sizes[] = {input_sizes..., 0};
  const Narrowing narrowing(map.parameters->result);
  const Index x_step = map.inputs[0].dense ? sizes[0] * lanes : 0;
  const Index y_step = map.inputs[1].dense ? sizes[1] * lanes : 0;
  for_chunks<vector_bytes, 1, input_sizes...>(map, [&](Byte* output, Index count, const Byte* x,
                                                       const Byte* y, const Byte*) FUSELET_LAMBDA {
    const auto part = [&](Index i) FUSELET_LAMBDA {
      return count > i * lanes ? integers(count - i * lanes, x + i * x_step, y + i * y_step)
                               : I32{};
    };
    store_bytes(output, V::narrow(part(0), part(1), part(2), part(3), narrowing), count);
  });
}

void to_bytes(const Map& map) {
  make_bytes<4>(map, [](Index count, const Byte* x, const Byte*)
                         FUSELET_LAMBDA { return rounded(load_words(x, count)); });
}

void to_bytes_from(const Map& map) {
  make_bytes<4, 4>(map, [](Index count, const Byte* x, const Byte* y) FUSELET_LAMBDA {
    return rounded(load_words(x, count)) + V::round_to_int(load_words(y, count));
  });
}

void rescale_bytes(const Map& map) {
  const MapParameters with = *map.parameters;
  make_bytes<1>(map, [&](Index count, const Byte* x, const Byte*) FUSELET_LAMBDA {
    return V::round_to_int(dequantized(x, count, with.x, with.a));
  });
}

template <auto function>
void combine_bytes(const Map& map) {
  const MapParameters with = *map.parameters;
  make_bytes<1, 1>(map, [&](Index count, const Byte* x, const Byte* y) FUSELET_LAMBDA {
    return V::round_to_int(
        function(dequantized(x, count, with.x, with.a), dequantized(y, count, with.y, with.b)));
  });
}

void scale_bytes(const Map& map) {
  const MapParameters with = *map.parameters;
  make_bytes<1, 4>(map, [&](Index count, const Byte* x, const Byte* y) FUSELET_LAMBDA {
    return rounded(dequantized(x, count, with.x, with.a) * load_words(y, count));
  });
}

void from_bytes(const Map& map) {
  const MapParameters with = *map.parameters;
  for_chunks<lanes, 4, 1>(
      map, [&](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_words(output, dequantized(x, count, with.x, with.a), count);
      });
}

using Halves = Vector<std::uint16_t, lanes * 2>;

FUSELET_INLINE I32 load_16_bits(const Byte* from, Index count) {
  return __builtin_convertvector(bits<Halves>(load_bytes<lanes * 2>(from, count * 2)), I32);
}

FUSELET_INLINE void store_16_bits(Byte* to, I32 words, Index count) {
  const U16 packed =
      shuffle<lanes * 2, [](int i) { return 2 * i; }>(bits<U16>(words), bits<U16>(words));
  store_bytes<0, lanes * 2>(to, bits<U8>(packed), count * 2);
}

void from_int16(const Map& map) {
  const MapParameters with = *map.parameters;
  for_chunks<lanes, 4, 2>(
      map, [&](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_words(output,
                    to_float((load_16_bits(x, count) ^ with.x.flip) - with.x.zero_point) * with.a,
                    count);
      });
}

void to_int16(const Map& map) {
  const ByteFormat to = map.parameters->result;
  for_chunks<lanes, 2, 4>(map, [&](Byte* output, Index count, const Byte* x, const Byte*,
                                   const Byte*) FUSELET_LAMBDA {
    const I32 steps = rounded(load_words(x, count)) + to.zero_point;
    store_16_bits(output, lesser(greater(steps, splat(to.min)), splat(to.max)) ^ to.flip, count);
  });
}

void from_half(const Map& map) {
  for_chunks<lanes, 4, 2>(
      map, [](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_words(output, V::from_halves(load_16_bits(x, count)), count);
      });
}

void to_half(const Map& map) {
  for_chunks<lanes, 2, 4>(
      map, [](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_16_bits(output, V::to_halves(load_words(x, count)), count);
      });
}

void from_bfloat(const Map& map) {
  for_chunks<lanes, 4, 2>(
      map, [](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_words(output, bits<F32>(bits<U32>(load_16_bits(x, count)) << 16), count);
      });
}

void to_bfloat(const Map& map) {
  for_chunks<lanes, 2, 4>(map, [](Byte* output, Index count, const Byte* from, const Byte*,
                                  const Byte*) FUSELET_LAMBDA {
    const U32 x = bits<U32>(load_words(from, count));
    // Half to even. A NaN must not carry over into an infinity or a zero.
    const U32 rounded = (x & 0x7fffffff) > 0x7f800000 ? x | 0x400000 : x + 0x7fff + (x >> 16 & 1);
    store_16_bits(output, bits<I32>(rounded >> 16), count);
  });
}

void from_int64(const Map& args) {
  const Map map = args;
  const MapOperand x = map.inputs[0];
  const Index step = x.dense ? 8 : 0;
  for (Index row = 0; row < map.rows; ++row) {
    const Byte* const from = x.data + row * x.stride;
    Byte* const to = map.output + row * map.output_stride;
    FUSELET_UNROLL
    for (Index i = 0; i < map.columns; ++i)
      store(to + i * 4, static_cast<float>(load<std::int64_t>(from + i * step)));
  }
}

FUSELET_INLINE F32 to_int32(F32 x) {
  const I32 beyond = ((x > 0) & 0x7fffffff) | ((x < 0) << 31);
  const I32 fits = abs(x) < 0x1p31F;
  return bits<F32>(fits ? __builtin_convertvector(fits ? x : F32{}, I32) : beyond);
}

void lookup_bytes(const Map& map) {
  const auto table = V::load_table(map.parameters->table);
  for_chunks<vector_bytes, 1, 1>(
      map, [&](Byte* output, Index count, const Byte* x, const Byte*, const Byte*) FUSELET_LAMBDA {
        store_bytes(output, V::lookup(table, load_bytes(x, count)), count);
      });
}

FUSELET_INLINE F32 truth(I32 mask) { return bits<F32>(mask & bits<I32>(splat(1.0F))); }
FUSELET_INLINE F32 sum(F32 x, F32 y) { return x + y; }
FUSELET_INLINE F32 difference(F32 x, F32 y) { return x - y; }
FUSELET_INLINE F32 product(F32 x, F32 y) { return x * y; }
FUSELET_INLINE F32 quotient(F32 x, F32 y) { return x / y; }
FUSELET_INLINE F32 equal(F32 x, F32 y) { return truth(x == y); }
FUSELET_INLINE F32 less(F32 x, F32 y) { return truth(x < y); }
FUSELET_INLINE F32 less_equal(F32 x, F32 y) { return truth(x <= y); }
FUSELET_INLINE F32 leaky(F32 x, F32 y) { return x < 0 ? x * y : x; }
FUSELET_INLINE F32 select(F32 x, F32 y, F32 z) { return x != 0 ? y : z; }
FUSELET_INLINE F32 swish(F32 x) { return x / one_plus_exp_of_minus(x); }
FUSELET_INLINE F32 floor(F32 x) { return V::round(x) - truth(V::round(x) > x); }
FUSELET_INLINE F32 ceil(F32 x) { return -floor(-x); }
FUSELET_INLINE F32 from_int32(F32 x, F32 y, F32 z) {
  return to_float(bits<I32>(bits<U32>(x) - bits<U32>(y))) * z;
}

}  // namespace

void add_maps(Kernels& table) {
  const auto add = [&](MapOp op, void (*kernel)(const Map&)) {
    table.map[static_cast<int>(op)] = kernel;
  };
  add(MapOp::affine, affine);
  add(MapOp::add, binary<sum>);
  add(MapOp::sub, binary<difference>);
  add(MapOp::mul, binary<product>);
  add(MapOp::div, binary<quotient>);
  add(MapOp::min, binary<min_or_nan>);
  add(MapOp::max, binary<max_or_nan>);
  add(MapOp::equal, binary<equal>);
  add(MapOp::less, binary<less>);
  add(MapOp::less_equal, binary<less_equal>);
  add(MapOp::select, ternary<select>);
  add(MapOp::leaky, binary<leaky>);
  add(MapOp::abs, unary<abs>);
  add(MapOp::floor, unary<floor>);
  add(MapOp::ceil, unary<ceil>);
  add(MapOp::round, unary<V::round>);
  add(MapOp::sqrt, unary<V::sqrt>);
  add(MapOp::exp, unary<exp>);
  add(MapOp::log, unary<log>);
  add(MapOp::sigmoid, unary<sigmoid>);
  add(MapOp::swish, unary<swish>);
  add(MapOp::tanh, unary<tanh>);
  add(MapOp::erf, unary<erf>);
  add(MapOp::sin, unary<sine<false>>);
  add(MapOp::cos, unary<sine<true>>);
  add(MapOp::atan2, binary<atan2>);
  add(MapOp::gelu, gelu);
  add(MapOp::gate, gate);
  add(MapOp::from_bytes, from_bytes);
  add(MapOp::from_int16, from_int16);
  add(MapOp::from_int32, ternary<from_int32>);
  add(MapOp::to_bytes, to_bytes);
  add(MapOp::to_bytes_from, to_bytes_from);
  add(MapOp::to_int16, to_int16);
  add(MapOp::from_int64, from_int64);
  add(MapOp::to_int32, unary<to_int32>);
  add(MapOp::from_half, from_half);
  add(MapOp::to_half, to_half);
  add(MapOp::from_bfloat, from_bfloat);
  add(MapOp::to_bfloat, to_bfloat);
  add(MapOp::rescale_bytes, rescale_bytes);
  add(MapOp::add_bytes, combine_bytes<sum>);
  add(MapOp::mul_bytes, combine_bytes<product>);
  add(MapOp::scale_bytes, scale_bytes);
  add(MapOp::lookup_bytes, lookup_bytes);
}

}  // namespace fuselet::kernels::FUSELET_TIER
