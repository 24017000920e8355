#include "nnapi/table.h"

#include "ops/view.h"

namespace fuselet::nnapi {

const Rule& rule_of(int32_t code) {
  static constexpr auto control_table = std::to_array<Rule>({
      {FUSELET_OPERATION(IF), "B", "BMM|A*>A*"},
      {FUSELET_OPERATION(WHILE), "B", "MMA*>A*"},
  });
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
