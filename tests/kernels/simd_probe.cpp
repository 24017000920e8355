#include "simd_probe.h"

#include "kernels/simd/math.h"

namespace fuselet::kernels::FUSELET_TIER {
namespace {

/// NaNs may differ in their bits.
// NOLINTNEXTLINE(misc-redundant-expression)
F32 with_one_nan(F32 x) { return x == x ? x : splat(__builtin_nanf("")); }

void compare(const SimdOperands& operands, SimdReport report) {
  const auto check = [&](const char* name, const auto& operation) {
    const auto native = operation(Native{});
    const auto portable = operation(Portable{});
    report(name, &native, &portable, sizeof(native));
  };
  const auto x = load<F32>(operands.reals[0]);
  const auto y = load<F32>(operands.reals[1]);
  const auto tame = [&](int which) { return load<F32>(operands.tame[which]); };
  const auto words = [&](int which) { return load<I32>(operands.words[which]); };
  const auto bytes = bits<U8>(words(0));

  // The first operand is never NaN, and adding 0 makes all zeros alike.
  const F32 bound = bits<I32>(abs(x)) > 0x7f800000 ? tame(0) : x;
  check("min", [&](auto v) { return with_one_nan(v.min(bound, y) + 0.0F); });
  check("max", [&](auto v) { return with_one_nan(v.max(bound, y) + 0.0F); });
  check("sqrt", [&](auto v) { return with_one_nan(v.sqrt(x)); });
  check("round", [&](auto v) { return with_one_nan(v.round(x)); });
  check("round_to_int", [&](auto v) { return v.round_to_int(tame(0) * tame(1)); });
  check("fma", [&](auto v) { return v.fma(tame(0), tame(1), tame(2)); });
  check("dot_pairs", [&](auto v) {
    return v.dot_pairs(words(0), v.arrange_pairs(words(1)), v.arrange_pairs(words(2)));
  });
  check("dot_quads", [&](auto v) { return v.dot_quads(words(0), words(1), words(2)); });
  check("dot_signed_quads",
        [&](auto v) { return v.dot_signed_quads(words(0), words(1), words(2)); });
  check("short sums", [&](auto v) {
    typename decltype(v)::ShortSums sums{};
    for (int i = 0; i < 8; ++i)
      sums = v.add_short_products(sums, words(i % 2) & 0x0f0f0f0f, words(1 + i % 2));
    return v.widen_short_sums(sums);
  });
  check("broadcast", [&](auto v) { return v.broadcast(operands.words[0]); });
  const auto shorts = part_of<0, lanes>(bits<U16>(words(0)));
  check("widen_halves", [&](auto v) { return with_one_nan(v.widen_halves(shorts)); });
  check("widen_bfloats", [&](auto v) { return v.widen_bfloats(shorts); });
  check("narrow_to_halves",
        [&](auto v) { return with_one_nan(v.widen_halves(v.narrow_to_halves(x))); });
  check("widen to words", [&](auto v) { return v.widen(part_of<0, lanes>(bytes)); });
  check("widen to halves", [&](auto v) { return v.widen(part_of<0, lanes * 2>(bytes)); });
  check("widen_signed", [&](auto v) {
    return v.widen_signed(part_of<0, lanes * 2>(bits<Vector<std::int8_t>>(bytes)));
  });
  check("to_bfloats", [&](auto v) { return v.to_bfloats(tame(0), tame(1)); });
  check("dot_bfloats", [&](auto v) {
    const auto pair = [&](int which) { return bits<F32>(v.to_bfloats(tame(which), tame(2))); };
    return v.dot_bfloats(tame(2), pair(0), pair(1));
  });
  check("permute words",
        [&](auto v) { return v.permute(words(0), (words(1) & int{lanes - 1}) | (words(2) < 0)); });
  check("permute bytes", [&](auto v) {
    const auto some = [&](int which) {
      return bits<Vector<std::int8_t, 16>>(part_of<0, 4>(words(which)));
    };
    return v.permute(some(0), (some(1) & 15) | (some(2) < 0));
  });
  check("permute_sixteens",
        [&](auto v) { return v.permute_sixteens(bytes, bits<U8>(words(1)) & 143); });
  check("lookup", [&](auto v) { return v.lookup(v.load_table(operands.table), bytes); });
  check("narrow", [&](auto v) {
    return v.narrow(words(0), words(1), words(2), words(3), Narrowing(operands.format));
  });
  for (Index count = 0; count < vector_bytes; ++count) {
    const std::uint8_t* from = operands.fence - count;
    check("load_few_bytes", [&](auto v) { return v.load_few_bytes(from, count); });
    check("store_few_bytes", [&](auto v) {
      I32 memory = words(1);
      v.store_few_bytes(&memory, bytes, count);
      return memory;
    });
    if (count % 4 != 0) continue;
    check("load_few_words", [&](auto v) { return v.load_few_words(from, count / 4); });
    check("store_few_words", [&](auto v) {
      I32 memory = words(1);
      v.store_few_words(&memory, x, count / 4);
      return memory;
    });
  }
}

void apply(MathFunction function, float* elements, Index count) {
  for (float* at = elements; at < elements + count; at += lanes) {
    const auto x = load<F32>(at);
    const F32 results[] = {exp(x), log(x),         sigmoid(x),   tanh(x),
                           erf(x), sine<false>(x), sine<true>(x)};
    store(at, results[static_cast<int>(function)]);
  }
}

}  // namespace

SimdProbe simd_probe() { return {compare, apply}; }

}  // namespace fuselet::kernels::FUSELET_TIER
