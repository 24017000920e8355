#include "nnapi/rows.h"

#include "ops/view.h"

namespace fuselet::nnapi {

const Row& row_of(int32_t code) {
  static constexpr auto control_table = std::to_array<Row>({
      {FUSELET_OPERATION(IF), "B", "BMM|A*>A*"},
      {FUSELET_OPERATION(WHILE), "B", "MMA*>A*"},
  });
  for (const std::span<const Row> rows :
       {detection_rows(), elementwise_rows(), product_rows(), recurrent_rows(), reduction_rows(),
        shape_rows(), spatial_rows(), std::span<const Row>(control_table)}) {
    for (const Row& row : rows) {
      if (row.code == code) return row;
    }
  }
  fail("there is no operation {}", code);
}

Values lower(const Operation& op) {
  Values outputs = std::visit([&](auto row) { return Values{row(op)}; }, op.entry().row->lower);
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
