// The numbers here are the fields of the messages in ONNX's `onnx.proto`.
#include "onnxruntime/writer.h"

#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <set>

namespace fuselet::plugin::ort {
namespace {

using Message = protozero::pbf_writer;

/// Adds a message even if it stays empty, which protozero's nested writers would not.
template <class Fill>
void add_message(Message& parent, protozero::pbf_tag_type field, const Fill& fill) {
  std::string bytes;
  Message message(bytes);
  fill(message);
  parent.add_message(field, bytes);
}

/// The host numbers its types as ONNX does up to 23, and then has uint2 and int2 one place earlier.
/// Any later type becomes "undefined", which the importer refuses.
std::int64_t onnx_number(ONNXTensorElementDataType type) {
  const auto number = static_cast<std::int64_t>(type);
  if (number <= 23) return number;
  return number <= 25 ? number + 1 : 0;
}

class Writer {
 public:
  explicit Writer(const Host& host) : host_(host), api_(host.api) {}

  WrittenModel write(const OrtGraph* graph, const Subgraph& part) && {
    std::string bytes;
    Message model(bytes);
    model.add_int64(1, host_.get<std::int64_t>(api_.Graph_GetOnnxIRVersion, graph));
    const auto count = host_.get<std::size_t>(api_.Graph_GetNumOperatorSets, graph);
    std::vector<const char*> domains(count);
    std::vector<std::int64_t> versions(count);
    host_.check(api_.Graph_GetOperatorSets(graph, domains.data(), versions.data(), count));
    for (std::size_t i = 0; i < count; ++i) {
      Message opset(model, 8);
      opset.add_string(1, domains[i]);
      opset.add_int64(2, versions[i]);
    }
    add_message(model, 7, [&](Message& main) { write_graph(main, part); });
    const std::span written = std::as_bytes(std::span(bytes));
    model_.bytes.assign(written.begin(), written.end());
    return std::move(model_);
  }

 private:
  /// Each graph lists the constants that it reads, even those of an enclosing graph.
  void write_graph(Message& graph, const Subgraph& part) {
    std::set<std::string_view> listed;
    const auto add_if_constant = [&](const OrtValueInfo* value) {
      if (value == nullptr || !host_.is_constant(value) || !listed.insert(host_.name(value)).second)
        return;
      add_initializer(graph, value,
                      host_.get<const OrtValue*>(api_.ValueInfo_GetInitializerValue, value));
    };
    for (const OrtNode* node : part.nodes) {
      for (const OrtValueInfo* input : host_.inputs(node)) add_if_constant(input);
      add_message(graph, 1, [&](Message& message) { write_node(message, node); });
    }
    for (const OrtValueInfo* input : part.inputs) {
      if (const OrtValue* initial = host_.default_of(input)) add_initializer(graph, input, initial);
      add_message(graph, 11, [&](Message& message) { write_value(message, input); });
    }
    for (const OrtValueInfo* output : part.outputs) {
      add_if_constant(output);
      add_message(graph, 12, [&](Message& message) { write_value(message, output); });
    }
  }

  void write_value(Message& message, const OrtValueInfo* value) const {
    message.add_string(1, host_.name(value));
    const Declared declared = host_.declared(value);
    if (declared.element_type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED)
      return write_container(message, value);
    Message type(message, 2);
    Message tensor(type, 1);
    tensor.add_int64(1, onnx_number(declared.element_type));
    if (declared.shape.empty()) return;
    Message shape(tensor, 2);
    for (const std::int64_t extent : declared.shape) Message(shape, 1).add_int64(1, extent);
  }

  /// Sequences and optional values may enter and leave a loop's body.
  void write_container(Message& message, const OrtValueInfo* value) const {
    const OrtTypeInfo* info = nullptr;
    const Owned<OrtStatus> failure(api_.GetValueInfoTypeInfo(value, &info), api_.ReleaseStatus);
    if (failure || info == nullptr) return;
    const auto kind = host_.get<ONNXType>(api_.GetOnnxTypeFromTypeInfo, info);
    if (kind == ONNX_TYPE_SEQUENCE || kind == ONNX_TYPE_OPTIONAL)
      Message(message, 2).add_message(kind == ONNX_TYPE_SEQUENCE ? 4 : 9, std::string());
  }

  /// Writes all of a tensor but its elements, and returns those.
  std::span<const std::byte> write_header(Message& message, const OrtValue* tensor) const {
    Shape shape;
    const ONNXTensorElementDataType type = host_.describe(tensor, shape);
    message.add_packed_int64(1, shape.begin(), shape.end());
    message.add_int64(2, onnx_number(type));
    if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) return {};
    return host_.bytes(tensor);
  }

