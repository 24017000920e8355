// Arithmetic, comparisons, activations and changes of type.
#include "ops/elementwise.h"
#include "nnapi/table.h"
#include "ops/activations.h"
#include "ops/division.h"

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

/// It ignores scales, and saturates.
Value converted(const Operation& op) {
  const DataType dtype = op.output().kind().dtype;
  const bool narrows = op[0].dtype() == DataType::int32 && dtype == DataType::uint8;
  return cast(narrows ? clamp(op[0], 0, 255) : op[0], dtype);
}

Value chosen(const Operation& op) {
  require(op[0].shape() == op[1].shape() && op[0].shape() == op[2].shape(),
          "{}, {} and {} must have one shape", op[0], op[1], op[2]);
  return select(op.real(0), op.like_output(1), op.like_output(2));
}

constexpr auto elementwise_table = std::to_array<Rule>({
    {FUSELET_OPERATION(ABS), "FHI", "T>T", 0, unary<ScalarOp::abs>},
    {FUSELET_OPERATION(ADD), "FHIUS", "TTi>T", 4, fused<ScalarOp::add>},
    {FUSELET_OPERATION(CAST), "BSYVW", "N>N T>T", 0, converted},
    {FUSELET_OPERATION(DEQUANTIZE), "USYP", "T>G", 4,
     [](const Operation& op) { return op.real(0); }},
    {FUSELET_OPERATION(DIV), "FHI", "TTi>T", 4, quotient},
    {FUSELET_OPERATION(ELU), "FH", "Tr>T", 0,
     [](const Operation& op) { return elu(op.real(0), op[1].real()); }},
    {FUSELET_OPERATION(EQUAL), "BFHIUS", "TT>B", 0, binary<ScalarOp::equal>},
    {FUSELET_OPERATION(EXP), "FH", "T>T", 0, unary<ScalarOp::exp>},
    {FUSELET_OPERATION(FLOOR), "FH", "T>T", 4, unary<ScalarOp::floor>},
    {FUSELET_OPERATION(GREATER), "BFHIUS", "TT>B", 0, binary<ScalarOp::less, 1>},
    {FUSELET_OPERATION(GREATER_EQUAL), "BFHIUS", "TT>B", 0, binary<ScalarOp::less_equal, 1>},
    {FUSELET_OPERATION(HARD_SWISH), "FHUS", "T>T", 0,
     [](const Operation& op) { return hard_swish(op.real(0)); }},
    {FUSELET_OPERATION(LESS), "BFHIUS", "TT>B", 0, binary<ScalarOp::less>},
    {FUSELET_OPERATION(LESS_EQUAL), "BFHIUS", "TT>B", 0, binary<ScalarOp::less_equal>},
    {FUSELET_OPERATION(LOG), "FH", "T>T", 0, unary<ScalarOp::log>},
    {FUSELET_OPERATION(LOGICAL_AND), "B", "TT>T", 0, binary<ScalarOp::bit_and>},
    {FUSELET_OPERATION(LOGICAL_NOT), "B", "T>T", 0, unary<ScalarOp::bit_not>},
    {FUSELET_OPERATION(LOGICAL_OR), "B", "TT>T", 0, binary<ScalarOp::bit_or>},
    {FUSELET_OPERATION(LOGISTIC), "FHUS", "T>T", 4, bounded<ScalarOp::sigmoid, 256, 0>},
    {FUSELET_OPERATION(MAXIMUM), "FHIUS", "TT>T", 0, binary<ScalarOp::max>},
    {FUSELET_OPERATION(MINIMUM), "FHIUS", "TT>T", 0, binary<ScalarOp::min>},
    {FUSELET_OPERATION(MUL), "FHIUS", "TTi>T", 4, fused<ScalarOp::mul>},
    {FUSELET_OPERATION(NEG), "FHI", "T>T", 0, unary<ScalarOp::neg>},
    {FUSELET_OPERATION(NOT_EQUAL), "BFHIUS", "TT>B", 0,
     [](const Operation& op) { return compute(ScalarOp::bit_not, {binary<ScalarOp::equal>(op)}); }},
    {FUSELET_OPERATION(POW), "FH", "TT>T", 0, binary<ScalarOp::pow>},
    {FUSELET_OPERATION(PRELU), "FHUS", "TT>T", 0,
     [](const Operation& op) { return leaky_relu(op.real(0), op.real(1)); }},
    {FUSELET_OPERATION(QUANTIZE), "FH", "T>Q", 0, [](const Operation& op) { return op.real(0); }},
    {FUSELET_OPERATION(RELU), "FHUS", "T>=", 4,
     [](const Operation& op) { return clamp(op.real(0), 0, infinity); }},
    {FUSELET_OPERATION(RELU1), "FHUS", "T>=", 4,
     [](const Operation& op) { return clamp(op.real(0), -1, 1); }},
    {FUSELET_OPERATION(RELU6), "FHUS", "T>=", 4,
     [](const Operation& op) { return clamp(op.real(0), 0, 6); }},
    {FUSELET_OPERATION(RSQRT), "FHUS", "T>T", 0,
     [](const Operation& op) { return 1 / sqrt(op.real(0)); }},
    {FUSELET_OPERATION(SELECT), "FHIUS", "BTT>T", 0, chosen},
    {FUSELET_OPERATION(SIN), "FH", "T>T", 0, unary<ScalarOp::sin>},
    {FUSELET_OPERATION(SQRT), "FH", "T>T", 0, unary<ScalarOp::sqrt>},
    {FUSELET_OPERATION(SUB), "FHIUS", "TTi>T", 4, fused<ScalarOp::sub>},
    {FUSELET_OPERATION(TANH), "FHUS", "T>T", 4, bounded<ScalarOp::tanh, 128, 128>},
});

}  // namespace

std::span<const Rule> elementwise_rules() { return elementwise_table; }

}  // namespace fuselet::nnapi
