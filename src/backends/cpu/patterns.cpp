#include "backends/cpu/patterns.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"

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

}  // namespace fuselet::cpu
