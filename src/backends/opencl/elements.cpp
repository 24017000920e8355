#include "backends/opencl/elements.h"

#include "backends/opencl/folding.h"
#include "base/odometer.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet::opencl {
namespace {

/// Where a walk in loops of `extents` and `strides` is at its step `at`.
Index walked(Code& code, const Index& at, Shape extents, const Ints& strides) {
  std::vector<Ints> steps{strides};
  merge_axes(extents, steps, 1);
  const Indices position = code.split(at, extents);
  Index offset;
  for (size_t axis = 0; axis < extents.size(); ++axis) offset += position[axis] * steps[0][axis];
  return offset;
}

Scalar looked_up(Writer& writer, const Instruction& lookup, DataType from, const Scalar& key) {
  const int64_t count = std::ssize(*lookup.table);
  const Table table{Digest().add(std::as_bytes(std::span(*lookup.table))).add(name_of(lookup.type)),
                    count * static_cast<int64_t>(size_of(lookup.type)), [lookup](std::byte* to) {
                      write_elements(Ints(lookup.table->begin(), lookup.table->end()), lookup.type,
                                     to);
                    }};
  return writer.read(table, lookup.type,
                     writer.code.index(text("{} + {}", key, -lowest_integer(from)), count));
}

Scalar elementwise(Writer& writer, const Node& node, const ScalarProgram& program, const Index& at,
                   const Guard& guard) {
  const Value y = node.outputs[0];
  std::vector<Scalar> results;
  for (const Instruction& instruction : program.code) {
    const auto argument = [&](int i) {
      return i < arity(instruction.op) ? results[instruction.args[i]] : Scalar();
    };
    const DataType from = program[instruction.args[0]].type;
    if (instruction.op == ScalarOp::input) {
      const Value x = node.inputs[instruction.integer];
      const Index source = x.size() == y.size() ? at
                                                : walked(writer.code, at, y.shape(),
                                                         broadcast_strides(x.shape(), y.shape()));
      results.push_back(writer.read(x, source, guard));
    } else if (instruction.op == ScalarOp::constant) {
      results.push_back(literal(instruction.type, instruction.real, instruction.integer));
    } else if (instruction.op == ScalarOp::lookup) {
      results.push_back(looked_up(writer, instruction, from, argument(0)));
    } else {
      results.push_back(apply(writer.code, instruction.op, instruction.type, from, argument(0),
                              argument(1), argument(2)));
    }
  }
  return results.back();
}

Scalar padded(Writer& writer, const Node& node, const Pad& op, const Index& at,
              const Guard& guard) {
  const Value x = node.inputs[0];
  Indices position = writer.code.split(at, node.outputs[0].shape());
  Guard inside = guard;
  for (int axis = 0; axis < x.rank(); ++axis) {
    position[axis] += -int64_t{op.before[axis]};
    if (op.before[axis] + op.after[axis] > 0)
      inside = writer.code.within(position[axis], x.extent(axis), inside);
  }
  const Scalar element = writer.read(x, flat_index(position, x.shape()), inside);
  return writer.code.choose(type_name(x.dtype()), inside, element, writer.read(node.inputs[1], 0));
}

Scalar gathered(Writer& writer, const Node& node, const Gather& op, const Index& at,
                const Guard& guard) {
  const auto [axis, negative] = op;
  const Value x = node.inputs[0];
  const Shape shape{product(x.shape(), 0, axis), x.extent(axis),
                    product(x.shape(), axis + 1, x.rank())};
  Indices position = writer.code.split(at, {shape[0], node.inputs[1].size(), shape[2]});
  position[1] = writer.checked(writer.read(node.inputs[1], position[1], guard), shape[1],
                               negative == NegativeIndex::counts_from_end, guard);
  return writer.read(x, flat_index(position, shape), guard);
}

Scalar offset(Writer& writer, const Node& node, const Offsets& op, const Index& at,
              const Guard& guard) {
  const int64_t count = std::ssize(op.extents);
  std::string sum = "0";
  for (int64_t axis = 0; axis < count; ++axis) {
    const Index index =
        writer.checked(writer.read(node.inputs[0], at * count + axis, guard), op.extents[axis],
                       op.negative == NegativeIndex::counts_from_end, guard);
    sum += text(" + ({}) * {}L", index, op.strides[axis]);
  }
  return writer.code.let("long", sum);
}

/// Resamples the first of `axes` from what the others give. `copies` counts how often this code is
/// written out.
Scalar resampled(Writer& writer, Value x, std::span<const AxisTaps> axes, Indices position,
                 const Guard& guard, int64_t copies) {
  if (axes.empty()) return writer.read(x, flat_index(position, x.shape()), guard);
  Code& code = writer.code;
  const AxisTaps& along = axes[0];
  const Index first = position[along.axis] * along.taps;
  const bool written_out = copies * along.taps <= 16;
  const auto term = [&](const Index& tap) {
    position[along.axis] =
        code.index(writer.read(table_of(along.sources), DataType::int32, first + tap, guard),
                   x.extent(along.axis));
    Scalar element = resampled(writer, x, axes.subspan(1), position, guard,
                               written_out ? copies * along.taps : copies);
    if (along.weights.empty()) return element;
    return code.let(
        "float", text("{} * {}", element,
                      writer.read(table_of(along.weights), DataType::float32, first + tap, guard)));
  };
  Scalar sum = term(0);
  if (written_out) {
    for (int64_t tap = 1; tap < along.taps; ++tap)
      sum = code.let("float", text("{} + {}", sum, term(tap)));
    return sum;
  }
  sum = code.declare("float", sum);
  code.loop(1, along.taps, 1, [&](const Index& tap) { code.line("{} += {};", sum, term(tap)); });
  return sum;
}

}  // namespace

Scalar concatenated(Writer& writer, std::span<const Value> parts, int axis, Indices position,
                    const Guard& guard) {
  Scalar result;
  for (const Value part : parts) {
    const Guard inside = writer.code.within(position[axis], part.extent(axis), guard);
    const Scalar element = writer.read(part, flat_index(position, part.shape()), inside);
    result = result.empty() ? element
                            : writer.code.choose(type_name(part.dtype()), inside, element, result);
    position[axis] += -int64_t{part.extent(axis)};
  }
  return result;
}

Scalar compute_element(Writer& writer, const Node& node, const Index& at, const Guard& guard) {
  Code& code = writer.code;
  const Value y = node.outputs[0];
  if (const auto* op = node.op.as<Elementwise>())
    return elementwise(writer, node, op->program, at, guard);
  if (const auto* op = node.op.as<StridedCopy>())
    return writer.read(node.inputs[0], walked(code, at, op->extents, op->strides), guard,
                       op->offset);
  if (const auto* op = node.op.as<Concat>())
    return concatenated(writer, node.inputs, op->axis, code.split(at, y.shape()), guard);
  if (const auto* op = node.op.as<Pad>()) return padded(writer, node, *op, at, guard);
  if (const auto* op = node.op.as<Gather>()) return gathered(writer, node, *op, at, guard);
  if (const auto* op = node.op.as<Offsets>()) return offset(writer, node, *op, at, guard);
  if (const auto* op = node.op.as<Resize>()) {
    const Scalar sum =
        resampled(writer, node.inputs[0], op->axes, code.split(at, y.shape()), guard, 1);
    return apply(code, ScalarOp::cast, y.dtype(), y.dtype(), sum);
  }
  return Folding::of(node)->element(writer, at, guard);
}

}  // namespace fuselet::opencl
