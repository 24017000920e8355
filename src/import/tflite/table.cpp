#include "import/tflite/table.h"

namespace fuselet::tflite {

const std::map<std::string_view, const Rule*>& all_rules() {
  static const auto rules = [] {
    std::map<std::string_view, const Rule*> by_name;
    for (const auto table :
         {argmax_pool_rules(), detection_rules(), elementwise_rules(), flex_rules(), lookup_rules(),
          random_rules(), recurrent_rules(), stablehlo_rules(), product_rules(), reduction_rules(),
          scatter_rules(), search_rules(), shape_rules(), signal_rules(), slice_rules(),
          spatial_rules(), transposed_conv_rules()}) {
      for (const Rule& rule : table) by_name[rule.name] = &rule;
    }
    return by_name;
  }();
  return rules;
}

Values lower(const Rule& rule, const Operation& op) {
  Values outputs = std::visit([&](auto function) { return Values{function(op)}; }, rule.lower);
  const std::string unread = op.unread();
  require(unread.empty(), "{} is not supported", unread);
  require(outputs.size() == op.declared().outputs.size(), "it has {} outputs, but must have {}",
          op.declared().outputs.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = op.store(outputs[i], i);
  return outputs;
}

}  // namespace fuselet::tflite
