// Operators that draw random numbers.

#include "ops/math/random.h"

#include <array>
#include <bit>

#include "import/onnx/halves.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/math/elementwise.h"

namespace fuselet::onnx {
namespace {

std::optional<uint64_t> seed_of(const Node& node) {
  if (!node.has("seed")) return {};
  return std::bit_cast<uint32_t>(static_cast<float>(node.real("seed", 0)));
}

DataType result_type(const Node& node, DataType fallback) {
  return node.has("dtype") ? element_type(node.integer("dtype")) : fallback;
}

Value normal_draws(const Node& node, const Extents& shape) {
  return random_normal(node.graph(), shape, seed_of(node)) * node.real("scale", 1) +
         node.real("mean", 0);
}

Value uniform_draws(const Node& node, const Extents& shape) {
  const double low = node.real("low", 0);
  return random_uniform(node.graph(), shape, seed_of(node)) * (node.real("high", 1) - low) + low;
}

/// The shape and the default type are those of the input, if the operator has one.
template <Value (*draw)(const Node&, const Extents&)>
Value random_tensor(const Node& node) {
  const Value like = node[0];
  const DataType dtype = result_type(node, like ? like.dtype() : DataType::float32);
  require(is_float(dtype), "dtype must be a type of floats, not {}", dtype);
  return narrowed(draw(node, like ? like.shape() : Extents(node.ints("shape"))), dtype);
}

Value bernoulli(const Node& node) {
  const Value chances = widened(node[0]);
  require(is_float(chances.dtype()), "the probabilities {} must be floats", chances);
  const Value draws = random_uniform(node.graph(), chances.shape(), seed_of(node));
  return cast(less(cast(draws, chances.dtype()), chances), result_type(node, node[0].dtype()));
}

Value multinomial(const Node& node) {
  return cast(random_classes(node[0], node.integer("sample_size", 1), seed_of(node)),
              result_type(node, DataType::int32));
}

constexpr auto random_table = std::to_array<Rule>({
    {"Bernoulli", 1, "dtype seed", bernoulli},
    {"Multinomial", 1, "dtype sample_size seed", multinomial},
    {"RandomNormal", 0, "dtype mean scale seed shape", random_tensor<normal_draws>},
    {"RandomNormalLike", 1, "dtype mean scale seed", random_tensor<normal_draws>},
    {"RandomUniform", 0, "dtype high low seed shape", random_tensor<uniform_draws>},
    {"RandomUniformLike", 1, "dtype high low seed", random_tensor<uniform_draws>},
});

}  // namespace

Rules random_rules() { return random_table; }

}  // namespace fuselet::onnx
