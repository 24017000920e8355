#include "import/onnx/table.h"

#include <algorithm>

namespace fuselet::onnx {
namespace {

auto key_of(const Row& row) { return std::pair(row.domain, row.name); }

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

}  // namespace fuselet::onnx
