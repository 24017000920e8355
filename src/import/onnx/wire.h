// Protobuf fields by number and encoding. As in protobuf itself, a field in another encoding than
// its own counts as unknown.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace fuselet::onnx {

using Reader = protozero::pbf_reader;
using WireType = protozero::pbf_wire_type;

/// Cases for a switch on `Reader::tag_and_type`.
constexpr uint32_t varint(uint32_t field) {
  return protozero::tag_and_type(field, WireType::varint);
}
constexpr uint32_t fixed32(uint32_t field) {
  return protozero::tag_and_type(field, WireType::fixed32);
}
constexpr uint32_t fixed64(uint32_t field) {
  return protozero::tag_and_type(field, WireType::fixed64);
}
/// A string, a message or a packed list.
constexpr uint32_t delimited(uint32_t field) {
  return protozero::tag_and_type(field, WireType::length_delimited);
}

inline std::string_view view(Reader& reader) {
  const protozero::data_view bytes = reader.get_view();
  return {bytes.data(), bytes.size()};
}

/// The strings or messages in fields 1 and 2.
inline std::pair<std::string_view, std::string_view> read_pair(std::string_view message) {
  std::pair<std::string_view, std::string_view> pair;
  for (Reader reader(message.data(), message.size()); reader.next();) {
    if (reader.tag_and_type() == delimited(1)) {
      pair.first = view(reader);
    } else if (reader.tag_and_type() == delimited(2)) {
      pair.second = view(reader);
    } else {
      reader.skip();
    }
  }
  return pair;
}

/// Calls `visit` with each integer of a repeated field, packed or not.
template <class Visitor>
void for_each_integer(Reader& reader, const Visitor& visit) {
  if (reader.wire_type() == WireType::varint) return visit(reader.get_int64());
  for (const int64_t element : reader.get_packed_int64()) visit(element);
}

/// Returns `read()`, with protozero's exceptions turned into ours.
template <class Read>
auto checked_read(const Read& read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the ONNX file is damaged: a field runs past the end of its message");
  } catch (const protozero::exception&) {
    fail("the ONNX file is damaged: a field is not valid protobuf");
  }
}

}  // namespace fuselet::onnx
