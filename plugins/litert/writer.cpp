#include "litert/writer.h"

#include <set>

#include "litert/parameters.h"

namespace fuselet::plugin::litert {
namespace {

using flatbuffers::Offset;

template <class To, class From>
std::vector<To> copy_of(const Array<From>* array) {
  const std::span all = elements(array);
  return {all.begin(), all.end()};
}

std::unique_ptr<schema::SparsityT> sparsity_of(const Sparsity& sparsity) {
  auto result = std::make_unique<schema::SparsityT>();
  result->order = copy_of<int>(sparsity.order);
  result->block_axes = copy_of<int>(sparsity.block_axes);
  for (const SparseLevel& given : std::span(sparsity.levels, sparsity.level_count)) {
    schema::LevelT& level = *result->levels.emplace_back(std::make_unique<schema::LevelT>());
    if (given.is_compressed == 0) {
      level.extent = given.extent;
      continue;
    }
    level.format = schema::LevelFormat::compressed;
    level.segments.Set(schema::Indices32T{{}, copy_of<int>(given.segments)});
    level.indices.Set(schema::Indices32T{{}, copy_of<int>(given.indices)});
  }
  return result;
}

class Writer {
 public:
  Writer(const Context& context, const Subgraph& part) : context_(context), part_(part) {}

  WrittenModel write() && {
    std::vector<Offset<schema::OperatorCode>> codes;
    std::vector<Offset<schema::Operator>> operators;
    for (const Operator& op : part_.operators) {
      operators.push_back(write_operator(op, static_cast<std::uint32_t>(codes.size())));
      codes.push_back(schema::CreateOperatorCodeDirect(builder_, 0, op.custom_name, op.code));
    }
    const Indices inputs = positions(part_.inputs);
    const Indices outputs = positions(part_.outputs);
    const std::vector subgraphs{
        schema::CreateSubgraphDirect(builder_, &tensors_, &inputs, &outputs, &operators)};
    schema::FinishModelBuffer(
        builder_, schema::CreateModelDirect(builder_, 3, &codes, &subgraphs, nullptr, nullptr,
                                            nullptr, &groups_, &buffers_));
    const std::span bytes =
        std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    model_.bytes.assign(bytes.begin(), bytes.end());
    model_.weights.is_borrowed = true;
    return std::move(model_);
  }

 private:
  Offset<schema::Operator> write_operator(const Operator& op, std::uint32_t code) {
    const Indices inputs = positions(elements(op.node.inputs));
    const Indices outputs = positions(elements(op.node.outputs));
    const Indices intermediates = positions(elements(op.node.intermediates));
    const Options options = write_options(builder_, op);
    const auto* first = static_cast<const std::uint8_t*>(op.node.custom_options);
    const std::vector custom(first, first + (first != nullptr ? op.node.custom_options_size : 0));
    return schema::CreateOperatorDirect(builder_, code, &inputs, &outputs, options.type,
                                        options.table, &custom, 0, &intermediates);
  }

  Indices positions(std::span<const int> tensors) {
    Indices all;
    for (const int tensor : tensors) all.push_back(position(tensor));
    return all;
  }

  /// Writes one of the host's tensors when it is first met.
  int position(int index) {
    if (index < 0) return -1;
    if (const auto found = positions_.find(index); found != positions_.end()) return found->second;
    const Tensor& given = context_.tensors[index];
    schema::TensorT tensor;
    tensor.shape = copy_of<int>(given.shape);
    tensor.type = element_type(given).value_or(schema::ElementType::variant);
    tensor.name = given.name != nullptr ? given.name : "";
    tensor.quantization = quantization_of(given);
    tensor.is_variable = given.is_variable;
    tensor.has_rank = true;
    if (given.sparsity != nullptr) tensor.sparsity = sparsity_of(*given.sparsity);
    if (const auto open = part_.signatures.find(index); open != part_.signatures.end())
      tensor.shape_signature.assign(open->second.begin(), open->second.end());
    if (is_constant(given)) tensor.external_buffer = add_buffer(given);
    tensors_.push_back(schema::Tensor::Pack(builder_, &tensor));
    return positions_[index] = static_cast<int>(tensors_.size() - 1);
  }

