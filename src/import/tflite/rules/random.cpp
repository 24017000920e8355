// Operators that draw random numbers.
#include "ops/math/random.h"

#include "import/tflite/table.h"
#include "ops/math/elementwise.h"

namespace fuselet::tflite {
namespace {

/// Two seeds of 0 mean none.
std::optional<uint64_t> seed_of(const Operation& op) {
  const auto first = static_cast<uint64_t>(op.option(&schema::RandomOptionsT::seed));
  const auto second = static_cast<uint64_t>(op.option(&schema::RandomOptionsT::seed2));
  if (first == 0 && second == 0) return {};
  return Digest().add(first).add(second).value();
}

template <Value (*draw)(Graph&, const Extents&, std::optional<uint64_t>)>
Value random_tensor(const Operation& op) {
  require(is_integer(op[0].dtype()) && op[0].rank() == 1,
          "the shape {} must be a vector of integers", op[0]);
  return draw(op.graph(), op[0].elements(), seed_of(op));
}

Value multinomial(const Operation& op) {
  return cast(random_classes(op[0], op[1].integer(), seed_of(op)), op.output().dtype);
}

constexpr Rule random_table[] = {
    {"MULTINOMIAL", multinomial},
    {"RANDOM_STANDARD_NORMAL", random_tensor<random_normal>},
    {"RANDOM_UNIFORM", random_tensor<random_uniform>},
};

}  // namespace

std::span<const Rule> random_rules() { return random_table; }

}  // namespace fuselet::tflite
