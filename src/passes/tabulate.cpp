#include "passes/tabulate.h"

#include <numeric>

#include "base/dtype.h"
#include "ops/math/interpreter.h"

namespace fuselet {
namespace {

constexpr int no_source = -1;
constexpr int many_sources = -2;

bool is_small(DataType dtype) { return is_8_bit(dtype) || is_16_bit(dtype); }

/// For each instruction, the earliest small integer of which it is a function alone.
std::vector<int> find_sources(const ScalarProgram& program) {
  std::vector<int> sources;
  for (const Instruction& instruction : program.code) {
    int source = instruction.op == ScalarOp::input ? many_sources : no_source;
    for (int i = 0; i < arity(instruction.op); ++i) {
      const int other = sources[instruction.args[i]];
      if (other != no_source)
        source = source == no_source || source == other ? other : many_sources;
    }
    const bool starts = source == many_sources && is_small(instruction.type);
    sources.push_back(starts ? static_cast<int>(sources.size()) : source);
  }
  return sources;
}

bool is_worth_a_table(const ScalarProgram& function, DataType from) {
  int cost = 0;
  for (const Instruction& instruction : function.code) {
    if (is_approximate(instruction.op)) return true;
    const bool clamps = instruction.op == ScalarOp::min || instruction.op == ScalarOp::max;
    if (arity(instruction.op) > 0 && !clamps) ++cost;
  }
  // A change of scale, which is two instructions, is quicker as it is.
  return is_8_bit(from) && cost > 2;
}

std::vector<int32_t> evaluate(const ScalarProgram& function, DataType from) {
  Ints values(size_t{1} << (8 * size_of(from)));
  std::iota(values.begin(), values.end(), lowest_integer(from));
  std::vector<std::byte> arguments(values.size() * size_of(from));
  std::vector<std::byte> results(values.size() * size_of(function.code.back().type));
  write_elements(values, from, arguments.data());
  const Interpreter::Input input{arguments.data()};
  Interpreter(function, std::ssize(values)).run({&input, 1}, results.data());
  read_elements(function.code.back().type, results.data(), 1, values);
  return {values.begin(), values.end()};
}

}  // namespace

ScalarProgram tabulate(const ScalarProgram& program) {
  const std::vector<int> sources = find_sources(program);
  ScalarProgram result = program;
  std::vector<bool> needed(program.code.size());
  needed.back() = true;
  for (int at = program.last(); at >= 0; --at) {
    if (!needed[at]) continue;
    if (const int source = sources[at]; source >= 0 && source != at && is_small(program[at].type)) {
      const DataType from = program[source].type;
      ScalarProgram function = program;
      function.code[source] = {.type = from};
      function = function.ending_at(at);
      if (is_worth_a_table(function, from)) {
        result.code[at] = {
            .op = ScalarOp::lookup,
            .type = program[at].type,
            .args = {source},
            .table = std::make_shared<std::vector<int32_t>>(evaluate(function, from))};
      }
    }
    for (int i = 0; i < arity(result[at].op); ++i) needed[result[at].args[i]] = true;
  }
  return result.ending_at(result.last());
}

}  // namespace fuselet
