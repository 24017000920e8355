#include "import/onnx/messages.h"

#include <algorithm>
#include <array>

#include "base/budget.h"
#include "import/onnx/wire.h"

namespace fuselet::onnx {
namespace {

GraphMessage read_graph(Reader reader, int depth);
void read_type(Reader reader, ValueMessage& value);

Reader reader_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string_view read_domain(Reader& reader) {
  const std::string_view domain = view(reader);
  return domain == "ai.onnx" ? "" : domain;
}

AttributeType attribute_type(uint64_t number) {
  constexpr uint64_t sparse_tensor = 11;
  if (number == sparse_tensor) return AttributeType::tensor;
  const bool known = number <= static_cast<uint64_t>(AttributeType::strings);
  return known ? static_cast<AttributeType>(number) : AttributeType::other;
}

// clang-format off
AttributeMessage read_attribute(Reader reader, int depth) {
  AttributeMessage attribute{.bytes = reader.length()};
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case delimited(1): attribute.name = view(reader); break;
      case fixed32(2): attribute.real = reader.get_float(); break;
      case varint(3): attribute.integer = reader.get_int64(); break;
      case delimited(4): attribute.string = view(reader); break;
      case delimited(5): attribute.tensor = {view(reader)}; break;
      case delimited(6):
        attribute.graph =
            std::make_shared<GraphMessage>(read_graph(reader.get_message(), depth + 1));
        break;
      case fixed32(7): attribute.reals.push_back(reader.get_float()); break;
      case delimited(7):
        for (const float element : reader.get_packed_float()) attribute.reals.push_back(element);
        break;
      case varint(8):
      case delimited(8):
        for_each_integer(reader, [&](int64_t element) { attribute.integers.push_back(element); });
        break;
      case delimited(9): attribute.strings.push_back(view(reader)); break;
      case delimited(14): {
        ValueMessage value;
        read_type(reader.get_message(), value);
        attribute.container = value.container;
        break;
      }
      case varint(20): attribute.type = attribute_type(reader.get_uint64()); break;
      case delimited(21): attribute.reference = view(reader); break;
      case delimited(22): attribute.tensor = {view(reader), true}; break;
      default: reader.skip();
    }
  }
  return attribute;
}

NodeMessage read_node(Reader reader, int depth) {
  NodeMessage node;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case delimited(1): node.inputs.push_back(view(reader)); break;
      case delimited(2): node.outputs.push_back(view(reader)); break;
      case delimited(3): node.name = view(reader); break;
      case delimited(4): node.op_type = view(reader); break;
      case delimited(5):
        node.attributes.push_back(read_attribute(reader.get_message(), depth));
        break;
      case delimited(7): node.domain = read_domain(reader); break;
      case delimited(8): node.overload = view(reader); break;
      default: reader.skip();
    }
  }
  return node;
}

void read_shape(Reader reader, ValueMessage& value) {
  value.shape.emplace();
  value.axis_names.clear();
  while (reader.next(1, WireType::length_delimited)) {
    int64_t& extent = value.shape->emplace_back(-1);
    std::string_view& name = value.axis_names.emplace_back();
    for (Reader dimension = reader.get_message(); dimension.next();) {
      switch (dimension.tag_and_type()) {
        case varint(1): extent = std::max<int64_t>(dimension.get_int64(), -1); break;
        case delimited(2): name = view(dimension); break;
        default: dimension.skip();
      }
    }
  }
}

void read_tensor_type(Reader reader, ValueMessage& value) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1): value.element_type = reader.get_int64(); break;
      case delimited(2): read_shape(reader.get_message(), value); break;
      default: reader.skip();
    }
  }
}

void read_type(Reader reader, ValueMessage& value) {
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case delimited(1): read_tensor_type(reader.get_message(), value); continue;
      case delimited(4): value.container = "sequence"; break;
      case delimited(5): value.container = "map"; break;
      case delimited(6): value.denotation = view(reader); continue;
      case delimited(8): value.container = "sparse tensor"; break;
      case delimited(9): value.container = "optional"; break;
      default: break;
    }
    reader.skip();
  }
}

ValueMessage read_value(Reader reader) {
  ValueMessage value;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case delimited(1): value.name = view(reader); break;
      case delimited(2): read_type(reader.get_message(), value); break;
      default: reader.skip();
    }
  }
  return value;
}

