#include "backends/cpu/fusion/prologue.h"

#include <algorithm>

#include "ops/math/elementwise.h"

namespace fuselet::cpu {

std::optional<Prologue> Prologue::find(const Request& request, Coverage& coverage) {
  const Value x = request.node.inputs[0];
  const auto* op = made_by<Elementwise>(x);
  if (op == nullptr || coverage.inputs[0].value != x || x.sole_user() == nullptr ||
      std::ranges::count(coverage.inputs, x, &Port::value) > 1 ||
      is_taken(request, *x.producer())) {
    return {};
  }
  Values values = x.producer()->inputs;
  const auto lead = std::ranges::find(values, x.shape(), &Value::shape);
  const auto objects = [&](Value input) {
    return !RowProgram::fits(input, x) ||
           (input.shape() == x.shape() && input.sole_user() != nullptr);
  };
  if (lead == values.end() || lead->constant() || std::ranges::any_of(values, objects)) return {};

  const int64_t moved = lead - values.begin();
  std::iter_swap(lead, values.begin());
  ScalarProgram program = op->program;
  for (Instruction& instruction : program.code) {
    if (instruction.op == ScalarOp::input &&
        (instruction.integer == 0 || instruction.integer == moved))
      instruction.integer = moved - instruction.integer;
  }
  std::optional<RowProgram> compiled =
      RowProgram::make(program, values, x, request.target.kernels, coverage.inputs);
  if (!compiled) return {};
  coverage.nodes.insert(coverage.nodes.begin(), x.producer());
  coverage.inputs[0].value = values[0];
  return Prologue{std::move(*compiled), text("{}, then ", program)};
}

}  // namespace fuselet::cpu
