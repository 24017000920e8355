#include "backends/opencl/code/elements.h"

#include "backends/opencl/code/folding.h"
#include "base/odometer.h"
#include "graph/extent_list.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"

namespace fuselet::opencl {
namespace {

/// Where a walk in loops of `extents` and `strides` is at its step `at`.
Index walked(Code& code, const Index& at, Extents extents, const Extents& strides) {
  std::vector<Extents> steps{strides};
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
                     writer.code.index(spell("{} + {}", key, -lowest_integer(from)), count));
}

Scalar elementwise(Writer& writer, const Node& node, const ScalarProgram& program, const Index& at,
                   const Guard& guard) {
  const Value y = node.outputs[0];
  const auto is_real = [](const Instruction& each) { return each.type == DataType::float32; };
  const auto rounds = [](const Instruction& each) {
    return each.op >= ScalarOp::floor && each.op <= ScalarOp::round;
  };
  const bool may_approximate = writer.target.fast_math &&
                               std::ranges::all_of(program.code, is_real) &&
                               std::ranges::none_of(program.code, rounds);
  std::vector<Scalar> results;
  for (const Instruction& instruction : program.code) {
    const auto argument = [&](int i) {
      return i < arity(instruction.op) ? results[instruction.args[i]] : Scalar();
    };
    const DataType from = program[instruction.args[0]].type;
    if (instruction.op == ScalarOp::input) {
      const Value x = node.inputs[instruction.integer];
      const Index source =
          same(x.size(), y.size())
              ? at
              : walked(writer.code, at, y.shape(), broadcast_strides(x.shape(), y.shape()));
      results.push_back(writer.read(x, source, guard));
    } else if (instruction.op == ScalarOp::constant) {
      results.push_back(literal(instruction.type, instruction.real, instruction.integer));
    } else if (instruction.op == ScalarOp::lookup) {
      results.push_back(looked_up(writer, instruction, from, argument(0)));
    } else if (const auto quick = may_approximate ? apply_quickly(writer.code, instruction.op,
                                                                  argument(0), argument(1))
                                                  : std::nullopt) {
      results.push_back(*quick);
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
    position[axis] += -op.before[axis];
    if (!same(op.before[axis] + op.after[axis], 0))
      inside = writer.code.within(position[axis], x.extent(axis), inside);
  }
  const Scalar element = writer.read(x, flat_index(position, x.shape()), inside);
  return writer.code.choose(type_name(x.dtype()), inside, element, writer.read(node.inputs[1], 0));
}

Scalar gathered(Writer& writer, const Node& node, const Gather& op, const Index& at,
                const Guard& guard) {
  const auto [axis, negative] = op;
  const Value x = node.inputs[0];
  const Extents shape{product(x.shape(), 0, axis), x.extent(axis),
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
    sum += spell(" + ({}) * (long){}", index, op.strides[axis]);
  }
  return writer.code.let("long", sum);
}

/// The table of sources or of weights. Along an open extent, it is made for each shape.
template <class T>
Table taps_table(Value x, const AxisTaps& along, std::vector<T> AxisTaps::* list) {
  const auto bytes_of = [list](const AxisTaps& taps) {
    const std::span bytes = std::as_bytes(std::span(taps.*list));
    return std::vector(bytes.begin(), bytes.end());
  };
  if (!along.recipe) return table_of(bytes_of(along));
  // Only one kernel uses it, so the key just tells that kernel's tables apart.
  return {.key = Digest().add(uint64_t{reinterpret_cast<uintptr_t>(&(along.*list))}),
          .for_shapes = [=, from = x.extent(along.axis)](const Binding& binding) {
            AxisTaps made = along;
            made.make_tables(binding(from), binding(along.recipe->to.extent));
            return bytes_of(made);
          }};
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
    position[along.axis] = code.index(
        writer.read(taps_table(x, along, &AxisTaps::sources), DataType::int32, first + tap, guard),
        x.extent(along.axis));
    Scalar element = resampled(writer, x, axes.subspan(1), position, guard,
                               written_out ? copies * along.taps : copies);
    if (along.is_nearest()) return element;
    return code.let("float", spell("{} * {}", element,
                                   writer.read(taps_table(x, along, &AxisTaps::weights),
                                               DataType::float32, first + tap, guard)));
  };
  Scalar sum = term(0);
  if (written_out) {
    for (int64_t tap = 1; tap < along.taps; ++tap)
      sum = code.let("float", spell("{} + {}", sum, term(tap)));
    return sum;
  }
  sum = code.declare("float", sum);
  code.loop(1, along.taps, 1, [&](const Index& tap) { code.line("{} += {};", sum, term(tap)); });
  return sum;
}

Scalar listed(Code& code, const ExtentList& op, const Index& at) {
  Scalar chosen = code.let("wide", spell("{}", op.elements[0]));
  for (int64_t i = 1; i < std::ssize(op.elements); ++i)
    chosen = code.choose("wide", code.within(at - i, 1), spell("{}", op.elements[i]), chosen);
  return apply(code, ScalarOp::cast, op.dtype, DataType::int64, chosen);
}

Scalar rotated(Writer& writer, const Node& node, const Rotary& op, const Index& at,
               const Guard& guard) {
  Code& code = writer.code;
  const Value x = node.inputs[0];
  const int64_t pairs = op.width / 2;
  Indices position = code.split(at, x.shape());
  const Guard turns = code.within(position[3], op.width, guard);
  const Index feature = code.at_most(position[3], op.width);
  const auto [high, low] = code.divide(feature, op.is_interleaved ? 2 : pairs);
  const Index is_second = op.is_interleaved ? low : high;
  position[3] = node.inputs[1].extent(3) != pairs ? feature : op.is_interleaved ? high : low;
  const auto times = [&](const Index& source, int angles) {
    const Value angle = node.inputs[angles];
    return apply(code, ScalarOp::mul, x.dtype(), x.dtype(), writer.read(x, source, turns),
                 writer.read(angle, broadcast_index(angle, position), turns));
  };
  const Scalar across = times(at + (Index(1) - is_second * 2) * (op.is_interleaved ? 1 : pairs), 2);
  const Scalar turned = apply(code, ScalarOp::add, x.dtype(), x.dtype(), times(at, 1),
                              spell("({0} ? {1} : -{1})", is_second, across));
  return turns == guard ? turned : code.choose("float", turns, turned, writer.read(x, at, guard));
}

Scalar appended(Writer& writer, const Node& node, const AppendTokens& op, const Index& at,
                const Guard& guard) {
  Code& code = writer.code;
  const Value fresh = node.inputs[0];
  const Value past = node.inputs[2];
  const DataType dtype = node.outputs[0].dtype();
  const Indices position = code.split(at, node.outputs[0].shape());
  const Index start = start_of_fresh_tokens(writer, node, position[0], guard);
  Indices own = position;
  own[op.axis] = position[op.axis] - start;
  const Guard is_fresh = code.within(own[op.axis], fresh.extent(op.axis), guard);
  const Scalar token = apply(code, ScalarOp::cast, dtype, fresh.dtype(),
                             writer.read(fresh, flat_index(own, fresh.shape()), is_fresh));
  Scalar other = literal(dtype, 0, 0);
  if (past) {
    const Guard is_past = op.is_cache ? guard
                                      : code.let("int", spell("({}) < 0{}{}", own[op.axis],
                                                              guard.empty() ? "" : " && ", guard));
    other = writer.read_or_zero(past, flat_index(position, past.shape()), is_past);
  }
  return code.choose(type_name(dtype), is_fresh, token, other);
}

Scalar embedded(Writer& writer, const Node& node, const BlockRows& table, const Index& at,
                const Guard& guard) {
  Code& code = writer.code;
  const Value integers = node.inputs[1];
  const auto [token, column] = code.divide(at, table.depth);
  const Index row =
      writer.checked(writer.read(node.inputs[0], token, guard), integers.extent(0), true, guard);
  const Index block = row * node.inputs[2].extent(1) + code.divide(column, table.block).quotient;
  return code.let(
      "float",
      spell("({} - {}) * {}", writer.read(integers, row * integers.extent(1) + column, guard),
            writer.read(node.inputs[3], node.inputs[3].size() == 1 ? Index() : block, guard),
            writer.read(node.inputs[2], block, guard)));
}

}  // namespace

