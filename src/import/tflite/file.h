// Checked reading of a TFLite file's tables.
#pragma once

#include <cstring>

#include "graph/constant.h"
#include "graph/tensor_type.h"
#include "import/tflite/schema_generated.h"

namespace fuselet::tflite {

/// Checks that tables lie within a file's bytes.
flatbuffers::Verifier verifier_of(std::span<const std::byte> bytes);

/// The root table, once every offset below it has been verified.
const schema::Model& verified_model(std::span<const std::byte> bytes);

/// A list that the file leaves out is empty.
template <class T>
int64_t length(const flatbuffers::Vector<T>* list) {
  return list != nullptr ? list->size() : 0;
}

/// Copies bytes, because the verifier lets a list of 64-bit numbers be misaligned.
template <class To = int64_t, class T>
std::vector<To> numbers(const flatbuffers::Vector<T>* list) {
  std::vector<T> stored(length(list));
  if (!stored.empty()) std::memcpy(stored.data(), list->Data(), stored.size() * sizeof(T));
  return {stored.begin(), stored.end()};
}

/// The table at an index that came from the file. `what` names it in the error.
template <class T>
const T& entry(const flatbuffers::Vector<flatbuffers::Offset<T>>* list, int64_t index,
               std::string_view what) {
  require(index >= 0 && index < length(list), "there is no {} {}: the file has {}", what, index,
          length(list));
  return *list->Get(static_cast<flatbuffers::uoffset_t>(index));
}

/// "CONV_2D" for a builtin operator, and "CUSTOM:" and its own name for another.
std::string operator_name(const schema::Model& model, const schema::Operator& op);

/// Its name in the file, or else "tensor_" and its position.
std::string tensor_name(const schema::Subgraph& subgraph, int64_t index);

inline bool is_handle(const schema::Tensor& tensor) {
  return tensor.type() == schema::ElementType::resource;
}

/// The width in bits of a packed type, or 0 for any other. Only constants may be packed, and they
/// are widened when they are read.
int packed_bits(schema::ElementType type);

/// Null unless the tensor is quantised in blocks.
const schema::Blocks* blocks_of(const schema::Tensor& tensor);

/// The content of one of the model's buffers. The first is always empty.
std::span<const std::byte> buffer_bytes(const FilePtr& file, int64_t index);

/// The tensor's buffer, which is empty if the file stores no elements.
std::span<const std::byte> stored_bytes(const FilePtr& file, const schema::Tensor& tensor);

/// The options of a custom operator.
std::span<const std::byte> custom_bytes(const FilePtr& file, const schema::Operator& op);

/// The kind of tensor that this is, such as "string", if we cannot read those. Otherwise empty.
std::string unsupported_kind(const FilePtr& file, const schema::Tensor& tensor);

/// The validated type of a tensor, with packed elements widened. `unsupported_kind` must be empty
/// for it.
TensorType stored_type(const schema::Tensor& tensor);
/// The type as operators see it, in which weights that are quantised in blocks are float32.
TensorType declared_type(const schema::Tensor& tensor);

}  // namespace fuselet::tflite
