#include "import/tflite/constants.h"

#include <algorithm>
#include <utility>

#include "base/digest.h"
#include "base/odometer.h"
#include "graph/array.h"
#include "import/common/packed_integers.h"
#include "import/tflite/fields.h"
#include "import/tflite/sparsity.h"

namespace fuselet::tflite {
namespace {

using enum schema::ElementType;

/// A constant of `size` bytes that `decode` fills from those of `source`. `table` tells apart the
/// tensors that decode one buffer in different ways.
ConstantPtr decoded(const ConstantPtr& source, const void* table, int64_t size,
                    std::function<void(const std::byte*, std::byte*)> decode) {
  require_memory(size);
  const Digest identity = Digest().add(source->identity()).add(reinterpret_cast<uintptr_t>(table));
  return Constant::computed(identity.value(), source->work() + 1,
                            [source, size, decode = std::move(decode)] {
                              Buffer bytes(size);
                              decode(source->read().get(), bytes.data());
                              return std::move(bytes).share();
                            });
}

void widen_bfloat16(const std::byte* from, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<uint32_t*>(to)[i] = uint32_t{reinterpret_cast<const uint16_t*>(from)[i]} << 16;
  }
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
  return decoded(stored, &tensor, count * size,
                 [count, bits, kind = tensor.type()](const std::byte* from, std::byte* to) {
                   if (kind == bfloat16) return widen_bfloat16(from, to, count);
                   widen_integers(from, to, count, bits, kind != uint4);
                 });
}

ConstantPtr dense_elements(const FilePtr& file, const schema::Tensor& tensor,
                           const TensorType& type) {
  const schema::Sparsity* sparsity = tensor.sparsity();
  if (sparsity == nullptr) return listed_elements(file, tensor, type, type.size());
  const int64_t count = std::ssize(sparse_offsets(*sparsity, type.shape));
  return decoded(listed_elements(file, tensor, type, count), sparsity, type.bytes(),
                 [sparsity, type](const std::byte* from, std::byte* to) {
                   const size_t size = size_of(type.dtype);
                   std::fill_n(to, type.bytes(), std::byte{});
                   for (const int64_t offset : sparse_offsets(*sparsity, type.shape)) {
                     std::copy_n(from, size, to + offset * size);
                     from += size;
                   }
                 });
}

/// The scales or zero points of a grid of blocks.
struct BlockParameter {
  TensorType type{};
  ConstantPtr elements{};

  [[nodiscard]] std::vector<double> read(int64_t count) const {
    return elements ? Array{&type, elements->read().get()}.read<double>()
                    : std::vector<double>(count);
  }
};

BlockParameter block_parameter(const FilePtr& file, const schema::Tensor& tensor,
                               const Shape& grid) {
  const std::string field = unknown_field(file, tensor);
  require(field.empty(), "a quantisation parameter with {} is not supported", field);
  const TensorType type = stored_type(tensor);
  require(type.size() == element_count(grid) && !is_complex(type.dtype),
          "the quantisation parameter {} does not fit {} blocks", type, grid);
  return {type, dense_elements(file, tensor, type)};
}

ConstantPtr dequantized_blocks(const FilePtr& file, const schema::Subgraph& subgraph,
                               const schema::Tensor& tensor, const schema::Blocks& blocks) {
  const TensorType type = stored_type(tensor);
  require(is_8_bit(type.dtype) && type.rank() > 0, "{} cannot be quantised in blocks", type);
  Shape block = numbers(blocks.shape());
  if (block.empty()) {
    block.assign(type.rank(), 1);
    block.back() = blocks.size();
  }
  require(block.size() == type.shape.size() && element_count(block) > 0,
          "blocks of {} do not fit {}", block, type);
  Shape grid(block.size());
  std::ranges::transform(type.shape, block, grid.begin(),
                         [](int64_t a, int64_t b) { return ceil_div(a, b); });
  const auto parameter = [&](int64_t index) {
    return block_parameter(file, entry(subgraph.tensors(), index, "tensor"), grid);
  };
  const auto decode = [type, block, grid, scale = parameter(blocks.scales()),
                       zero = blocks.zero_points() < 0 ? BlockParameter{}
                                                       : parameter(blocks.zero_points())](
                          const std::byte* from, std::byte* to) {
    const std::vector<double> scales = scale.read(element_count(grid));
    const std::vector<double> zeros = zero.read(element_count(grid));
    auto* real = reinterpret_cast<float*>(to);
    std::vector<double> row(type.shape.back());
    for_each_position({type.shape.begin(), type.shape.end() - 1}, [&](const Ints& position) {
      int64_t first = 0;
      for (size_t axis = 0; axis < position.size(); ++axis) {
        first = (first + position[axis] / block[axis]) * grid[axis + 1];
      }
      read_elements(type.dtype, std::exchange(from, from + row.size()), 1, std::span(row));
      for (int64_t i = 0; i < std::ssize(row); ++i) {
        const int64_t at = first + i / block.back();
        *real++ = static_cast<float>((row[i] - zeros[at]) * scales[at]);
      }
    });
  };
  return decoded(dense_elements(file, tensor, type), &blocks, declared_type(tensor).bytes(),
                 decode);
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
