#include "import/tflite/constants.h"

#include <algorithm>
#include <utility>

#include "base/digest.h"
#include "graph/folding.h"
#include "import/tflite/fields.h"
#include "import/tflite/sparsity.h"
#include "ops/quantization/blocks.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::tflite {
namespace {

using enum schema::ElementType;

/// A constant of `size` bytes that `decode` fills from those of `source`. `table` tells apart the
/// tensors that decode one buffer in different ways.
ConstantPtr decoded(const ConstantPtr& source, uint64_t table, int64_t size,
                    std::function<void(const std::byte*, std::byte*)> decode) {
  require_memory(size);
  const Digest identity = Digest().add(source->identity()).add(table);
  return Constant::computed(identity.value(), source->work() + 1,
                            [source, size, decode = std::move(decode)] {
                              Buffer bytes(size);
                              decode(source->read().get(), bytes.data());
                              return std::move(bytes).share();
                            });
}

/// The first `count` elements of the tensor's buffer, each as a whole element of `type`.
ConstantPtr listed_elements(const FilePtr& file, const schema::Tensor& tensor,
                            const TensorType& type, int64_t count) {
  const std::span bytes = stored_bytes(file, tensor);
  const auto size = static_cast<int64_t>(size_of(type.dtype));
  const int bits = packed_bits(tensor.type());
  const int64_t needed = bits > 0 ? ceil_div(count * bits, 8) : count * size;
  require(std::ssize(bytes) >= needed, "{} needs {} bytes, but its buffer has {}", type, needed,
          bytes.size());
  ConstantPtr stored = Constant::in_file(file, bytes.first(needed), size);
  if (bits == 0) return stored;
  require_memory(count * size);
  return widened_constant(std::move(stored), type.dtype, count, bits);
}

ConstantPtr dense_elements(const FilePtr& file, const schema::Tensor& tensor,
                           const TensorType& type) {
  const schema::Sparsity* sparsity = tensor.sparsity();
  if (sparsity == nullptr) return listed_elements(file, tensor, type, type.size());
  const int64_t count = std::ssize(sparse_offsets(*sparsity, type.shape));
  return decoded(listed_elements(file, tensor, type, count), file->identity_of(sparsity),
                 type.bytes(), [sparsity, type](const std::byte* from, std::byte* to) {
                   const size_t size = size_of(type.dtype);
                   std::fill_n(to, type.bytes(), std::byte{});
                   for (const int64_t offset : sparse_offsets(*sparsity, type.shape)) {
                     std::copy_n(from, size, to + offset * size);
                     from += size;
                   }
                 });
}

ConstantPtr dequantized_blocks(const FilePtr& file, const schema::Subgraph& subgraph,
                               const schema::Tensor& tensor, const schema::Blocks& blocks) {
  const TensorType type = stored_type(tensor);
  require(is_8_bit(type.dtype) && type.rank() > 0, "{} cannot be quantised in blocks", type);
  DequantizeBlocks op{numbers(blocks.shape())};
  if (op.block.empty()) {
    op.block.assign(type.rank(), 1);
    op.block.back() = blocks.size();
  }
  const Shape grid = op.grid(type.shape);
  Evaluation evaluation{op, {type}, {dense_elements(file, tensor, type)}, {declared_type(tensor)}};
  require_memory(evaluation.output_types[0].bytes());
  const auto add_parameter = [&](int64_t index) {
    const schema::Tensor& parameter = entry(subgraph.tensors(), index, "tensor");
    const std::string field = unknown_field(file, parameter);
    require(field.empty(), "a quantisation parameter with {} is not supported", field);
    const TensorType& stored = evaluation.input_types.emplace_back(stored_type(parameter));
    require(stored.size() == element_count(grid) && !is_complex(stored.dtype),
            "the quantisation parameter {} does not fit {} blocks", stored, grid);
    evaluation.inputs.push_back(dense_elements(file, parameter, stored));
  };
  add_parameter(blocks.scales());
  if (blocks.zero_points() >= 0) add_parameter(blocks.zero_points());
  evaluation.inputs.resize(3);
  evaluation.input_types.resize(3);
  return deferred(std::move(evaluation));
}

}  // namespace

ConstantPtr stored_elements(const FilePtr& file, const schema::Subgraph& subgraph,
                            const schema::Tensor& tensor) {
  const TensorType type = stored_type(tensor);
  if (type.size() == 0) return Constant::copy_of({});
  // A sparse tensor that is all zero stores nothing.
  if (stored_bytes(file, tensor).empty() && tensor.sparsity() == nullptr) return nullptr;
  const schema::Blocks* blocks = blocks_of(tensor);
  return blocks != nullptr ? dequantized_blocks(file, subgraph, tensor, *blocks)
                           : dense_elements(file, tensor, type);
}

}  // namespace fuselet::tflite
