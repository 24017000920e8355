// TensorFlow's own element-wise operators, which the converter keeps under SELECT_TF_OPS.
#include "import/tflite/table.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"

namespace fuselet::tflite {
namespace {

Value first_input(const Operation& op) {
  // They hold TensorFlow's description of the node, whose only attribute is its element type.
  op.custom_options().ignore_all();
  return op[0];
}

template <ScalarOp instruction>
Value flex_unary(const Operation& op) {
  return compute(instruction, {first_input(op)});
}

template <ScalarOp instruction>
Value flex_binary(const Operation& op) {
  return compute(instruction, {first_input(op), op[1]});
}

constexpr Rule flex_table[] = {
    {"CUSTOM:FlexAbs", flex_unary<ScalarOp::abs>},
    {"CUSTOM:FlexAddV2", flex_binary<ScalarOp::add>},
    {"CUSTOM:FlexAtan2", flex_binary<ScalarOp::atan2>},
    {"CUSTOM:FlexBitwiseAnd", flex_binary<ScalarOp::bit_and>},
    {"CUSTOM:FlexBitwiseOr", flex_binary<ScalarOp::bit_or>},
    {"CUSTOM:FlexCeil", flex_unary<ScalarOp::ceil>},
    {"CUSTOM:FlexCos", flex_unary<ScalarOp::cos>},
    {"CUSTOM:FlexErf", flex_unary<ScalarOp::erf>},
    {"CUSTOM:FlexExp", flex_unary<ScalarOp::exp>},
    {"CUSTOM:FlexFloor", flex_unary<ScalarOp::floor>},
    {"CUSTOM:FlexLog", flex_unary<ScalarOp::log>},
    {"CUSTOM:FlexMaximum", flex_binary<ScalarOp::max>},
    {"CUSTOM:FlexMinimum", flex_binary<ScalarOp::min>},
    {"CUSTOM:FlexMul", flex_binary<ScalarOp::mul>},
    {"CUSTOM:FlexNeg", flex_unary<ScalarOp::neg>},
    {"CUSTOM:FlexPow", flex_binary<ScalarOp::pow>},
    {"CUSTOM:FlexRealDiv", flex_binary<ScalarOp::div>},
    {"CUSTOM:FlexRound", flex_unary<ScalarOp::round>},
    {"CUSTOM:FlexSigmoid", flex_unary<ScalarOp::sigmoid>},
    {"CUSTOM:FlexSign", flex_unary<ScalarOp::sign>},
    {"CUSTOM:FlexSin", flex_unary<ScalarOp::sin>},
    {"CUSTOM:FlexSoftplus", [](const Operation& op) { return softplus(first_input(op)); }},
    {"CUSTOM:FlexSqrt", flex_unary<ScalarOp::sqrt>},
    {"CUSTOM:FlexSub", flex_binary<ScalarOp::sub>},
    {"CUSTOM:FlexTanh", flex_unary<ScalarOp::tanh>},
};

}  // namespace

std::span<const Rule> flex_rules() { return flex_table; }

}  // namespace fuselet::tflite