bool is_strided_view(const Node& node) {
  return node.op.as<StridedCopy>() != nullptr || node.op.as<ReadCache>() != nullptr;
}

Index viewed_index(Code& code, const Node& node, const Index& at) {
  if (const auto* op = node.op.as<StridedCopy>())
    return walked(code, at, op->extents, op->strides) + op->offset;
  return flat_index(code.split(at, node.outputs[0].shape()), node.inputs[0].shape());
}

Index broadcast_index(Value x, Indices position) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (same(x.extent(axis), 1)) position[axis] = 0;
  }
  return flat_index(position, x.shape());
}

Index start_of_fresh_tokens(Writer& writer, const Node& node, const Index& batch,
                            const Guard& guard) {
  const AppendTokens& op = *node.op.as<AppendTokens>();
  const Value starts = node.inputs[1];
  const Extent held = node.inputs[2] ? node.inputs[2].extent(op.axis) : Extent();
  const Extent latest = std::min(held, op.length - node.inputs[0].extent(op.axis));
  return writer.checked(writer.read(starts, same(starts.size(), 1) ? Index() : batch, guard),
                        latest + 1, false, guard);
}

Scalar concatenated(Writer& writer, std::span<const Value> parts, int axis, Indices position,
                    const Guard& guard) {
  Scalar result;
  for (const Value part : parts) {
    const Guard inside = writer.code.within(position[axis], part.extent(axis), guard);
    const Scalar element = writer.read(part, flat_index(position, part.shape()), inside);
    result = result.empty() ? element
                            : writer.code.choose(type_name(part.dtype()), inside, element, result);
    position[axis] += -part.extent(axis);
  }
  return result;
}

Scalar compute_element(Writer& writer, const Node& node, const Index& at, const Guard& guard) {
  Code& code = writer.code;
  const Value y = node.outputs[0];
  if (const auto* op = node.op.as<Elementwise>())
    return elementwise(writer, node, op->program, at, guard);
  if (const auto* op = node.op.as<StridedCopy>(); op != nullptr && op->offset.is_fixed())
    return writer.read(node.inputs[0], walked(code, at, op->extents, op->strides), guard,
                       op->offset);
  if (is_strided_view(node)) {
    const Value x = node.inputs[0];
    const Scalar element = writer.read(x, viewed_index(code, node, at), guard);
    return x.dtype() == y.dtype() ? element
                                  : apply(code, ScalarOp::cast, y.dtype(), x.dtype(), element);
  }
  if (&node == writer.group.normalization) {
    return code.let("float", text("({} - {}) * {}", writer.read(node.inputs[0], at, guard),
                                  writer.moments.mean, writer.moments.scale));
  }
  if (node.op.as<Iota>() != nullptr) return code.let("long", to_text(at));
  if (const auto* op = node.op.as<ExtentList>()) return listed(code, *op, at);
  if (const auto* op = node.op.as<Rotary>()) return rotated(writer, node, *op, at, guard);
  if (const auto* op = node.op.as<AppendTokens>()) return appended(writer, node, *op, at, guard);
  if (const auto* op = node.op.as<BlockGather>())
    return embedded(writer, node, op->table, at, guard);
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
