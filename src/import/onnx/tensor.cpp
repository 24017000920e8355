#include "import/onnx/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "import/onnx/wire.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read in place");

/// The lists in which a tensor without raw data keeps its elements.
enum class List : uint8_t { floats = 4, int32s = 5, int64s = 7, doubles = 10, uint64s = 11 };

struct ElementType {
  std::string_view name;
  std::optional<DataType> dtype{};
  List list = List::int32s;
  /// The width of an element that is stored narrower than `dtype`, or else 0.
  int bits = 0;
};

/// Indexed by `TensorProto.DataType`.
constexpr auto element_types = std::to_array<ElementType>({
    {"undefined"},
    {"float", DataType::float32, List::floats},
    {"uint8", DataType::uint8},
    {"int8", DataType::int8},
    {"uint16", DataType::uint16},
    {"int16", DataType::int16},
    {"int32", DataType::int32},
    {"int64", DataType::int64, List::int64s},
    {"string"},
    {"bool", DataType::boolean},
    {"float16", DataType::float16},
    {"double", DataType::float64, List::doubles},
    {"uint32", DataType::uint32, List::uint64s},
    {"uint64", DataType::uint64, List::uint64s},
    {"complex64", DataType::complex64, List::floats},
    {"complex128", DataType::complex128, List::doubles},
    {"bfloat16", DataType::bfloat16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", DataType::uint8, List::int32s, 4},
    {"int4", DataType::int8, List::int32s, 4},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2", DataType::uint8, List::int32s, 2},
    {"int2", DataType::int8, List::int32s, 2},
});

using Bytes = std::span<const std::byte>;

Bytes bytes_of(std::string_view part) { return std::as_bytes(std::span(part)); }

struct Header {
  std::string_view name{};
  int64_t element_type = 0;
  Shape shape{};
  std::optional<Bytes> raw{};
  bool external = false;
  /// The location, offset and length of external data.
  std::map<std::string_view, std::string_view> whereabouts{};
};

Header read_header(std::string_view message) {
  Header header;
  for (Reader reader(message.data(), message.size()); reader.next();) {
    // clang-format off
    switch (reader.tag_and_type()) {
      case varint(1):
      case delimited(1):
        for_each_integer(reader, [&](int64_t extent) { header.shape.push_back(extent); });
        break;
      case varint(2): header.element_type = reader.get_int64(); break;
      case delimited(8): header.name = view(reader); break;
      case delimited(9): header.raw = bytes_of(view(reader)); break;
      case delimited(13): header.whereabouts.insert(read_pair(view(reader))); break;
      case varint(14): header.external = reader.get_int64() != 0; break;
      default: reader.skip();
    }
    // clang-format on
  }
  return header;
}

/// Calls `visit` with each contiguous range of bytes of a tensor's list, and with whether that
/// range lies in the file.
template <class Visitor>
void for_each_run(std::string_view message, List list, DataType dtype, const Visitor& visit) {
  const auto field = static_cast<uint32_t>(list);
  const auto visit_one = [&](auto bits, size_t size) {
    visit(Bytes(reinterpret_cast<const std::byte*>(&bits), size), false);
  };
  const bool fixed = list == List::floats || list == List::doubles;
  const size_t size = size_of(dtype);
  for (Reader reader(message.data(), message.size()); reader.next();) {
    const uint32_t found = reader.tag_and_type();
    if (fixed && found == delimited(field)) {
      visit(bytes_of(view(reader)), true);
    } else if (list == List::floats && found == fixed32(field)) {
      visit_one(reader.get_fixed32(), sizeof(float));
    } else if (list == List::doubles && found == fixed64(field)) {
      visit_one(reader.get_fixed64(), sizeof(double));
    } else if (!fixed && (found == varint(field) || found == delimited(field))) {
      for_each_integer(reader, [&](int64_t bits) {
        visit_one(dtype == DataType::boolean ? int64_t{bits != 0} : bits, size);
      });
    } else {
      reader.skip();
    }
  }
}

void require_size(size_t found, const TensorType& type) {
  require(found == byte_count(type.dtype, type.shape), "{} needs {} bytes, but the file has {}",
          type, type.bytes(), found);
}

ConstantPtr in_place(Bytes bytes, const TensorType& type, const FilePtr& file) {
  require_size(bytes.size(), type);
  require(type.dtype != DataType::boolean ||
              std::ranges::all_of(bytes, [](std::byte b) { return b <= std::byte{1}; }),
          "a boolean is neither 0 nor 1");
  return Constant::in_file(file, bytes, size_of(type.dtype));
}

ConstantPtr from_list(std::string_view message, List list, const TensorType& type,
                      const FilePtr& file) {
  size_t size = 0;
  std::optional<Bytes> packed;
  for_each_run(message, list, type.dtype, [&](Bytes run, bool in_file) {
    size += run.size();
    if (in_file) packed = run;
  });
  if (packed && packed->size() == size) return in_place(*packed, type, file);
  require_size(size, type);
  const Digest identity = Digest().add("list").add(message);
  return Constant::computed(identity.value(), 1, [message, list, type, file] {
    Buffer buffer(type.bytes());
    std::byte* to = buffer.data();
    for_each_run(message, list, type.dtype,
                 [&](Bytes run, bool /*in_file*/) { to = std::ranges::copy(run, to).out; });
    file->release(bytes_of(message));
    return std::move(buffer).share();
  });
}

ConstantPtr from_external_file(const Header& header, const TensorType& type,
                               const Storage& storage) {
  const auto number = [&](std::string_view key, uint64_t result) {
    const auto found = header.whereabouts.find(key);
    if (found == header.whereabouts.end()) return result;
    const std::string_view digits = found->second;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), result);
    require(error == std::errc{} && end == digits.end(), "the {} \"{}\" of its data is no number",
            key, digits);
    return result;
  };
  const auto location = header.whereabouts.find("location");
  require(location != header.whereabouts.end(), "it does not name its external file");
  const MappedFile::Attachments& attachments = storage.model()->attachments();
  const auto attached = attachments.find(std::string(location->second));
  const bool is_attached = attached != attachments.end();
  const FilePtr file = is_attached ? storage.model() : storage.external(location->second);
  const Bytes bytes = is_attached ? attached->second : file->bytes();
  const uint64_t offset = number("offset", 0);
  const uint64_t length = number("length", type.bytes());
  const size_t size = bytes.size();
  require(offset <= size && length <= size - offset,
          "its {} bytes from offset {} run past the end of the external file \"{}\", which has {}",
          length, offset, location->second, size);
  return in_place(bytes.subspan(offset, length), type, file);
}