  std::uint32_t add_buffer(const Tensor& tensor) {
    const std::string name =
        model_.add_weights({static_cast<const std::byte*>(tensor.data), tensor.bytes});
    const auto group = static_cast<std::uint32_t>(groups_.size());
    groups_.push_back(schema::CreateExternalBufferGroupDirect(builder_, name.c_str()));
    buffers_.push_back(schema::CreateExternalBuffer(builder_, group + 1, group, 0, tensor.bytes));
    return group + 1;
  }

  std::unique_ptr<schema::QuantizationT> quantization_of(const Tensor& tensor) {
    const auto [kind, parameters] = tensor.quantization;
    if (kind == QuantizationKind::none || parameters == nullptr) return nullptr;
    auto result = std::make_unique<schema::QuantizationT>();
    if (kind == QuantizationKind::blockwise) {
      const auto& blocks = *static_cast<const BlockwiseQuantization*>(parameters);
      result->scheme.Set(schema::BlocksT{
          {}, position(blocks.scales), position(blocks.zero_points), blocks.block_size});
      return result;
    }
    const auto& affine = *static_cast<const AffineQuantization*>(parameters);
    result->scales = copy_of<float>(affine.scales);
    result->zero_points = copy_of<std::int64_t>(affine.zero_points);
    result->axis = affine.axis;
    return result;
  }

  const Context& context_;
  const Subgraph& part_;
  flatbuffers::FlatBufferBuilder builder_;
  std::map<int, int> positions_;
  std::vector<Offset<schema::Tensor>> tensors_;
  std::vector<Offset<schema::ExternalBufferGroup>> groups_;
  std::vector<Offset<schema::ExternalBuffer>> buffers_;
  WrittenModel model_;
};

std::string fault_of(const Tensor& tensor) {
  const std::optional<schema::ElementType> type = element_type(tensor);
  if (!type) return "the type of an operand is not known";
  if (type == schema::ElementType::resource) return "the host keeps its variables and tables";
  const auto [kind, parameters] = tensor.quantization;
  const bool has_rows = kind == QuantizationKind::blockwise &&
                        static_cast<const BlockwiseQuantization*>(parameters)->block_size > 0;
  if (kind != QuantizationKind::none && kind != QuantizationKind::affine && !has_rows)
    return "the quantisation of an operand is not known";
  return {};
}

}  // namespace

Subgraph::Subgraph(const Context& context, std::vector<Operator> nodes, Indices results)
    : operators(std::move(nodes)), outputs(std::move(results)) {
  std::set<int> known{-1};
  for (const Operator& op : operators) {
    for (const int input : elements(op.node.inputs)) {
      if (!known.insert(input).second || is_constant(context.tensors[input])) continue;
      const Tensor& tensor = context.tensors[input];
      inputs.push_back(input);
      if (tensor.is_variable && std::ranges::count(outputs, input) == 0) outputs.push_back(input);
      Shape& signature = signatures[input] = shape_of(tensor);
      const std::span declared = elements(tensor.shape_signature);
      for (std::size_t axis = 0; declared.size() == signature.size() && axis < declared.size();
           ++axis) {
        if (declared[axis] < 0) signature[axis] = -1;
      }
    }
    for (const int output : elements(op.node.outputs)) known.insert(output);
  }
}

std::string fault_of(const Context& context, const Operator& op) {
  for (const Ints* operands : {op.node.inputs, op.node.outputs}) {
    for (const int index : elements(operands)) {
      std::string fault = index >= 0 ? fault_of(context.tensors[index]) : "";
      if (!fault.empty()) return fault;
    }
  }
  return has_known_parameters(op) ? ""
                                  : "the host does not show a delegate its parameters or subgraphs";
}

WrittenModel write_model(const Context& context, const Subgraph& part) {
  return Writer(context, part).write();
}

}  // namespace fuselet::plugin::litert
