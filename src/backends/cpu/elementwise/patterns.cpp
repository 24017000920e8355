#include "backends/cpu/elementwise/patterns.h"

#include <algorithm>
#include <cmath>

#include "ops/math/elementwise.h"

namespace fuselet::cpu {

Patterns::Patterns(const ScalarProgram& program) : program_(program), uses_(program.code.size()) {
  for (const Instruction& instruction : program.code) {
    for (int i = 0; i < arity(instruction.op); ++i) ++uses_[instruction.args[i]];
  }
}

std::optional<double> Patterns::constant(int at) const {
  const Instruction& instruction = program_[at];
  if (instruction.op != ScalarOp::constant) return {};
  return is_float(instruction.type) ? instruction.real : static_cast<double>(instruction.integer);
}

std::optional<Patterns::WithConstant> Patterns::with_constant(int at, ScalarOp op) const {
  if (program_[at].op != op) return {};
  for (const int side : {1, 0}) {
    const std::optional<double> value = constant(program_[at].args[side]);
    if (value && !std::isnan(*value)) return WithConstant{program_[at].args[1 - side], *value};
  }
  return {};
}

Patterns::Bounded Patterns::bounded(int at) const {
  Bounded result{at, -infinity, infinity};
  // An inner bound acts first, so the outer ones then bound it too.
  while (result.inner == at || uses_[result.inner] == 1) {
    if (const auto lower = with_constant(result.inner, ScalarOp::max)) {
      result = {lower->other, std::clamp(lower->constant, result.min, result.max), result.max};
    } else if (const auto upper = with_constant(result.inner, ScalarOp::min)) {
      result = {upper->other, result.min, std::clamp(upper->constant, result.min, result.max)};
    } else {
      break;
    }
  }
  return result;
}

std::optional<Patterns::Leaky> Patterns::leaky(int at) const {
  if (program_[at].op != ScalarOp::select) return {};
  const auto [condition, negative, x] = program_[at].args;
  if (!is_private(condition, ScalarOp::less) || !is_private(negative, ScalarOp::mul) ||
      program_[condition].args[0] != x || constant(program_[condition].args[1]) != 0.0 ||
      program_[negative].args[0] != x) {
    return {};
  }
  return Leaky{x, program_[negative].args[1]};
}

std::optional<int> Patterns::swish(int at) const {
  for (int side = 0; side < 2 && program_[at].op == ScalarOp::mul; ++side) {
    const int x = program_[at].args[side];
    const int gate = program_[at].args[1 - side];
    if (is_private(gate, ScalarOp::sigmoid) && program_[gate].args[0] == x) return x;
  }
  return {};
}

Patterns::WithConstant Patterns::scaled(int at) const {
  if (program_[at].op != ScalarOp::div)
    return with_constant(at, ScalarOp::mul).value_or(WithConstant{at, 1});
  const std::optional<double> divisor = constant(program_[at].args[1]);
  return divisor ? WithConstant{program_[at].args[0], 1 / *divisor} : WithConstant{at, 1};
}

std::optional<Patterns::Gelu> Patterns::gelu(int at) const {
  if (program_[at].op != ScalarOp::mul) return {};
  const auto [product, last] = scaled(at);
  if (program_[product].op != ScalarOp::mul || (product != at && uses_[product] > 1)) return {};
  for (const int side : {0, 1}) {
    const auto [sum, right] = scaled(program_[product].args[1 - side]);
    const auto term = with_constant(sum, ScalarOp::add);
    if (!term || term->constant != 1 || !is_private(term->other, ScalarOp::erf)) continue;
    const auto [x, inner] = scaled(program_[term->other].args[0]);
    const int left = program_[product].args[side];
    const auto [other, first] = left == x ? WithConstant{x, 1} : scaled(left);
    if (other == x && first * right * last == 0.5 && inner > 0.5 && inner < 2)
      return Gelu{x, static_cast<float>(inner)};
  }
  return {};
}

std::optional<Patterns::Gate> Patterns::gate(int at) const {
  for (int side = 0; side < 2 && program_[at].op == ScalarOp::mul; ++side) {
    const int x = program_[at].args[side];
    const Bounded bounds = bounded(program_[at].args[1 - side]);
    const auto term = with_constant(bounds.inner, ScalarOp::add);
    if (!term) continue;
    const auto factor =
        term->other == x ? WithConstant{x, 1} : with_constant(term->other, ScalarOp::mul);
    if (!factor || factor->other != x) continue;
    return Gate{x, static_cast<float>(factor->constant), static_cast<float>(term->constant),
                static_cast<float>(bounds.min), static_cast<float>(bounds.max)};
  }
  return {};
}

}  // namespace fuselet::cpu
