// Reductions, searches and normalisations along axes.
#include "nnapi/table.h"
#include "ops/layers/normalization.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/random.h"
#include "ops/math/sorting.h"
#include "ops/movement/rearrange.h"
#include "ops/movement/view.h"

namespace fuselet::nnapi {
namespace {

template <Reduction kind>
Value reduced(const Operation& op) {
  // Quantisation keeps the order of numbers.
  const bool orders = kind == Reduction::max || kind == Reduction::min;
  return reduce(kind, orders && is_quantized(op.input(0)) ? op[0] : op.real(0), op[1].ints(),
                op[2].integer() > 0);
}

template <Reduction kind>
Value position(const Operation& op) {
  const int64_t axis = op[1].integer();
  return squeeze(position_of(kind, op[0], axis, false), {axis});
}

/// Of equal elements, the later comes first.
Values greatest(const Operation& op) {
  const int64_t count = op[1].integer();
  require(count > 0, "k is {}, but must be positive", count);
  const Values found = op.graph().add(TopK{count, true, DataType::int32}, {reverse(op[0], -1)});
  return {found[0], static_cast<double>(op[0].extent(-1) - 1) - found[1]};
}

int64_t optional_axis(const Operation& op, size_t which) {
  return which < op.input_count() ? op[which].integer() : -1;
}

double beta_of(const Operation& op) {
  require(op[1].real() > 0, "beta is {}, but must be positive", op[1].real());
  return op[1].real();
}

Value probabilities(const Operation& op) {
  op.require_quantization(1.0F / 256, 0);
  const int64_t axis = optional_axis(op, 2);
  const Value x = op.real(0, move_axis(op[0], axis, -1));
  return move_axis(op.store(softmax(x, -1, beta_of(op))), -1, axis);
}

Value unit_length(const Operation& op) {
  op.require_quantization(1.0F / 128, 128);
  return l2_normalize(op.real(0), optional_axis(op, 1));
}

Value local_response(const Operation& op) {
  const int64_t axis = optional_axis(op, 5);
  return move_axis(local_response_normalize(move_axis(op.real(0), axis, -1), op[1].integer(),
                                            op[2].real(), op[3].real(), op[4].real()),
                   -1, axis);
}

const Signature position_signature{.inputs = {main_input, axis_input},
                                   .outputs = {{"positions", types::int32}}};
const Signature reduce_signature{
    .inputs = {main_input, {"axes", types::int32}, {"keep dimensions", types::bool_scalar}},
    .outputs = {main_output}};
const Signature extremum_signature{
    .inputs = {main_input, {"axes", types::int32}, {"keep dimensions", types::bool_scalar}},
    .outputs = {same_scale_output}};

const Rule reduction_table[] = {
    {FUSELET_OPERATION(ARGMAX), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {position_signature}, .lower = position<Reduction::max>},
    {FUSELET_OPERATION(ARGMIN), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {position_signature}, .lower = position<Reduction::min>},
    {FUSELET_OPERATION(L2_NORMALIZATION), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input},
                     .trailing_inputs = {axis_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = unit_length},
    {FUSELET_OPERATION(LOCAL_RESPONSE_NORMALIZATION), .main_types = types::floats,
     .signatures = {{.inputs = {main_input,
                                {"radius", types::int32_scalar},
                                {"bias", types::float_scalar},
                                {"alpha", types::float_scalar},
                                {"beta", types::float_scalar}},
                     .trailing_inputs = {axis_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = local_response},
    {FUSELET_OPERATION(LOG_SOFTMAX), .main_types = types::floats,
     .signatures = {{.inputs = {main_input, {"beta", types::float_scalar}, axis_input},
                     .outputs = {main_output}}},
     .lower =
         [](const Operation& op) {
           return log_softmax(op.real(0) * beta_of(op), op[2].integer());
         }},
    {FUSELET_OPERATION(MEAN), .main_types = types::floats | types::quant8,
     .signatures =
         {{.inputs = {main_input, {"axes", types::int32}, {"keep dimensions", types::int32_scalar}},
           .outputs = {same_scale_output}}},
     .max_rank = 4, .lower = reduced<Reduction::mean>},
    {FUSELET_OPERATION(RANDOM_MULTINOMIAL), .main_types = types::floats,
     .signatures = {{.inputs = {{"logits", types::main},
                                {"sample count", types::int32_scalar},
                                {"seeds", types::int32}},
                     .outputs = {{"samples", types::int32}}}},
     .max_rank = 2,
     .lower =
         [](const Operation& op) { return emit(Multinomial{op[1].integer()}, {op[0], op[2]}); }},
    {FUSELET_OPERATION(REDUCE_ALL), .main_types = types::bool8, .signatures = {reduce_signature},
     .max_rank = 4, .lower = reduced<Reduction::min>},
    {FUSELET_OPERATION(REDUCE_ANY), .main_types = types::bool8, .signatures = {reduce_signature},
     .max_rank = 4, .lower = reduced<Reduction::max>},
    {FUSELET_OPERATION(REDUCE_MAX), .main_types = types::floats | types::quant8,
     .signatures = {extremum_signature}, .max_rank = 4, .lower = reduced<Reduction::max>},
    {FUSELET_OPERATION(REDUCE_MIN), .main_types = types::floats | types::quant8,
     .signatures = {extremum_signature}, .max_rank = 4, .lower = reduced<Reduction::min>},
    {FUSELET_OPERATION(REDUCE_PROD), .main_types = types::floats, .signatures = {reduce_signature},
     .max_rank = 4, .lower = reduced<Reduction::product>},
    {FUSELET_OPERATION(REDUCE_SUM), .main_types = types::floats, .signatures = {reduce_signature},
     .max_rank = 4, .lower = reduced<Reduction::sum>},
    {FUSELET_OPERATION(SOFTMAX), .main_types = types::floats | types::quant8,
     .signatures = {{.inputs = {main_input, {"beta", types::float_scalar}},
                     .trailing_inputs = {axis_input},
                     .outputs = {main_output}}},
     .max_rank = 4, .lower = probabilities},
    {FUSELET_OPERATION(TOPK_V2), .main_types = types::floats | types::quant8 | types::int32,
     .signatures = {{.inputs = {main_input, {"k", types::int32_scalar}},
                     .outputs = {{"values", types::main_same_scale}, {"positions", types::int32}}}},
     .lower = greatest},
};

}  // namespace

std::span<const Rule> reduction_rules() { return reduction_table; }

}  // namespace fuselet::nnapi
