#include "import/tflite/variables.h"

#include <algorithm>

#include "import/tflite/operation.h"

namespace fuselet::tflite {
namespace {

std::pair<std::string, std::string> handle_name(OptionsReader& options) {
  using Options = schema::VariableOptionsT;
  return {options.read(&Options::container), options.read(&Options::name)};
}

}  // namespace

Variables::Variables(const schema::Model& model) {
  const auto count = [&] { return names_.size() + tensors_.size(); };
  for (int64_t index = 0; index < length(model.subgraphs()); ++index) {
    const schema::Subgraph& subgraph = entry(model.subgraphs(), index, "subgraph");
    for (int64_t at = 0; at < length(subgraph.operators()); ++at) {
      const schema::Operator& op = entry(subgraph.operators(), at, "operator");
      if (operator_name(model, op) != "VAR_HANDLE") continue;
      OptionsReader options(op);
      names_.emplace(handle_name(options), count());
    }
    Ints inputs = numbers(subgraph.inputs());
    std::ranges::sort(inputs);
    for (int64_t at = 0; at < length(subgraph.tensors()); ++at) {
      const schema::Tensor& tensor = entry(subgraph.tensors(), at, "tensor");
      if (tensor.is_variable() && !std::ranges::binary_search(inputs, at)) {
        tensors_.emplace(&tensor, count());
      }
    }
  }
  initial_.resize(count());
}

size_t Variables::of_handle(OptionsReader& options) const {
  return names_.at(handle_name(options));
}

std::optional<size_t> Variables::of_tensor(const schema::Tensor& tensor) const {
  const auto found = tensors_.find(&tensor);
  return found != tensors_.end() ? std::optional(found->second) : std::nullopt;
}

void Variables::note_read(size_t variable, const Local& tensor) {
  if (!initial_[variable]) initial_[variable] = tensor;
}

Local Variables::initial(size_t variable) const {
  Local local = initial_[variable].value_or(Local{});
  if (local.constant) return local;
  const TensorType& type = local.type;
  const bool has_offset = is_8_bit(type.dtype) && is_quantized(type);
  Buffer bytes(type.bytes());
  std::fill_n(bytes.data(), type.bytes(),
              static_cast<std::byte>(has_offset ? type.quantization.zero_points[0] : 0));
  local.constant = Constant::owning(std::move(bytes));
  return local;
}

}  // namespace fuselet::tflite
