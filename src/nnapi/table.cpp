#include "nnapi/table.h"

#include "ops/movement/view.h"

namespace fuselet::nnapi {
namespace {

const Rule control_table[] = {
    {FUSELET_OPERATION(IF),
     .signatures = {{.inputs = {{"condition", types::bool8}, {"branches", types::model, times(2)}},
                     .trailing_inputs = {{"arguments", types::any_but_model, one_or_more}},
                     .outputs = {{"results", types::any_but_model, one_or_more}}}}},
    {FUSELET_OPERATION(WHILE),
     .signatures = {{.inputs = {{"condition", types::model},
                                {"body", types::model},
                                {"arguments", types::any_but_model, one_or_more}},
                     .outputs = {{"results", types::any_but_model, one_or_more}}}}},
};

}  // namespace

const Rule& rule_of(int32_t code) {
  for (const std::span<const Rule> rules :
       {detection_rules(), elementwise_rules(), product_rules(), recurrent_rules(),
        reduction_rules(), shape_rules(), spatial_rules(), std::span<const Rule>(control_table)}) {
    for (const Rule& rule : rules) {
      if (rule.code == code) return rule;
    }
  }
  fail("there is no operation {}", code);
}

Values lower(const Operation& op) {
  Values outputs = std::visit([&](auto rule) { return Values{rule(op)}; }, op.entry().rule->lower);
  require(outputs.size() == op.output_count(), "it gives {} outputs, but has {}", outputs.size(),
          op.output_count());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const OperandType& declared = op.output(i);
    Value& y = outputs[i] = op.store(outputs[i], i);
    // NNAPI has no tensor without an axis.
    if (declared.is_tensor() && y.rank() == 0) y = reshape(y, {1});
    require(declared.allows(y.shape()), "output {} is declared as {}, but these inputs give {}", i,
            declared, y.shape());
  }
  return outputs;
}

}  // namespace fuselet::nnapi
