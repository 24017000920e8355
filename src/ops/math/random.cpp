#include "ops/math/random.h"
#include "base/turn.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>

namespace fuselet {

namespace {

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

}  // namespace

uint64_t random_key(std::optional<uint64_t> seed) {
  if (seed) return scramble(*seed) ^ TurnScope::current();
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

void draw_uniform(uint64_t key, int64_t first, std::span<float> draws) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  uint64_t counter = key + static_cast<uint64_t>(first) * golden_ratio;
  for (float& draw : draws) {
    const auto top_bits = static_cast<int32_t>(scramble(counter += golden_ratio) >> 41);
    draw = (static_cast<float>(top_bits) + 0.5F) * 0x1p-23F;
  }
}

void RandomUniform::reference(Inputs /*inputs*/, Outputs outputs) const {
  draw_uniform(random_key(seed), 0, std::span(outputs[0].as<float>(), outputs[0].size()));
}

Value random_uniform(Graph& graph, const Extents& shape, std::optional<uint64_t> seed) {
  if (!seed) seed = graph.seed;
  return reshape(graph.add(RandomUniform{element_count(shape), seed}, {})[0], shape);
}

Value random_normal(Graph& graph, const Extents& shape, std::optional<uint64_t> seed) {
  // The Box-Muller transform.
  const Value pairs = random_uniform(graph, {2, element_count(shape)}, seed);
  const Value radius = sqrt(compute(ScalarOp::log, {slice(pairs, 0, 0, 1)}) * -2.0);
  const Value angle = slice(pairs, 0, 1, 1) * (2 * std::numbers::pi);
  return reshape(radius * compute(ScalarOp::cos, {angle}), shape);
}

Value random_classes(Value logits, int64_t samples, std::optional<uint64_t> seed) {
  require(is_float(logits.dtype()) && logits.rank() == 2 && logits.extent(1) > 0,
          "the logits {} must be floats [batch, classes]", logits);
  require(samples >= 0, "there cannot be {} samples", samples);
  logits = cast(logits, DataType::float32);
  const int64_t classes = logits.extent(1);
  const Value weights =
      compute(ScalarOp::exp, {logits - reduce(Reduction::max, logits, {1}, true)});
  const Value bounds = emit(Accumulate{1}, {weights});
  const Value points = random_uniform(logits.graph(), {logits.extent(0), samples}, seed) *
                       slice(bounds, 1, classes - 1, 1);
  // A binary search for the first bound above each point.
  Value found = broadcast_to(logits.graph().scalar(DataType::int64, 0), points.shape());
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(classes))); step > 0;
       step /= 2) {
    const Value next = minimum(found + Extent(step), scalar_like(found, Extent(classes - 1)));
    found = select(compute(ScalarOp::less_equal,
                           {emit(GatherElements{1}, {bounds, next - Extent(1)}), points}),
                   next, found);
  }
  return found;
}

Types Multinomial::infer(const Values& inputs) const {
  const Value logits = inputs[0];
  require(is_float(logits.dtype()) && logits.rank() == 2 && logits.extent(1) > 0,
          "the logits {} must be floats [batch, classes]", logits);
  require(inputs[1].size() == 2, "{} must hold two seeds", inputs[1]);
  require(samples >= 0, "there cannot be {} samples", samples);
  return {{DataType::int32, {logits.extent(0), samples}}};
}

void Multinomial::reference(Inputs inputs, Outputs outputs) const {
  Ints seeds = inputs[1].read<int64_t>();
  if (seeds == Ints{0, 0}) seeds = {std::random_device()(), std::random_device()()};
  std::mt19937_64 generator(TurnScope::current() ^ static_cast<uint64_t>(seeds[0]) << 32 ^
                            static_cast<uint32_t>(seeds[1]));
  std::vector<double> logits = inputs[0].read<double>();
  const int64_t classes = inputs[0].shape()[1];
  int32_t* drawn = outputs[0].as<int32_t>();
  for (auto row = logits.begin(); row != logits.end(); row += classes) {
    const std::span bounds(row, row + classes);
    double top = -HUGE_VAL;
    for (const double logit : bounds) top = std::isfinite(logit) ? std::max(top, logit) : top;
    double total = 0;
    for (double& bound : bounds) bound = total += std::isfinite(bound) ? std::exp(bound - top) : 0;
    for (int64_t i = 0; i < samples; ++i) {
      const double point = static_cast<double>(generator() >> 11) * 0x1p-53 * total;
      *drawn++ = static_cast<int32_t>(std::upper_bound(bounds.begin(), bounds.end() - 1, point) -
                                      bounds.begin());
    }
  }
}

}  // namespace fuselet
