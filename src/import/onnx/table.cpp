#include "import/onnx/table.h"

#include <algorithm>

namespace fuselet::onnx {
namespace {

auto key_of(const Rule& rule) { return std::pair(rule.domain, rule.name); }

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(first.size() + 1, words.size()));
  }
  return false;
}

}  // namespace

Rules all_rules() {
  static const std::vector<Rule> sorted = [] {
    std::vector<Rule> rules;
    for (const Rules family :
         {activation_rules(),    arithmetic_rules(),      attention_rules(),
          constant_rules(),      control_flow_rules(),    cumulative_rules(),
          fused_rules(),         indexing_rules(),        linear_attention_rules(),
          normalization_rules(), packing_rules(),         pooling_rules(),
          product_rules(),       quantization_rules(),    random_rules(),
          recurrent_rules(),     reduction_rules(),       resize_rules(),
          sampling_rules(),      scattering_rules(),      searching_rules(),
          sequence_rules(),      packed_block_rules(),    shape_rules(),
          signal_rules(),        transposed_conv_rules(), withdrawn_rules()}) {
      rules.insert(rules.end(), family.begin(), family.end());
    }
    std::ranges::sort(rules, {}, key_of);
    return rules;
  }();
  return sorted;
}

const Rule* find_rule(std::string_view domain, std::string_view name) {
  const auto found = std::ranges::equal_range(all_rules(), std::pair(domain, name), {}, key_of);
  return found.empty() ? nullptr : &found.front();
}

void require_listed(const Rule& rule, const NodeMessage& node) {
  for (size_t i = rule.most_inputs; i < node.inputs.size(); ++i) {
    require(node.inputs[i].empty(),
            "it has {} inputs, but takes at most {}, so input {} (\"{}\") is not supported",
            node.inputs.size(), rule.most_inputs, i, node.inputs[i]);
  }
  for (const AttributeMessage& attribute : node.attributes) {
    if (attribute.is_annotation()) continue;
    require(has_word(rule.attributes, attribute.name), "the attribute {} is not supported",
            attribute.name);
    require(std::ranges::count(node.attributes, attribute.name, &AttributeMessage::name) == 1,
            "the attribute {} is given twice", attribute.name);
    require(attribute.reference.empty(),
            "the attribute {} refers to \"{}\", but the node is not in a function", attribute.name,
            attribute.reference);
  }
}

}  // namespace fuselet::onnx
