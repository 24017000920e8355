// Arithmetic, comparisons, activations and changes of type.
#include "ops/math/elementwise.h"
#include "nnapi/table.h"
#include "ops/math/activations.h"
#include "ops/math/division.h"

namespace fuselet::nnapi {
namespace {

template <ScalarOp instruction>
Value unary(const Operation& op) {
  return compute(instruction, {op.real(0)});
}

template <ScalarOp instruction, size_t first = 0>
Value binary(const Operation& op) {
  const Value a = op.real(first);
  return compute(instruction, {a, op.real(1 - first)});
}

template <ScalarOp instruction>
Value fused(const Operation& op) {
  return op.activate(binary<instruction>(op), 2);
}

Value quotient(const Operation& op) {
  return is_float(op[0].dtype()) ? fused<ScalarOp::div>(op)
                                 : op.activate(floor_divide(op[0], op[1]), 2);
}

template <ScalarOp instruction, int steps, int zero_point>
Value bounded(const Operation& op) {
  op.require_quantization(1.0F / steps, zero_point);
  return unary<instruction>(op);
}

/// CAST ignores scales, and saturates.
Value converted(const Operation& op) {
  const DataType dtype = op.output().dtype;
  const bool narrows = op[0].dtype() == DataType::int32 && dtype == DataType::uint8;
  return cast(narrows ? clamp(op[0], 0, 255) : op[0], dtype);
}

Value chosen(const Operation& op) {
  require(op[0].shape() == op[1].shape() && op[0].shape() == op[2].shape(),
          "{}, {} and {} must have one shape", op[0], op[1], op[2]);
  return select(op.real(0), op.like_output(1), op.like_output(2));
}

/// CAST converts between any two of these, and only copies the other types.
constexpr TypeSet cast_types = types::floats | types::int32 | types::quant8_unsigned;

const Signature unary_signature{.inputs = {main_input}, .outputs = {main_output}};
const Signature clamp_signature{.inputs = {main_input}, .outputs = {same_scale_output}};
const Signature binary_signature{.inputs = {{"operands", types::main, times(2)}},
                                 .outputs = {main_output}};
const Signature fused_signature{.inputs = {{"operands", types::main, times(2)}, activation_input},
                                .outputs = {main_output}};
const Signature comparison_signature{.inputs = {{"operands", types::main, times(2)}},
                                     .outputs = {{"output", types::bool8}}};

const Rule elementwise_table[] = {
    {FUSELET_OPERATION(ABS), .main_types = types::floats | types::int32,
     .signatures = {unary_signature}, .lower = unary<ScalarOp::abs>},
    {FUSELET_OPERATION(ADD), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {fused_signature}, .max_rank = 4, .lower = fused<ScalarOp::add>},
    {FUSELET_OPERATION(CAST),
     .main_types = types::quant8_signed | types::quant8_symmetric | types::quant16_unsigned |
                   types::quant16_symmetric | types::bool8,
     .signatures = {{.inputs = {{"input", cast_types}}, .outputs = {{"output", cast_types}}},
                    unary_signature},
     .lower = converted},
    {FUSELET_OPERATION(DEQUANTIZE),
     .main_types = types::quant8 | types::quant8_symmetric | types::quant8_per_channel,
     .signatures = {{.inputs = {main_input}, .outputs = {{"output", types::floats}}}},
     .max_rank = 4, .lower = [](const Operation& op) { return op.real(0); }},
    {FUSELET_OPERATION(DIV), .main_types = types::floats | types::int32,
     .signatures = {fused_signature}, .max_rank = 4, .lower = quotient},
    {FUSELET_OPERATION(ELU), .main_types = types::floats,
     .signatures = {{.inputs = {main_input, {"alpha", types::float_scalar}},
                     .outputs = {main_output}}},
     .lower = [](const Operation& op) { return elu(op.real(0), op[1].real()); }},
    {FUSELET_OPERATION(EQUAL),
     .main_types = types::floats | types::quant8 | types::int32 | types::bool8,
     .signatures = {comparison_signature}, .lower = binary<ScalarOp::equal>},
    {FUSELET_OPERATION(EXP), .main_types = types::floats, .signatures = {unary_signature},
     .lower = unary<ScalarOp::exp>},
    {FUSELET_OPERATION(FLOOR), .main_types = types::floats, .signatures = {unary_signature},
     .max_rank = 4, .lower = unary<ScalarOp::floor>},
    {FUSELET_OPERATION(GREATER),
     .main_types = types::floats | types::quant8 | types::int32 | types::bool8,
     .signatures = {comparison_signature}, .lower = binary<ScalarOp::less, 1>},
    {FUSELET_OPERATION(GREATER_EQUAL),
     .main_types = types::floats | types::quant8 | types::int32 | types::bool8,
     .signatures = {comparison_signature}, .lower = binary<ScalarOp::less_equal, 1>},
    {FUSELET_OPERATION(HARD_SWISH), .main_types = types::floats | types::quant8,
     .signatures = {unary_signature},
     .lower = [](const Operation& op) { return hard_swish(op.real(0)); }},
    {FUSELET_OPERATION(LESS),
     .main_types = types::floats | types::quant8 | types::int32 | types::bool8,
     .signatures = {comparison_signature}, .lower = binary<ScalarOp::less>},
    {FUSELET_OPERATION(LESS_EQUAL),
     .main_types = types::floats | types::quant8 | types::int32 | types::bool8,
     .signatures = {comparison_signature}, .lower = binary<ScalarOp::less_equal>},
    {FUSELET_OPERATION(LOG), .main_types = types::floats, .signatures = {unary_signature},
     .lower = unary<ScalarOp::log>},
    {FUSELET_OPERATION(LOGICAL_AND), .main_types = types::bool8, .signatures = {binary_signature},
     .lower = binary<ScalarOp::bit_and>},
    {FUSELET_OPERATION(LOGICAL_NOT), .main_types = types::bool8, .signatures = {unary_signature},
     .lower = unary<ScalarOp::bit_not>},
    {FUSELET_OPERATION(LOGICAL_OR), .main_types = types::bool8, .signatures = {binary_signature},
     .lower = binary<ScalarOp::bit_or>},
    {FUSELET_OPERATION(LOGISTIC), .main_types = types::floats | types::quant8,
     .signatures = {unary_signature}, .max_rank = 4, .lower = bounded<ScalarOp::sigmoid, 256, 0>},
    {FUSELET_OPERATION(MAXIMUM), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {binary_signature}, .lower = binary<ScalarOp::max>},
    {FUSELET_OPERATION(MINIMUM), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {binary_signature}, .lower = binary<ScalarOp::min>},
    {FUSELET_OPERATION(MUL), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {fused_signature}, .max_rank = 4, .lower = fused<ScalarOp::mul>},
    {FUSELET_OPERATION(NEG), .main_types = types::floats | types::int32,
     .signatures = {unary_signature}, .lower = unary<ScalarOp::neg>},
    {FUSELET_OPERATION(NOT_EQUAL),
     .main_types = types::floats | types::quant8 | types::int32 | types::bool8,
     .signatures = {comparison_signature},
     .lower =
         [](const Operation& op) {
           return compute(ScalarOp::bit_not, {binary<ScalarOp::equal>(op)});
         }},
    {FUSELET_OPERATION(POW), .main_types = types::floats, .signatures = {binary_signature},
     .lower = binary<ScalarOp::pow>},
    {FUSELET_OPERATION(PRELU), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"alpha", types::main}}, .outputs = {main_output}}},
     .lower = [](const Operation& op) { return leaky_relu(op.real(0), op.real(1)); }},
    {FUSELET_OPERATION(QUANTIZE), .main_types = types::floats,
     .signatures = {{.inputs = {main_input}, .outputs = {{"output", types::quant8}}}},
     .lower = [](const Operation& op) { return op.real(0); }},
    {FUSELET_OPERATION(RELU), .main_types = types::floats | types::quant8,
     .signatures = {clamp_signature}, .max_rank = 4,
     .lower = [](const Operation& op) { return clamp(op.real(0), 0, infinity); }},
    {FUSELET_OPERATION(RELU1), .main_types = types::floats | types::quant8,
     .signatures = {clamp_signature}, .max_rank = 4,
     .lower = [](const Operation& op) { return clamp(op.real(0), -1, 1); }},
    {FUSELET_OPERATION(RELU6), .main_types = types::floats | types::quant8,
     .signatures = {clamp_signature}, .max_rank = 4,
     .lower = [](const Operation& op) { return clamp(op.real(0), 0, 6); }},
    {FUSELET_OPERATION(RSQRT), .main_types = types::floats | types::quant8,
     .signatures = {unary_signature},
     .lower = [](const Operation& op) { return 1 / sqrt(op.real(0)); }},
    {FUSELET_OPERATION(SELECT), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {{"condition", types::bool8}, {"choices", types::main, times(2)}},
                     .outputs = {main_output}}},
     .lower = chosen},
    {FUSELET_OPERATION(SIN), .main_types = types::floats, .signatures = {unary_signature},
     .lower = unary<ScalarOp::sin>},
    {FUSELET_OPERATION(SQRT), .main_types = types::floats, .signatures = {unary_signature},
     .lower = unary<ScalarOp::sqrt>},
    {FUSELET_OPERATION(SUB), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {fused_signature}, .max_rank = 4, .lower = fused<ScalarOp::sub>},
    {FUSELET_OPERATION(TANH), .main_types = types::floats | types::quant8,
     .signatures = {unary_signature}, .max_rank = 4, .lower = bounded<ScalarOp::tanh, 128, 128>},
};

}  // namespace

std::span<const Rule> elementwise_rules() { return elementwise_table; }

}  // namespace fuselet::nnapi
