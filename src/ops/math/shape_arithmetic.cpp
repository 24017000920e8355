#include "ops/math/shape_arithmetic.h"

#include <algorithm>
#include <numeric>

#include "base/odometer.h"

namespace fuselet {
namespace {

std::optional<Extent> whole_result(const Instruction& instruction,
                                   const std::array<Extent, 3>& args) {
  const auto& [a, b, c] = args;
  // clang-format off
  switch (instruction.op) {
    case ScalarOp::cast: return instruction.type == DataType::boolean ? Extent(a != 0) : a;
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::round: return a;
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return a < 0 ? -a : a;
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div:
      if (is_float(instruction.type)) return divide_exactly(a, b);
      return b == 0 ? Extent() : a / b;
    case ScalarOp::remainder: return b == 0 ? std::nullopt : std::optional(a % b);
    case ScalarOp::min: return std::min(a, b);
    case ScalarOp::max: return std::max(a, b);
    case ScalarOp::equal: return a == b;
    case ScalarOp::less: return a < b;
    case ScalarOp::less_equal: return a <= b;
    case ScalarOp::select: return a != 0 ? b : c;
    default: return {};
  }
  // clang-format on
}

}  // namespace

// The operator moves positions in place of the elements, and is folded as usual.
std::optional<Extents> move_extents(const Operator& op, const Values& inputs, size_t moved) {
  Graph graph;
  Extents all;
  Values stand_ins;
  for (const Value input : inputs) {
    if (stand_ins.size() >= moved) {
      if (!input.constant()) return {};
      stand_ins.push_back(graph.add_constant(input.type().seen(), input.constant()));
      continue;
    }
    const std::optional<Extents> elements = known_elements(input);
    if (!elements) return {};
    Ints positions(elements->size());
    std::iota(positions.begin(), positions.end(), std::ssize(all));
    stand_ins.push_back(graph.constant(DataType::int64, input.shape(), positions));
    all.insert(all.end(), elements->begin(), elements->end());
  }
  Extents result;
  for (const int64_t position : graph.add(op.bound({}), stand_ins)[0].ints())
    result.push_back(all[position]);
  return result;
}

std::optional<Extents> compute_extents(const Instruction& instruction, const Values& inputs,
                                       const Shape& shape) {
  std::vector<std::array<Extent, 3>> arguments(element_count(shape));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Extents> elements = known_elements(inputs[i]);
    if (!elements) return {};
    const Ints strides = broadcast_strides(inputs[i].shape().seen(), shape);
    auto next = arguments.begin();
    for_each_position(shape, [&](const Ints& position) {
      (*next++)[i] = (*elements)[offset_of(position, strides)];
    });
  }
  Extents results;
  for (const auto& args : arguments) {
    const std::optional<Extent> result = whole_result(instruction, args);
    if (!result) return {};
    results.push_back(*result);
  }
  return results;
}

}  // namespace fuselet
