#include "base/scalar_program.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "base/text.h"

namespace fuselet {

std::string_view to_text(ScalarOp op) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"input",      "constant", "cast",      "lookup",     "neg",         "abs",   "sign",
       "bit_not",    "floor",    "ceil",      "round",      "sqrt",        "exp",   "log",
       "sigmoid",    "tanh",     "erf",       "sin",        "cos",         "add",   "sub",
       "mul",        "div",      "remainder", "min",        "max",         "pow",   "atan2",
       "bit_and",    "bit_or",   "bit_xor",   "shift_left", "shift_right", "equal", "less",
       "less_equal", "quantize", "select",    "dequantize"});
  static_assert(names.size() == static_cast<size_t>(ScalarOp::dequantize) + 1);
  return names[static_cast<size_t>(op)];
}

int ScalarProgram::add(const Instruction& instruction) {
  const auto found = std::ranges::find_if(code, [&](const Instruction& present) {
    return present == instruction && std::signbit(present.real) == std::signbit(instruction.real);
  });
  if (found != code.end()) return static_cast<int>(found - code.begin());
  code.push_back(instruction);
  return last();
}

int ScalarProgram::add(const ScalarProgram& other, const std::vector<int>& inputs) {
  std::vector<int> moved;
  for (Instruction instruction : other.code) {
    for (int i = 0; i < arity(instruction.op); ++i)
      instruction.args[i] = moved[instruction.args[i]];
    moved.push_back(instruction.op == ScalarOp::input ? inputs[instruction.integer]
                                                      : add(instruction));
  }
  return moved.back();
}

ScalarProgram ScalarProgram::ending_at(int result) const {
  std::vector<bool> needed(code.size());
  needed[result] = true;
  for (int at = result; at >= 0; --at) {
    for (int i = 0; needed[at] && i < arity(code[at].op); ++i) needed[code[at].args[i]] = true;
  }
  ScalarProgram kept;
  std::vector<int> moved(code.size());
  for (int at = 0; at <= result; ++at) {
    if (!needed[at]) continue;
    Instruction instruction = code[at];
    for (int i = 0; i < arity(instruction.op); ++i)
      instruction.args[i] = moved[instruction.args[i]];
    kept.code.push_back(std::move(instruction));
    moved[at] = kept.last();
  }
  return kept;
}

std::string to_text(const ScalarProgram& program) {
  std::vector<int> uses(program.code.size());
  for (const Instruction& instruction : program.code) {
    for (int i = 0; i < arity(instruction.op); ++i) ++uses[instruction.args[i]];
  }
  std::string named;
  std::vector<std::string> terms;
  for (const Instruction& instruction : program.code) {
    std::string term;
    if (instruction.op == ScalarOp::input) {
      term = text("x{}", instruction.integer);
    } else if (instruction.op == ScalarOp::constant) {
      term = is_float(instruction.type) ? text("{:g}", instruction.real)
                                        : text("{}", instruction.integer);
    } else {
      std::vector<std::string> args(arity(instruction.op));
      for (size_t i = 0; i < args.size(); ++i) args[i] = terms[instruction.args[i]];
      term = text("{}({})", instruction.op, join(args));
      if (uses[terms.size()] > 1) {
        named += text("t{} = {}; ", terms.size(), term);
        term = text("t{}", terms.size());
      }
    }
    terms.push_back(std::move(term));
  }
  return named + terms.back();
}

}  // namespace fuselet
