#include "import/tflite/rows.h"

namespace fuselet::tflite {

const std::map<std::string_view, const Row*>& all_rows() {
  static const auto rows = [] {
    std::map<std::string_view, const Row*> by_name;
    for (const auto table :
         {argmax_pool_rows(), detection_rows(), elementwise_rows(), lookup_rows(), recurrent_rows(),
          stablehlo_rows(), product_rows(), reduction_rows(), scatter_rows(), search_rows(),
          shape_rows(), signal_rows(), slice_rows(), spatial_rows(), transposed_conv_rows()}) {
      for (const Row& row : table) by_name[row.name] = &row;
    }
    return by_name;
  }();
  return rows;
}

Values lower(const Row& row, const Operation& op) {
  Values outputs = std::visit([&](auto function) { return Values{function(op)}; }, row.lower);
  const std::string unread = op.unread();
  require(unread.empty(), "{} is not supported", unread);
  require(outputs.size() == op.declared().outputs.size(), "it has {} outputs, but must have {}",
          op.declared().outputs.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = op.store(outputs[i], i);
  return outputs;
}

}  // namespace fuselet::tflite
