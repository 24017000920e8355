#include "import/onnx/tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "import/onnx/wire.h"

namespace fuselet::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "weights are read in place");

/// The lists in which a tensor without raw data keeps its elements.
enum class List : uint8_t { floats = 4, int32s = 5, int64s = 7, doubles = 10, uint64s = 11 };

struct ElementType {
  std::string_view name;
  std::optional<DataType> dtype{};
  List list = List::int32s;
};

/// By their numbers in the file.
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
    {"bfloat16"},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4"},
    {"int4"},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
});

using Bytes = std::span<const std::byte>;

Bytes bytes_of(std::string_view part) { return std::as_bytes(std::span(part)); }

struct Header {
  std::string_view name{};
  int64_t element_type = 0;
  Shape shape{};
  std::optional<Bytes> raw{};
  bool external = false;
};

Header read_header(Reader reader) {
  Header header;
  while (reader.next()) {
    // clang-format off
    switch (reader.tag_and_type()) {
      case varint(1):
      case delimited(1):
        for_each_integer(reader, [&](int64_t extent) { header.shape.push_back(extent); });
        break;
      case varint(2): header.element_type = reader.get_int64(); break;
      case delimited(8): header.name = view(reader); break;
      case delimited(9): header.raw = bytes_of(view(reader)); break;
      case varint(14): header.external = reader.get_int64() != 0; break;
      default: reader.skip();
    }
    // clang-format on
  }
  return header;
}

/// Calls `visit` with the bytes of a tensor's list in runs, and with whether a run lies in the
/// file.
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
  const Digest identity = Digest().add("list").add(reinterpret_cast<uintptr_t>(message.data()));
  return Constant::computed(identity.value(), 1, [message, list, type, file] {
    Buffer buffer(type.bytes());
    std::byte* to = buffer.data();
    for_each_run(message, list, type.dtype,
                 [&](Bytes run, bool /*in_file*/) { to = std::ranges::copy(run, to).out; });
    file->release(bytes_of(message));
    return std::move(buffer).share();
  });
}

}  // namespace

DataType element_type(int64_t number) {
  require(number >= 0 && number < std::ssize(element_types), "the element type {} is unknown",
          number);
  const ElementType& type = element_types[number];
  if (!type.dtype) fail("the element type {} is not supported", type.name);
  return *type.dtype;
}

Symbol read_tensor(std::string_view message, const FilePtr& file) {
  return checked_read([&] {
    Header header = read_header({message.data(), message.size()});
    try {
      require(!header.external, "data in an external file is not supported");
      TensorType type{element_type(header.element_type), std::move(header.shape)};
      type.validate();
      ConstantPtr elements =
          header.raw ? in_place(*header.raw, type, file)
                     : from_list(message, element_types[header.element_type].list, type, file);
      return Symbol{std::string(header.name), std::move(elements), std::move(type)};
    } catch (const Error& error) {
      fail("tensor \"{}\": {}", header.name, error.what());
    }
  });
}

}  // namespace fuselet::onnx
