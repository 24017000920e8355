#include "ops/math/hashing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "ops/math/elementwise.h"
#include "ops/math/positions.h"

namespace fuselet {
namespace {

using std::rotr;

constexpr std::array<uint64_t, 3> primes{0xc3a5c85c97cb3127U, 0xb492b66fbe98f273U,
                                         0x9ae16a3b2f90404fU};

template <class Word = uint64_t>
uint64_t word_at(const std::byte* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

uint64_t folded(uint64_t x) { return x ^ (x >> 47); }

uint64_t mix(uint64_t a, uint64_t b, uint64_t factor) {
  return folded((b ^ folded((a ^ b) * factor)) * factor) * factor;
}

/// Of 4 to 64 bytes.
uint64_t short_fingerprint(const std::byte* begin, uint64_t size) {
  const std::byte* end = begin + size;
  const uint64_t factor = primes[2] + 2 * size;
  if (size < 8)
    return mix(size + (word_at<uint32_t>(begin) << 3), word_at<uint32_t>(end - 4), factor);
  if (size <= 16) {
    const uint64_t head = word_at(begin) + primes[2];
    const uint64_t tail = word_at(end - 8);
    return mix(rotr(tail, 37) * factor + head, (rotr(head, 25) + tail) * factor, factor);
  }
  // Gives a sum of four words, and their hash with a salt.
  const auto round = [&](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t salt) {
    const uint64_t sum = rotr(a + b, 43) + rotr(c, 30) + d;
    return std::pair(sum, mix(sum, a + rotr(b + salt, 18) + c, factor));
  };
  const uint64_t head = word_at(begin) * primes[size <= 32 ? 1 : 2];
  const auto [sum, hash] = round(head, word_at(begin + 8), word_at(end - 8) * factor,
                                 word_at(end - 16) * primes[2], primes[2]);
  if (size <= 32) return hash;
  return round(word_at(begin + 16) * factor, word_at(begin + 24),
               (sum + word_at(end - 32)) * factor, (hash + word_at(end - 24)) * factor, head)
      .second;
}

/// Of more than 64 bytes: in blocks of 64, of which the last may overlap the one before.
uint64_t long_fingerprint(const std::byte* begin, uint64_t size) {
  using Lanes = std::array<uint64_t, 2>;
  const auto absorb = [](const std::byte* half, uint64_t a, uint64_t b) {
    const uint64_t first = a + word_at(half);
    const uint64_t three = first + word_at(half + 8) + word_at(half + 16);
    return Lanes{three + word_at(half + 24),
                 rotr(b + first + word_at(half + 24), 21) + rotr(three, 44) + first};
  };
  constexpr uint64_t seed = 81;
  uint64_t x = seed * primes[2] + word_at(begin);
  uint64_t y = seed * primes[1] + 113;
  uint64_t z = folded(y * primes[2] + 113) * primes[2];
  Lanes low{};
  Lanes high{};
  const auto take = [&](const std::byte* block, uint64_t factor, uint64_t weight) {
    x = rotr(x + y + low[0] + word_at(block + 8), 37) * factor ^ high[1] * weight;
    y = rotr(y + low[1] + word_at(block + 48), 42) * factor + low[0] * weight + word_at(block + 40);
    z = rotr(z + high[0], 33) * factor;
    low = absorb(block, low[1] * factor, x + high[0]);
    high = absorb(block + 32, z + high[1], y + word_at(block + 16));
    std::swap(x, z);
  };
  for (uint64_t at = 0; at + 64 < size; at += 64) take(begin + at, primes[1], 1);
  const uint64_t factor = primes[1] + 2 * (z & 0xff);
  high[0] += (size - 1) % 64;
  low[0] += high[0];
  high[0] += low[0];
  take(begin + size - 64, factor, 9);
  return mix(mix(low[0], high[0], factor) + folded(y) * primes[0] + z,
             mix(low[1], high[1], factor) + x, factor);
}

}  // namespace

Types HashSigns::infer(const Values& inputs) {
  const Value weights = inputs[2];
  require(inputs[0].dtype() == DataType::float32, "the seeds {} must be float32", inputs[0]);
  const Shape one_each{inputs[1].extent(0)};
  require(!weights || (weights.dtype() == DataType::float32 && weights.shape() == one_each),
          "the weights must be a float32 for each item of {}", inputs[1]);
  return {{DataType::int32, inputs[0].shape()}};
}

void HashSigns::reference(Inputs inputs, Outputs outputs) {
  const int64_t count = inputs[1].shape()[0];
  const int64_t item_bytes = inputs[1].type->bytes() / std::max<int64_t>(count, 1);
  std::vector<std::byte> key(4 + item_bytes);
  const auto fingerprint = key.size() <= 64 ? short_fingerprint : long_fingerprint;
  for (int64_t seed = 0; seed < inputs[0].size(); ++seed) {
    std::copy_n(inputs[0].data + 4 * seed, 4, key.begin());
    double score = 0;
    for (int64_t item = 0; item < count; ++item) {
      std::copy_n(inputs[1].data + item * item_bytes, item_bytes, key.begin() + 4);
      const auto hash =
          static_cast<double>(static_cast<int64_t>(fingerprint(key.data(), key.size())));
      score += inputs[2] ? inputs[2].as<float>()[item] * hash : hash;
    }
    outputs[0].as<int32_t>()[seed] = score > 0 ? 1 : 0;
  }
}

Value hash_bits(Value seeds, Value items, Value weights) {
  require(seeds.rank() == 2 && seeds.extent(1) <= 32, "the seeds {} must be rows of at most 32",
          seeds);
  return emit(HashSigns{}, {seeds, items, weights});
}

Value hash_buckets(Value bits, bool apart) {
  Graph& graph = bits.graph();
  Ints places;
  for (int64_t bit = bits.extent(1); bit-- > 0;) places.push_back(int64_t{1} << bit);
  const Value buckets = reduce(
      Reduction::sum, bits * graph.constant(DataType::int32, {bits.extent(1)}, places), {1}, false);
  if (!apart) return buckets;
  const Value functions = cast(iota(graph, bits.extent(0)), DataType::int32);
  return buckets +
         functions * graph.constant(DataType::int32, {}, Ints{int64_t{1} << bits.extent(1)});
}

}  // namespace fuselet
