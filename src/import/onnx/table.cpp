#include "import/onnx/table.h"

#include <algorithm>

namespace fuselet::onnx {
namespace {

auto key_of(const Row& row) { return std::pair(row.domain, row.name); }

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    const std::string_view first = words.substr(0, words.find(' '));
    if (first == word) return true;
    words.remove_prefix(std::min(first.size() + 1, words.size()));
  }
  return false;
}

}  // namespace

Rows all_rows() {
  static const std::vector<Row> sorted = [] {
    std::vector<Row> rows;
    for (const Rows family :
         {activation_rows(),   arithmetic_rows(), attention_rows(),    constant_rows(),
          control_flow_rows(), fused_rows(),      indexing_rows(),     normalization_rows(),
          pooling_rows(),      product_rows(),    quantization_rows(), recurrent_rows(),
          reduction_rows(),    resize_rows(),     sampling_rows(),     scattering_rows(),
          searching_rows(),    shape_rows(),      signal_rows(),       transposed_conv_rows()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    std::ranges::sort(rows, {}, key_of);
    return rows;
  }();
  return sorted;
}

const Row* find_row(std::string_view domain, std::string_view name) {
  const auto found = std::ranges::equal_range(all_rows(), std::pair(domain, name), {}, key_of);
  return found.empty() ? nullptr : &found.front();
}

void require_listed(const Row& row, const NodeMessage& node) {
  for (size_t i = row.most_inputs; i < node.inputs.size(); ++i) {
    require(node.inputs[i].empty(),
            "it has {} inputs, but takes at most {}, so input {} (\"{}\") is not supported",
            node.inputs.size(), row.most_inputs, i, node.inputs[i]);
  }
  for (const AttributeMessage& attribute : node.attributes) {
    if (attribute.is_annotation()) continue;
    require(has_word(row.attributes, attribute.name), "the attribute {} is not supported",
            attribute.name);
    require(std::ranges::count(node.attributes, attribute.name, &AttributeMessage::name) == 1,
            "the attribute {} is given twice", attribute.name);
    require(attribute.reference.empty(),
            "the attribute {} refers to \"{}\", but the node is not in a function", attribute.name,
            attribute.reference);
  }
}

}  // namespace fuselet::onnx
