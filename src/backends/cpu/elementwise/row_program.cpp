#include "backends/cpu/elementwise/row_program.h"

#include <algorithm>

namespace fuselet::cpu {
namespace {

/// The pixels of `y` in a row that read one row of `operand`, if it fits.
std::optional<Extent> repeats_of(Value operand, Value y) {
  const Extent rows = row_count(operand);
  if (rows == 1) return row_count(y);
  int axis = -2;
  Extent repeats = 1;
  for (; operand.extent(axis) == 1; --axis) repeats *= y.extent(axis);
  Extent covered = 1;
  for (; covered < rows && operand.extent(axis) == y.extent(axis); --axis)
    covered *= operand.extent(axis);
  // Each change of row or return to the first starts the kernels anew.
  const bool in_long_runs =
      ((repeats > 1 ? repeats : rows) * row_length(y)).typical() >= 256 || same(rows, row_count(y));
  return same(covered, rows) && in_long_runs ? std::optional(repeats) : std::nullopt;
}

}  // namespace

bool RowProgram::fits(Value operand, Value y) { return repeats_of(operand, y).has_value(); }

std::optional<RowProgram> RowProgram::make(ScalarProgram program, const Values& values, Value y,
                                           const kernels::Kernels& kernels,
                                           std::vector<Port>& step_ports) {
  RowProgram result;
  std::vector<Port> ports;
  for (Instruction& instruction : program.code) {
    if (instruction.op != ScalarOp::input || instruction.integer == 0) continue;
    const Value value = values[instruction.integer];
    result.inputs_.push_back({step_ports.size() + ports.size(), element_size(value),
                              repeats_of(value, y).value_or(1), row_count(value),
                              row_length(value) > 1});
    ports.push_back({value, true});
    instruction.integer = std::ssize(ports);
  }
  auto compiled = compile(program, ports.size() + 1, kernels);
  if (!compiled) return {};
  result.program_ = std::move(*compiled);
  step_ports.insert(step_ports.end(), ports.begin(), ports.end());
  return result;
}

void RowProgram::run(const Work& work, const Image& input, const Image& output, int64_t pixel,
                     int64_t pixels, int64_t channel, int64_t channels) const {
  for (const int64_t end = pixel + pixels; pixel < end;) {
    MapOperands operands{{{input.at(pixel), input.stride}}};
    int64_t count = end - pixel;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [port, size, repeats, rows, by_channel] = inputs_[i];
      const Operand& tensor = work.operands[port];
      kernels::MapOperand& operand = operands[i + 1];
      operand = {tensor.data + (by_channel ? channel * size : 0), 0, by_channel};
      if (rows == 1) continue;
      const int64_t row = pixel / repeats % rows;
      operand.data += row * tensor.pitch * size;
      if (repeats == 1) operand.stride = tensor.pitch * size;
      count = std::min(count, repeats == 1 ? rows - row : repeats - pixel % repeats);
    }
    program_.run({operands.data(), inputs_.size() + 1}, output.at(pixel), output.stride, count,
                 channels, work.scratch + registers_);
    pixel += count;
  }
}

}  // namespace fuselet::cpu
