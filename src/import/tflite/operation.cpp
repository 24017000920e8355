#include "import/tflite/operation.h"

#include <algorithm>

#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace fuselet::tflite {

const TensorType& Declaration::input(size_t which) const {
  require(which < inputs.size(), "input {} is missing", which);
  return inputs[which];
}

const TensorType& Declaration::output(size_t which) const {
  require(which < outputs.size(), "output {} is missing", which);
  return outputs[which];
}

Operation::Operation(const Declaration& declared, Graph& graph, Values& inputs)
    : declared_(declared),
      graph_(graph),
      inputs_(inputs),
      options_(*declared.table),
      custom_options_(custom_bytes(declared.file, *declared.table)),
      read_inputs_(inputs.size()) {}

const TensorTypes& Operation::intermediates() const {
  has_read_intermediates_ = true;
  return declared_.intermediates;
}

std::string Operation::unread() const {
  // The results of a prelude follow the operator's own inputs.
  for (size_t which = 0; which < declared_.inputs.size(); ++which) {
    if (has(which) && !read_inputs_[which]) return text("input {}", which);
  }
  const auto has_scales = [](const TensorType& type) { return !type.quantization.scales.empty(); };
  if (!has_read_intermediates_ && std::ranges::any_of(declared_.intermediates, has_scales)) {
    return "a quantised intermediate tensor";
  }
  const std::string option = options_.unread();
  return option.empty() ? custom_options_.unread() : option;
}

Value Operation::operator[](size_t which) const {
  require(has(which), "input {} is missing", which);
  read_inputs_[which] = true;
  return inputs_[which];
}

void Operation::update(size_t which, Value elements) const {
  const Value old = (*this)[which];
  require(elements.dtype() == old.dtype(), "the state {} cannot hold {}", old, elements);
  inputs_[which] = reshape(elements, old.shape());
}

Value Operation::real(size_t which, Value moved) const {
  const TensorType& type = declared_.input(which);
  return is_quantized(type) ? dequantize(moved, type.quantization) : moved;
}

Value Operation::like_output(size_t which) const {
  const TensorType& from = declared_.input(which);
  const TensorType& to = declared_.output();
  const bool differ =
      is_quantized(from) && is_quantized(to) && from.quantization != to.quantization;
  return differ ? store(real(which)) : (*this)[which];
}

Value Operation::zero() const {
  const TensorType& type = declared_.output();
  require(!is_complex(type.dtype), "{} tensors are not supported here", type.dtype);
  return graph_.scalar(type.dtype, is_quantized(type) ? type.quantization.zero_points[0] : 0);
}

Value Operation::activate(Value y, schema::Activation activation) const {
  using enum schema::Activation;
  if (activation == none) return y;
  if (!is_float(y.dtype()) && is_quantized(declared_.output())) {
    y = dequantize(y, declared_.output().quantization);
  }
  switch (activation) {
    case relu:
      return clamp(y, 0, infinity);
    case relu_n1_to_1:
      return clamp(y, -1, 1);
    case relu6:
      return clamp(y, 0, 6);
    case tanh:
      return compute(ScalarOp::tanh, {y});
    case sign_bit:
      fail("the fused activation SIGN_BIT is not supported");
    default:
      fail("there is no fused activation {}", static_cast<int>(activation));
  }
}

Value Operation::store(Value y, size_t which) const {
  const TensorType& type = declared_.output(which);
  if (is_float(y.dtype()) && !type.quantization.scales.empty()) {
    return quantize(y, type.dtype, type.quantization);
  }
  require(y.dtype() == type.dtype, "output {} is declared as {}, but these inputs give {}", which,
          type.dtype, y.dtype());
  return y;
}

}  // namespace fuselet::tflite
