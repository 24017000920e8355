// Files that stay well formed, while their attributes, shapes, indices and wiring turn hostile.
#include <algorithm>
#include <cstring>
#include <map>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <vector>

#include "exercise.h"
#include "fuzzer.h"

namespace fuselet::fuzz {
namespace {

using Random = std::minstd_rand;
using protozero::pbf_wire_type;

template <class All>
auto& any_of(All& all, Random& random) {
  return all[random() % all.size()];
}

std::int64_t changed(std::int64_t value, Random& random) {
  if (random() % 3 != 0) return any_of(hostile_integers, random);
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(value) + random() % 5 - 2);
}

/// Changes one element of a buffer, taken as floats or as integers of 4 or 8 bytes.
void change_element(std::span<char> bytes, Random& random) {
  const std::size_t size = bytes.size() % 8 == 0 && random() % 2 == 0 ? 8 : 4;
  if (bytes.size() < size) return;
  char* at = &bytes[random() % (bytes.size() / size) * size];
  std::int64_t value = 0;
  std::memcpy(&value, at, size);
  // A word whose exponent is of an ordinary size is likely a float, and any other an integer.
  if (const auto exponent = value >> 23 & 0xff; size == 4 && exponent > 64 && exponent < 192) {
    std::memcpy(at, &any_of(hostile_floats, random), size);
  } else {
    value = changed(value, random);
    std::memcpy(at, &value, size);
  }
}

enum class Kind : std::uint8_t {
  model,
  graph,
  node,
  attribute,
  tensor,
  value,
  type,
  tensor_type,
  shape,
  leaf
};

/// By a message's kind and a field's number, the messages within it.
const std::map<std::pair<Kind, unsigned>, Kind> inner_kinds{
    {{Kind::model, 7}, Kind::graph},      {{Kind::model, 8}, Kind::leaf},
    {{Kind::graph, 1}, Kind::node},       {{Kind::graph, 5}, Kind::tensor},
    {{Kind::graph, 11}, Kind::value},     {{Kind::graph, 12}, Kind::value},
    {{Kind::node, 5}, Kind::attribute},   {{Kind::attribute, 5}, Kind::tensor},
    {{Kind::attribute, 6}, Kind::graph},  {{Kind::value, 2}, Kind::type},
    {{Kind::type, 1}, Kind::tensor_type}, {{Kind::tensor_type, 2}, Kind::shape},
    {{Kind::shape, 1}, Kind::leaf}};

struct Field {
  unsigned number = 0;
  pbf_wire_type wire = pbf_wire_type::varint;
  std::int64_t integer = 0;
  float real = 0;
  std::string bytes{};
  std::vector<Field> fields{};
};

std::vector<Field> parse(protozero::pbf_reader reader, Kind kind) {
  std::vector<Field> fields;
  while (reader.next()) {
    Field field{reader.tag(), reader.wire_type()};
    const auto inner = inner_kinds.find({kind, field.number});
    if (field.wire == pbf_wire_type::varint) {
      field.integer = reader.get_int64();
    } else if (field.wire == pbf_wire_type::fixed32) {
      field.real = reader.get_float();
    } else if (field.wire != pbf_wire_type::length_delimited) {
      reader.skip();
      continue;
    } else if (inner != inner_kinds.end()) {
      field.fields = parse(reader.get_message(), inner->second);
    } else {
      field.bytes = reader.get_string();
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

std::string serialize(const std::vector<Field>& fields) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : fields) {
    if (field.wire == pbf_wire_type::varint) {
      writer.add_int64(field.number, field.integer);
    } else if (field.wire == pbf_wire_type::fixed32) {
      writer.add_float(field.number, field.real);
    } else {
      writer.add_string(field.number, field.bytes + serialize(field.fields));
    }
  }
  return bytes;
}

struct Place {
  std::vector<Field>* message;
  std::size_t position;
  Kind kind;

  [[nodiscard]] Field& field() const { return (*message)[position]; }
};

void collect(std::vector<Field>& fields, Kind kind, std::vector<Place>& places) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (kind != Kind::model) places.push_back({&fields, i, kind});
    const auto inner = inner_kinds.find({kind, fields[i].number});
    if (inner != inner_kinds.end()) collect(fields[i].fields, inner->second, places);
  }
}

void mutate_onnx(std::vector<Field>& model, Random& random) {
  constexpr unsigned raw_data = 9;
  // Operators and attributes that earlier files had, to graft onto this one.
  static std::map<unsigned, std::vector<Field>> grafts;
  std::vector<Place> places;
  collect(model, Kind::model, places);
  if (places.empty()) return;
  const Place place = any_of(places, random);
  Field& field = place.field();
  const auto at = place.message->begin() + static_cast<std::ptrdiff_t>(place.position);
  if (random() % 8 == 0) {
    place.message->erase(at);
  } else if (random() % 8 == 0) {
    place.message->insert(at, Field(field));
  } else if (field.wire != pbf_wire_type::length_delimited) {
    field.integer = changed(field.integer, random);
    field.real = any_of(hostile_floats, random);
  } else if (place.kind == Kind::tensor && field.number == raw_data) {
    change_element(field.bytes, random);
  } else if (place.kind == Kind::node && field.number > 3) {
    std::vector<Field>& known = grafts[field.number];
    known.push_back(field);
    if (known.size() > 4096) known.erase(known.begin());
    field = any_of(known, random);
  } else if (field.fields.empty()) {
    field.bytes = any_of(places, random).field().bytes;
  }
}

}  // namespace
}  // namespace fuselet::fuzz

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                    unsigned seed) try {
  using namespace fuselet::fuzz;
  Random random(seed);
  const std::span bytes(reinterpret_cast<char*>(data), size);
  // A FlatBuffer's numbers lie in aligned words, so it can be changed in place.
  if (size >= 8 && std::memcmp(data + 4, "TFL3", 4) == 0) {
    change_element(bytes.subspan(8), random);
    return size;
  }
  std::vector<Field> model = parse({bytes.data(), size}, Kind::model);
  mutate_onnx(model, random);
  const std::string file = serialize(model);
  return file.size() <= most ? file.copy(bytes.data(), most) : size;
} catch (const protozero::exception&) {
  return size;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuselet::fuzz::exercise({data, size});
  return 0;
}