GraphMessage read_graph(Reader reader, int depth) {
  require_nesting(depth);
  GraphMessage graph;
  while (reader.next()) {
    require_nodes(std::ssize(graph.nodes));
    switch (reader.tag_and_type()) {
      case delimited(1): graph.nodes.push_back(read_node(reader.get_message(), depth)); break;
      case delimited(2): graph.name = view(reader); break;
      case delimited(10): graph.description = view(reader); break;
      case delimited(5): graph.initializers.push_back({view(reader)}); break;
      case delimited(11): graph.inputs.push_back(read_value(reader.get_message())); break;
      case delimited(12): graph.outputs.push_back(read_value(reader.get_message())); break;
      case delimited(15): graph.initializers.push_back({view(reader), true}); break;
      default: reader.skip();
    }
  }
  return graph;
}

/// Where a domain is imported twice, its nodes bind to the higher version.
void read_opset(Reader reader, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case delimited(1): domain = read_domain(reader); break;
      case varint(2): version = reader.get_int64(); break;
      default: reader.skip();
    }
  }
  opsets[domain] = std::max(opsets[domain], version);
}

FunctionMessage read_function(Reader reader) {
  FunctionMessage function{.bytes = reader.length()};
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case delimited(1): function.name = view(reader); break;
      case delimited(4): function.body.inputs.push_back({view(reader)}); break;
      case delimited(5): function.body.outputs.push_back({view(reader)}); break;
      case delimited(6): function.attributes.push_back(view(reader)); break;
      case delimited(7): function.body.nodes.push_back(read_node(reader.get_message(), 0)); break;
      case delimited(9): read_opset(reader.get_message(), function.opsets); break;
      case delimited(10): function.domain = read_domain(reader); break;
      case delimited(11):
        function.defaults.push_back(read_attribute(reader.get_message(), 0));
        break;
      case delimited(13): function.overload = view(reader); break;
      default: reader.skip();
    }
  }
  return function;
}

/// Reads a field of the model that says nothing about what it computes.
void read_remark(Reader& reader, ModelMessage& model) {
  switch (reader.tag_and_type()) {
    case delimited(2): model.properties["producer_name"] = view(reader); break;
    case delimited(4): model.properties["domain"] = view(reader); break;
    case varint(5): model.properties["version"] = std::to_string(reader.get_int64()); break;
    case delimited(6): model.properties["description"] = view(reader); break;
    case delimited(14): {
      const auto [key, value] = read_pair(view(reader));
      model.metadata[std::string(key)] = value;
      break;
    }
    default: reader.skip();
  }
}
// clang-format on

/// Only the outermost fields can tell a file that is cut off from one that is damaged.
void require_whole(std::span<const std::byte> bytes) {
  try {
    for (Reader reader = reader_of(bytes); reader.next();) reader.skip();
  } catch (const protozero::end_of_buffer_exception&) {
    fail("the ONNX file is cut off after {} bytes", bytes.size());
  }
}

}  // namespace

bool starts_as_model(std::span<const std::byte> bytes) {
  constexpr std::array other_fields{delimited(2),  delimited(3),  delimited(4), varint(5),
                                    delimited(6),  delimited(7),  delimited(8), delimited(14),
                                    delimited(20), delimited(25), delimited(26)};
  bool versioned = false;
  try {
    for (Reader reader = reader_of(bytes); reader.next();) {
      if (reader.tag_and_type() == varint(1)) {
        const int64_t version = reader.get_int64();
        if (version < 1 || version > 127) return false;
        versioned = true;
        continue;
      }
      if (std::ranges::count(other_fields, reader.tag_and_type()) == 0) return false;
      if (versioned) return true;
      reader.skip();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    return versioned;
  } catch (const protozero::exception&) {
    return false;
  }
  return versioned;
}

ModelMessage read_model(std::span<const std::byte> bytes) {
  return checked_read([&] {
    require_whole(bytes);
    ModelMessage model;
    int graphs = 0;
    for (Reader reader = reader_of(bytes); reader.next();) {
      if (reader.tag_and_type() == delimited(7)) {
        require(++graphs == 1, "the ONNX file is damaged: it has a second main graph");
        model.graph = read_graph(reader.get_message(), 0);
      } else if (reader.tag_and_type() == delimited(8)) {
        read_opset(reader.get_message(), model.opsets);
      } else if (reader.tag_and_type() == delimited(25)) {
        model.functions.push_back(read_function(reader.get_message()));
      } else {
        read_remark(reader, model);
      }
    }
    model.properties["graph_name"] = model.graph.name;
    model.properties["graph_description"] = model.graph.description;
    std::erase_if(model.properties, [](const auto& pair) { return pair.second.empty(); });
    require(graphs == 1, "the ONNX file has no graph, and may be cut off");
    require(!model.opsets.empty(), "the ONNX file names no opset, and may be cut off");
    return model;
  });
}

}  // namespace fuselet::onnx
