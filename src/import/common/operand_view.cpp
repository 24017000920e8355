#include "import/common/operand_view.h"

#include "ops/quantization/quantize.h"

namespace fuselet {

Value OperandView::operator[](size_t which) const {
  require(has(which), "input {} is missing", which);
  was_read_[which] = true;
  return values_[which];
}

void OperandView::require_rank(size_t which, int rank) const {
  const Value x = (*this)[which];
  require(x.rank() == rank, "input {} is {}, but must have {} dimensions", which, x.type(), rank);
}

Value OperandView::of_rank(size_t which, int rank) const {
  require_rank(which, rank);
  return (*this)[which];
}

Value OperandView::to_real(size_t which, Value stored) const {
  const TensorType& type = input(which);
  return is_quantized(type) ? dequantize(stored, type.quantization) : stored;
}

Value OperandView::like_output(size_t which) const {
  const TensorType& from = input(which);
  const TensorType& to = output();
  const bool differ =
      is_quantized(from) && is_quantized(to) && from.quantization != to.quantization;
  return differ ? store(real(which)) : (*this)[which];
}

Value OperandView::zero() const {
  const TensorType& type = output();
  require(!is_complex(type.dtype), "{} tensors are not supported here", type.dtype);
  return graph_.scalar(type.dtype, is_quantized(type) ? type.quantization.zero_points[0] : 0);
}

}  // namespace fuselet
