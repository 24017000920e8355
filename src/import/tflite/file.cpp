#include "import/tflite/file.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace fuselet::tflite {
namespace {

std::optional<DataType> data_type(schema::ElementType type) {
  using enum schema::ElementType;
  constexpr std::pair<schema::ElementType, DataType> types[] = {
      {boolean, DataType::boolean},     {int8, DataType::int8},
      {uint8, DataType::uint8},         {int16, DataType::int16},
      {uint16, DataType::uint16},       {int32, DataType::int32},
      {uint32, DataType::uint32},       {int64, DataType::int64},
      {uint64, DataType::uint64},       {float16, DataType::float16},
      {float32, DataType::float32},     {float64, DataType::float64},
      {complex64, DataType::complex64}, {complex128, DataType::complex128},
      {int4, DataType::int8},           {uint4, DataType::uint8},
      {int2, DataType::int8},           {bfloat16, DataType::float32},
  };
  for (const auto& [theirs, ours] : types) {
    if (theirs == type) return ours;
  }
  return std::nullopt;
}

std::string type_name(schema::ElementType type) {
  const std::string name = schema::EnumNameElementType(type);
  return name.empty() ? text("type {}", static_cast<int>(type)) : name;
}

Quantization read_quantization(const schema::Quantization& stored, int rank) {
  Quantization result{.scales = numbers<float>(stored.scales())};
  // A single scale of 0 is how some converters say "not quantised".
  if (result.scales.empty() || result.scales == std::vector{0.0F}) return {};
  for (const int64_t zero_point : numbers(stored.zero_points())) {
    require(std::in_range<int32_t>(zero_point), "the zero point {} is out of range", zero_point);
    result.zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (result.zero_points.size() <= 1) {
    const int32_t shared = result.zero_points.empty() ? 0 : result.zero_points[0];
    result.zero_points.assign(result.scales.size(), shared);
  }
  // Some converters give a bias the axis of its weights.
  if (result.scales.size() > 1 && rank > 1) result.axis = stored.axis();
  return result;
}

/// Nothing unless the tensor's external buffer is plain, and in a group that the caller gave.
std::optional<std::span<const std::byte>> external_bytes(const FilePtr& file, uint32_t id) {
  const schema::Model& model = *schema::GetModel(file->bytes().data());
  const int64_t count = file->attachments().empty() ? 0 : length(model.external_buffers());
  // The search starts where a buffer lies if they are numbered in order, from 1.
  for (int64_t step = 0; step < count; ++step) {
    const auto& buffer = entry(model.external_buffers(), (id - 1 + step) % count, "buffer");
    if (buffer.id() != id) continue;
    const std::string group = flatbuffers::GetString(
        entry(model.external_buffer_groups(), buffer.group(), "group of buffers").name());
    const auto given = file->attachments().find(group);
    if (given == file->attachments().end() || !flatbuffers::GetString(buffer.packing()).empty())
      break;
    const size_t size = given->second.size();
    require(buffer.offset() <= size && buffer.length() <= size - buffer.offset(),
            "{} bytes from offset {} run past the end of the external data \"{}\", which has {}",
            buffer.length(), buffer.offset(), group, size);
    return given->second.subspan(buffer.offset(), buffer.length());
  }
  return std::nullopt;
}

/// The bytes at an `offset` above 1 in the file, or else those of `list`.
std::span<const std::byte> bytes_at(const FilePtr& mapped, uint64_t offset, uint64_t size,
                                    const flatbuffers::Vector<uint8_t>* list) {
  if (offset > 1) {
    const std::span file = mapped->bytes();
    require(offset <= file.size() && size <= file.size() - offset,
            "its {} bytes at offset {} lie beyond the end of the file, which may be cut off", size,
            offset);
    return file.subspan(offset, size);
  }
  if (list == nullptr) return {};
  return std::as_bytes(std::span(list->data(), list->size()));
}

}  // namespace

flatbuffers::Verifier verifier_of(std::span<const std::byte> bytes) {
  // The verifier asserts that its input is not larger. What lies beyond can only be buffers, which
  // are checked separately.
  const size_t size = std::min<size_t>(bytes.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  constexpr flatbuffers::uoffset_t max_depth = 8;
  // Each table takes more than an offset, unless tables are shared to waste our time.
  const auto max_tables =
      static_cast<flatbuffers::uoffset_t>(size / sizeof(flatbuffers::uoffset_t));
  return {reinterpret_cast<const uint8_t*>(bytes.data()), size, max_depth, max_tables};
}

const schema::Model& verified_model(std::span<const std::byte> bytes) {
  flatbuffers::Verifier verifier = verifier_of(bytes);
  require(schema::VerifyModelBuffer(verifier),
          "the TFLite file is cut off or damaged: its tables do not fit in its {} bytes",
          bytes.size());
  const schema::Model& model = *schema::GetModel(bytes.data());
  require(model.version() == 3, "the TFLite file has schema version {}, but only 3 is supported",
          model.version());
  return model;
}

std::string operator_name(const schema::Model& model, const schema::Operator& op) {
  const auto& stored = entry(model.operator_codes(), op.code_index(), "operator code");
  const auto code = std::max(stored.code(), static_cast<schema::Builtin>(stored.small_code()));
  if (code == schema::Builtin::CUSTOM) {
    return "CUSTOM:" + flatbuffers::GetString(stored.custom_name());
  }
  const std::string name = schema::EnumNameBuiltin(code);
  return name.empty() ? text("builtin operator {}", static_cast<int>(code)) : name;
}

std::string tensor_name(const schema::Subgraph& subgraph, int64_t index) {
  const std::string name =
      flatbuffers::GetString(entry(subgraph.tensors(), index, "tensor").name());
  return name.empty() ? text("tensor_{}", index) : name;
}

int packed_bits(schema::ElementType type) {
  using enum schema::ElementType;
  if (type == int4 || type == uint4) return 4;
  if (type == int2) return 2;
  return type == bfloat16 ? 16 : 0;
}

const schema::Blocks* blocks_of(const schema::Tensor& tensor) {
  return tensor.quantization() != nullptr ? tensor.quantization()->scheme_as_Blocks() : nullptr;
}

std::span<const std::byte> buffer_bytes(const FilePtr& file, int64_t index) {
  if (index == 0) return {};
  const schema::Model& model = *schema::GetModel(file->bytes().data());
  const schema::Buffer& buffer = entry(model.buffers(), index, "buffer");
  return bytes_at(file, buffer.offset(), buffer.size(), buffer.data());
}

std::span<const std::byte> stored_bytes(const FilePtr& file, const schema::Tensor& tensor) {
  if (tensor.external_buffer() == 0) return buffer_bytes(file, tensor.buffer());
  const auto external = external_bytes(file, tensor.external_buffer());
  if (!external) fail("externally stored tensors are not supported");
  return *external;
}

std::span<const std::byte> custom_bytes(const FilePtr& file, const schema::Operator& op) {
  require(op.custom_options_format() == 0, "there is no custom_options_format {}",
          static_cast<int>(op.custom_options_format()));
  return bytes_at(file, op.large_custom_options_offset(), op.large_custom_options_size(),
                  op.custom_options());
}

std::string unsupported_kind(const FilePtr& file, const schema::Tensor& tensor) {
  if (!data_type(tensor.type())) return type_name(tensor.type());
  if (tensor.external_buffer() != 0 && !external_bytes(file, tensor.external_buffer()))
    return "externally stored";
  const bool in_blocks = blocks_of(tensor) != nullptr;
  if (!in_blocks && tensor.quantization() != nullptr &&
      tensor.quantization()->scheme_type() != schema::Scheme::NONE) {
    return "custom or multi-axis quantised";
  }
  if ((in_blocks || packed_bits(tensor.type()) > 0) && stored_bytes(file, tensor).empty()) {
    return "computed " + (in_blocks ? "block-wise" : type_name(tensor.type()));
  }
  return {};
}

TensorType stored_type(const schema::Tensor& tensor) {
  const std::optional<DataType> dtype = data_type(tensor.type());
  if (!dtype) fail("{} tensors are not supported", type_name(tensor.type()));
  TensorType type{*dtype, numbers(tensor.shape())};
  if (is_integer(type.dtype) && tensor.quantization() != nullptr && blocks_of(tensor) == nullptr) {
    type.quantization = read_quantization(*tensor.quantization(), type.rank());
  }
  type.validate();
  return type;
}

TensorType declared_type(const schema::Tensor& tensor) {
  const TensorType type = stored_type(tensor);
  return blocks_of(tensor) != nullptr ? TensorType{DataType::float32, type.shape} : type;
}

}  // namespace fuselet::tflite