  void add_initializer(Message& graph, const OrtValueInfo* value, const OrtValue* tensor) {
    Message message(graph, 5);
    message.add_string(8, host_.name(value));
    const std::span bytes = write_header(message, tensor);
    message.add_int64(14, 1);
    const auto add_pair = [&](const char* key, const std::string& text) {
      Message pair(message, 13);
      pair.add_string(1, key);
      pair.add_string(2, text);
    };
    add_pair("location", model_.add_weights(bytes));
    add_pair("length", std::to_string(bytes.size()));
  }

  void write_node(Message& message, const OrtNode* node) {
    for (const OrtValueInfo* input : host_.inputs(node)) message.add_string(1, host_.name(input));
    for (const OrtValueInfo* output : host_.outputs(node))
      message.add_string(2, host_.name(output));
    message.add_string(3, host_.get<const char*>(api_.Node_GetName, node));
    message.add_string(4, host_.get<const char*>(api_.Node_GetOperatorType, node));
    message.add_string(7, host_.get<const char*>(api_.Node_GetDomain, node));
    for (const OrtOpAttr* attribute :
         host_.list<OrtOpAttr>(api_.Node_GetNumAttributes, api_.Node_GetAttributes, node)) {
      write_attribute(message, attribute);
    }
    const auto count = host_.get<std::size_t>(api_.Node_GetNumSubgraphs, node);
    std::vector<const OrtGraph*> graphs(count);
    std::vector<const char*> names(count);
    if (count > 0) host_.check(api_.Node_GetSubgraphs(node, graphs.data(), count, names.data()));
    for (std::size_t i = 0; i < count; ++i) {
      Message attribute(message, 5);
      attribute.add_string(1, names[i]);
      attribute.add_int64(20, 5);
      const Subgraph whole{
          host_.nodes(graphs[i]),
          host_.list<OrtValueInfo>(api_.Graph_GetNumInputs, api_.Graph_GetInputs, graphs[i]),
          host_.outputs(graphs[i])};
      add_message(attribute, 6, [&](Message& graph) { write_graph(graph, whole); });
    }
  }

  template <class Element>
  std::vector<Element> elements(const OrtOpAttr* attribute, OrtOpAttrType type) const {
    std::size_t size = 0;
    // The host fails a call that has too little room, and says how much it needs.
    api_.ReleaseStatus(api_.ReadOpAttr(attribute, type, nullptr, 0, &size));
    std::vector<Element> all(size / sizeof(Element));
    if (size > 0) host_.check(api_.ReadOpAttr(attribute, type, all.data(), size, &size));
    return all;
  }

  /// An attribute of a kind that the host cannot give is written with its name alone. The importer
  /// then refuses its node.
  void write_attribute(Message& node, const OrtOpAttr* attribute) const {
    OrtOpAttrType type = ORT_OP_ATTR_UNDEFINED;
    api_.ReleaseStatus(api_.OpAttr_GetType(attribute, &type));
    if (type == ORT_OP_ATTR_GRAPH) return;
    Message message(node, 5);
    message.add_string(1, host_.get<const char*>(api_.OpAttr_GetName, attribute));
    if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) {
      message.add_int64(20, type == ORT_OP_ATTR_INT ? 2 : 7);
      for (const std::int64_t each : elements<std::int64_t>(attribute, type))
        message.add_int64(type == ORT_OP_ATTR_INT ? 3 : 8, each);
    } else if (type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS) {
      message.add_int64(20, type == ORT_OP_ATTR_FLOAT ? 1 : 6);
      for (const float each : elements<float>(attribute, type))
        message.add_float(type == ORT_OP_ATTR_FLOAT ? 2 : 7, each);
    } else if (type == ORT_OP_ATTR_STRING) {
      message.add_int64(20, 3);
      const std::vector<char> text = elements<char>(attribute, type);
      message.add_string(4, std::string(text.begin(), text.end()));
    } else if (type == ORT_OP_ATTR_STRINGS) {
      message.add_int64(20, 8);
      const std::vector<char> texts = elements<char>(attribute, type);
      for (std::size_t at = 0; at < texts.size(); at += std::strlen(&texts[at]) + 1)
        message.add_string(9, &texts[at]);
    } else if (type == ORT_OP_ATTR_TENSOR) {
      message.add_int64(20, 4);
      const Owned<OrtValue> value(
          host_.get<OrtValue*>(api_.OpAttr_GetTensorAttributeAsOrtValue, attribute),
          api_.ReleaseValue);
      Message tensor(message, 5);
      const std::span bytes = write_header(tensor, value.get());
      if (!bytes.empty())
        tensor.add_bytes(9, reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
  }

  const Host& host_;
  const OrtApi& api_;
  WrittenModel model_;
};

}  // namespace

WrittenModel write_model(const Host& host, const OrtGraph* graph, const Subgraph& part) {
  return Writer(host).write(graph, part);
}

}  // namespace fuselet::plugin::ort
