#include "import/tflite/operation.h"

#include <algorithm>

#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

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
    : OperandView(graph, inputs, declared.inputs.size()),
      declared_(declared),
      inputs_(inputs),
      options_(*declared.table),
      custom_options_(custom_bytes(declared.file, *declared.table)) {}

const TensorTypes& Operation::intermediates() const {
  has_read_intermediates_ = true;
  return declared_.intermediates;
}

std::string Operation::unread() const {
  for (size_t which = 0; which < input_count(); ++which) {
    if (has(which) && !was_read(which)) return text("input {}", which);
  }
  const auto has_scales = [](const TensorType& type) { return !type.quantization.scales.empty(); };
  if (!has_read_intermediates_ && std::ranges::any_of(declared_.intermediates, has_scales)) {
    return "a quantised intermediate tensor";
  }
  const std::string option = options_.unread();
  return option.empty() ? custom_options_.unread() : option;
}

void Operation::update(size_t which, Value elements) const {
  const Value old = (*this)[which];
  require(elements.dtype() == old.dtype(), "the state {} cannot hold {}", old, elements);
  inputs_[which] = reshape(elements, old.shape());
}

Value Operation::activate(Value y, schema::Activation activation) const {
  using enum schema::Activation;
  if (activation == none) return y;
  if (!is_float(y.dtype()) && is_quantized(output())) {
    y = dequantize(y, output().quantization);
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
  const TensorType& type = output(which);
  if (is_float(y.dtype()) && !type.quantization.scales.empty()) {
    return quantize(y, type.dtype, type.quantization);
  }
  require(y.dtype() == type.dtype, "output {} is declared as {}, but these inputs give {}", which,
          type.dtype, y.dtype());
  return y;
}

}  // namespace fuselet::tflite