const ElementType& numbered(int64_t number) {
  require(number >= 0 && number < std::ssize(element_types), "the element type {} is unknown",
          number);
  return element_types[number];
}

Local read_dense(std::string_view message, const Storage& storage, bool may_widen) {
  const Header header = read_header(message);
  const ElementType& element = numbered(header.element_type);
  const bool widens = may_widen && element.bits > 0;
  TensorType type{
      widens ? element.dtype.value_or(DataType::int8) : element_type(header.element_type),
      header.shape};
  type.validate();
  const TensorType stored = widens ? narrow_storage(type.size(), element.bits) : type;
  ConstantPtr elements;
  if (header.external) {
    elements = from_external_file(header, stored, storage);
  } else {
    elements = header.raw ? in_place(*header.raw, stored, storage.model())
                          : from_list(message, element.list, stored, storage.model());
  }
  if (widens) elements = widened_constant(elements, type.dtype, type.size(), element.bits);
  return {std::string(header.name), std::move(elements), std::move(type)};
}

/// The flat position of each value, from indices that are flat already or have a row for each.
Ints positions_of(const Local& indices, int64_t values, const TensorType& type) {
  const bool flat = indices.type.shape == Shape{values};
  require(
      is_integer(indices.type.dtype) && (flat || indices.type.shape == Shape{values, type.rank()}),
      "the indices {} do not place {} values in {}", indices.type, values, type);
  const Shape extents = flat ? Shape{type.size()} : type.shape;
  const Ints coordinates = Array{&indices.type, indices.constant->read().get()}.read<int64_t>();
  Ints positions(values);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t extent = extents[i % extents.size()];
    require(coordinates[i] >= 0 && coordinates[i] < extent, "the index {} is outside {}",
            coordinates[i], type);
    int64_t& position = positions[i / extents.size()];
    position = position * extent + coordinates[i];
  }
  return positions;
}

Local read_sparse(std::string_view message, const Storage& storage) {
  const auto [values_message, indices_message] = read_pair(message);
  const Local values = read_dense(values_message, storage, false);
  TensorType type{values.type.dtype};
  for (Reader reader(message.data(), message.size()); reader.next(3);) {
    require(reader.tag_and_type() == varint(3) || reader.tag_and_type() == delimited(3),
            "its extents are not integers");
    for_each_integer(reader, [&](int64_t extent) { type.shape.push_back(extent); });
  }
  type.validate();
  Ints positions;
  if (values.type.size() > 0) {
    positions = positions_of(read_dense(indices_message, storage, false), values.type.size(), type);
  }
  const Digest identity = Digest()
                              .add("sparse")
                              .add(values.constant->identity())
                              .add(positions)
                              .add(type.shape)
                              .add(name_of(type.dtype));
  auto spread = [type, positions = std::move(positions), constant = values.constant] {
    const SharedBytes from = constant->read();
    const size_t size = size_of(type.dtype);
    Buffer buffer(type.bytes());
    std::fill_n(buffer.data(), buffer.size(), std::byte{0});
    for (size_t i = 0; i < positions.size(); ++i) {
      std::memcpy(buffer.data() + positions[i] * size, from.get() + i * size, size);
    }
    return std::move(buffer).share();
  };
  return {values.name, Constant::computed(identity.value(), 2, std::move(spread)), type};
}

}  // namespace

DataType element_type(int64_t number) {
  const ElementType& type = numbered(number);
  require(type.bits == 0,
          "the element type {} is not supported, except in weights that are cast or dequantised",
          type.name);
  if (!type.dtype) fail("the element type {} is not supported", type.name);
  return *type.dtype;
}

std::string_view name_of(const TensorMessage& message) {
  return checked_read([&] {
    return read_header(message.sparse ? read_pair(message.bytes).first : message.bytes).name;
  });
}

Local read_tensor(const TensorMessage& message, const Storage& storage, bool may_widen) {
  try {
    return checked_read([&] {
      return message.sparse ? read_sparse(message.bytes, storage)
                            : read_dense(message.bytes, storage, may_widen);
    });
  } catch (const Error& error) {
    fail("tensor \"{}\": {}", name_of(message), error.what());
  }
}

}  // namespace fuselet::onnx
