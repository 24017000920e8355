#include "backends/cpu/elementwise/vector_program.h"

#include <algorithm>
#include <utility>

namespace fuselet::cpu {
namespace {

using kernels::MapOperand;
using Kind = VectorProgram::Source::Kind;

/// Below this, an input that is the same in each row is worth repeating to a whole tile.
constexpr int64_t short_row = 64;

/// Whether the rows of an operand read the same as one long row.
bool is_flat(const MapOperand& operand, int64_t size, int64_t columns) {
  return operand.stride == (operand.dense ? size * columns : 0);
}

void run_tile(const VectorProgram& program, const MapOperand* inputs, std::byte* output,
              int64_t output_stride, int64_t rows, int64_t columns, std::byte* scratch) {
  for (const VectorProgram::Operation& operation : program.operations) {
    kernels::Map map{.output = output,
                     .output_stride = output_stride,
                     .rows = rows,
                     .columns = columns,
                     .parameters = &operation.parameters};
    if (&operation != &program.operations.back()) {
      map.output = scratch + operation.output.index * program.register_bytes;
      map.output_stride = columns * operation.output.size;
    }
    bool flat = map.output_stride == columns * operation.output.size;
    for (size_t i = 0; i < operation.inputs.size() && operation.inputs[i].kind != Kind::none; ++i) {
      const VectorProgram::Source& source = operation.inputs[i];
      if (source.kind == Kind::input) {
        map.inputs[i] = inputs[source.index];
        flat = flat && is_flat(map.inputs[i], source.size, columns);
      } else if (source.kind == Kind::constant) {
        map.inputs[i] = {reinterpret_cast<const std::byte*>(&source.word), 0, false};
      } else {
        map.inputs[i] = {scratch + source.index * program.register_bytes, columns * source.size};
      }
    }
    if (flat) map.columns *= std::exchange(map.rows, 1);
    operation.kernel(map);
  }
}

}  // namespace

kernels::ByteFormat byte_format(DataType dtype, int64_t zero_point) {
  const auto flip = static_cast<int>(-lowest_integer(dtype));
  return {flip, static_cast<int>(zero_point) + flip, 0,
          static_cast<int>(highest_integer(dtype)) + flip};
}

void VectorProgram::share_registers() {
  std::vector<size_t> last_uses(operations.size());
  for (size_t i = 0; i < operations.size(); ++i) {
    for (const Source& input : operations[i].inputs) {
      if (input.kind == Kind::temporary) last_uses[input.index] = i;
      if (input.size == 8) register_bytes = tile_size * 8;
    }
  }
  std::vector<size_t> busy_until;
  for (size_t i = 0; i < operations.size(); ++i) {
    for (Source& input : operations[i].inputs) {
      if (input.kind == Kind::temporary) input.index = operations[input.index].output.index;
    }
    if (operations[i].output.size == 8) register_bytes = tile_size * 8;
    const auto free = std::ranges::find_if(busy_until, [&](size_t until) { return until < i; });
    operations[i].output.index = static_cast<int>(free - busy_until.begin());
    (free == busy_until.end() ? busy_until.emplace_back() : *free) = last_uses[i];
  }
  registers = static_cast<int>(busy_until.size());
}

int64_t VectorProgram::scratch_bytes() const {
  return (registers + std::ssize(input_sizes)) * register_bytes;
}

void VectorProgram::run(std::span<const MapOperand> inputs, std::byte* output,
                        int64_t output_stride, int64_t rows, int64_t columns,
                        std::byte* scratch) const {
  const int64_t output_size = operations.back().output.size;
  bool flat = output_stride == columns * output_size;
  for (size_t i = 0; i < inputs.size(); ++i)
    flat = flat && is_flat(inputs[i], input_sizes[i], columns);
  if (flat) columns *= std::exchange(rows, 1);
  if (operations.size() == 1 && (columns >= short_row || rows * columns <= tile_size)) {
    return run_tile(*this, inputs.data(), output, output_stride, rows, columns, scratch);
  }

  const int64_t width = std::min(columns, tile_size);
  const int64_t height = tile_size / width;
  const auto repeats = [&](size_t i) {
    return input_sizes[i] * tile_size <= register_bytes && inputs[i].stride == 0 &&
           inputs[i].dense && columns < short_row && rows > 4 * height;
  };
  const auto repeated = [&](size_t i) { return scratch + (registers + i) * register_bytes; };
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int64_t bytes = columns * input_sizes[i];
    if (repeats(i)) copy({inputs[i].data, 0, repeated(i), bytes, height, bytes});
  }
  MapOperands operands;
  for (int64_t top = 0; top < rows; top += height) {
    for (int64_t left = 0; left < columns; left += width) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        MapOperand operand = inputs[i];
        operand.data += top * operand.stride + (operand.dense ? left * input_sizes[i] : 0);
        operands[i] = repeats(i) ? MapOperand{repeated(i), columns * input_sizes[i]} : operand;
      }
      run_tile(*this, operands.data(), output + top * output_stride + left * output_size,
               output_stride, std::min(height, rows - top), std::min(width, columns - left),
               scratch);
    }
  }
}

}  // namespace fuselet::cpu
