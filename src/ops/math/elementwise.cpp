#include "ops/math/elementwise.h"

#include <algorithm>

#include "base/odometer.h"
#include "ops/math/interpreter.h"
#include "ops/math/shape_arithmetic.h"

namespace fuselet {
namespace {

bool is_comparison(ScalarOp op) { return op >= ScalarOp::equal && op <= ScalarOp::less_equal; }

void check_arguments(ScalarOp op, const Values& args) {
  if (op == ScalarOp::cast || op == ScalarOp::quantize || op == ScalarOp::dequantize) return;
  const Value typed = args.back();
  const bool chooses = op == ScalarOp::select;
  require(!chooses || args[0].dtype() == DataType::boolean, "the condition {} must be boolean",
          args[0]);
  for (size_t i = chooses ? 1 : 0; i < args.size(); ++i) {
    require(args[i].dtype() == typed.dtype(), "the operands {} and {} of {} differ in type",
            args[i], typed, op);
  }
  const bool needs_floats = op == ScalarOp::sqrt || (is_approximate(op) && op != ScalarOp::pow);
  const bool needs_bits =
      op == ScalarOp::bit_not || (op >= ScalarOp::bit_and && op <= ScalarOp::shift_right);
  require(is_float(typed.dtype()) ? !needs_bits : !needs_floats, "{} is not defined on {}", op,
          typed);
}

}  // namespace

Extents broadcast_shapes(const Extents& a, const Extents& b) {
  Extents shape = a.size() >= b.size() ? a : b;
  const Extents& shorter = a.size() >= b.size() ? b : a;
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Extent& extent = shape[shape.size() - shorter.size() + axis];
    require(extent == 1 || shorter[axis] == 1 || extent == shorter[axis],
            "the shapes {} and {} do not broadcast", a, b);
    if (extent == 1) extent = shorter[axis];
  }
  return shape;
}

Types Elementwise::infer(const Values& inputs) const {
  Extents shape;
  for (const Value input : inputs) {
    require(!is_complex(input.dtype()), "arithmetic on {} is not supported", input);
    shape = broadcast_shapes(shape, input.shape());
  }
  return {{program.code.back().type, std::move(shape)}};
}

bool Elementwise::widens(DataType dtype) const {
  return program.code.size() == 2 && program[0].op == ScalarOp::input && program[0].type == dtype &&
         program[1].op == ScalarOp::cast && program[1].type == DataType::float32;
}

void Elementwise::reference(Inputs inputs, Outputs outputs) const {
  if (inputs.size() == 1 && is_16_bit_float(inputs[0].dtype()) && widens(inputs[0].dtype())) {
    return widen_floats(inputs[0].dtype(), inputs[0].data,
                        std::span(outputs[0].as<float>(), outputs[0].size()));
  }
  Shape shape = outputs[0].shape();
  std::vector<Ints> strides;
  for (const Array& input : inputs) strides.push_back(broadcast_strides(input.shape(), shape));
  merge_axes(shape, strides, 1);
  const int64_t length = shape.back();
  shape.pop_back();

  Interpreter interpreter(program, length);
  std::vector<Interpreter::Input> rows(inputs.size());
  std::byte* to = outputs[0].data;
  for_each_position(shape, [&](const Ints& position) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      rows[i] = {inputs[i].data + offset_of(position, strides[i]) * size_of(inputs[i].dtype()),
                 strides[i].back()};
    }
    interpreter.run(rows, to);
    to += length * size_of(outputs[0].dtype());
  });
}

std::optional<Extents> Elementwise::fold_extents(const Values& inputs) const {
  const Instruction& last = program.code.back();
  if (std::ssize(inputs) != arity(last.op) || program.last() != arity(last.op)) return {};
  Values args;
  for (int i = 0; i < arity(last.op); ++i) {
    if (program[last.args[i]].op != ScalarOp::input) return {};
    args.push_back(inputs[program[last.args[i]].integer]);
  }
  return compute_extents(last, args, infer(inputs)[0].shape);
}

std::optional<Extents> Clamp::fold_extents(const Values& inputs) const {
  return known_elements(decompose(inputs)[0]);
}

Types Clamp::infer(const Values& inputs) { return {{inputs[0].dtype(), inputs[0].shape()}}; }

Values Clamp::decompose(const Values& inputs) const {
  Value x = inputs[0];
  if (min > -infinity) x = maximum(x, scalar_like(x, min));
  if (max < infinity) x = minimum(x, scalar_like(x, max));
  return {x};
}

Value compute(ScalarOp op, const Values& args, DataType dtype) {
  require(std::ssize(args) == arity(op), "{} takes {} operands, not {}", op, arity(op),
          args.size());
  check_arguments(op, args);
  ScalarProgram program;
  Instruction instruction{.op = op, .type = dtype};
  for (int i = 0; i < arity(op); ++i) {
    instruction.args[i] = program.add({.type = args[i].dtype(), .integer = i});
  }
  program.add(instruction);
  return emit(Elementwise{std::move(program)}, args);
}

Value compute(ScalarOp op, const Values& args) {
  require(!args.empty(), "{} has no operands", op);
  return compute(op, args, is_comparison(op) ? DataType::boolean : args.back().dtype());
}

ScalarOp computed_by(Value value) {
  const auto* node = made_by<Elementwise>(value);
  if (node == nullptr) return ScalarOp::input;
  const auto& code = node->program.code;
  const bool single = std::ssize(code) == arity(code.back().op) + 1 &&
                      std::ssize(value.producer()->inputs) == arity(code.back().op);
  return single ? code.back().op : ScalarOp::input;
}

Value cast(Value x, DataType dtype) {
  require(x.dtype() == dtype || !is_complex(dtype), "{} cannot be cast to {}", x, dtype);
  return x.dtype() == dtype ? x : compute(ScalarOp::cast, {x}, dtype);
}

Value clamp(Value x, double min, double max) {
  return min == -infinity && max == infinity ? x : emit(Clamp{min, max}, {x});
}

Value leaky_relu(Value x, Value slope) { return select(less(x, scalar_like(x, 0)), x * slope, x); }

Value scalar_like(Value like, double element) { return like.graph().scalar(like.dtype(), element); }

Value scalar_like(Value like, Extent element) {
  return like.graph().extents(like.dtype(), {}, {element});
}

}  // namespace fuselet
