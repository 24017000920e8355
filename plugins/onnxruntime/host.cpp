#include "onnxruntime/host.h"

#include <array>

namespace fuselet::plugin::ort {

std::optional<DataType> data_type(ONNXTensorElementDataType type) {
  using enum DataType;
  // By ONNX's numbers, of which 0 is undefined and 8 is the string.
  constexpr auto types = std::to_array<std::optional<DataType>>(
      {std::nullopt, float32, uint8, int8, uint16, int16, int32, int64, std::nullopt, boolean,
       float16, float64, uint32, uint64, complex64, complex128, bfloat16});
  const auto number = static_cast<std::size_t>(type);
  return number < types.size() ? types[number] : std::nullopt;
}

void Host::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api.ReleaseStatus);
  throw Error(api.GetErrorMessage(status));
}

Nodes Host::nodes(const OrtGraph* graph) const {
  return list<OrtNode>(api.Graph_GetNumNodes, api.Graph_GetNodes, graph);
}

Values Host::inputs(const OrtNode* node) const {
  return list<OrtValueInfo>(api.Node_GetNumInputs, api.Node_GetInputs, node);
}

Values Host::outputs(const OrtNode* node) const {
  return list<OrtValueInfo>(api.Node_GetNumOutputs, api.Node_GetOutputs, node);
}

Values Host::outputs(const OrtGraph* graph) const {
  return list<OrtValueInfo>(api.Graph_GetNumOutputs, api.Graph_GetOutputs, graph);
}

Values Host::reads(const OrtNode* node) const {
  Values all = list<OrtValueInfo>(api.Node_GetNumImplicitInputs, api.Node_GetImplicitInputs, node);
  for (const OrtValueInfo* input : inputs(node)) {
    if (input != nullptr) all.push_back(input);
  }
  return all;
}

std::string Host::label(const OrtNode* node) const {
  std::string own = get<const char*>(api.Node_GetName, node);
  if (const Values results = outputs(node); own.empty() && !results.empty()) own = name(results[0]);
  return own + " (" + get<const char*>(api.Node_GetOperatorType, node) + ")";
}

const char* Host::name(const OrtValueInfo* value) const {
  return value != nullptr ? get<const char*>(api.GetValueInfoName, value) : "";
}

bool Host::is_constant(const OrtValueInfo* value) const {
  return get<bool>(api.ValueInfo_IsConstantInitializer, value);
}

const OrtValue* Host::default_of(const OrtValueInfo* value) const {
  if (!get<bool>(api.ValueInfo_IsOptionalGraphInput, value)) return nullptr;
  return get<const OrtValue*>(api.ValueInfo_GetInitializerValue, value);
}

Declared Host::declared(const OrtValueInfo* value) const {
  const OrtTypeInfo* type = nullptr;
  // The host has no type for the results of an operator whose definition it lacks.
  const Owned<OrtStatus> failure(api.GetValueInfoTypeInfo(value, &type), api.ReleaseStatus);
  if (failure || type == nullptr ||
      get<ONNXType>(api.GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR)
    return {};
  Declared result;
  result.element_type =
      read(get<const OrtTensorTypeAndShapeInfo*>(api.CastTypeInfoToTensorInfo, type), result.shape);
  return result;
}

ONNXTensorElementDataType Host::describe(const OrtValue* tensor, Shape& shape) const {
  const Owned<OrtTensorTypeAndShapeInfo> info(
      get<OrtTensorTypeAndShapeInfo*>(api.GetTensorTypeAndShape, tensor),
      api.ReleaseTensorTypeAndShapeInfo);
  return read(info.get(), shape);
}

std::span<const std::byte> Host::bytes(const OrtValue* tensor) const {
  return {static_cast<const std::byte*>(get<const void*>(api.GetTensorData, tensor)),
          get<std::size_t>(api.GetTensorSizeInBytes, tensor)};
}

ONNXTensorElementDataType Host::read(const OrtTensorTypeAndShapeInfo* info, Shape& shape) const {
  shape.resize(get<std::size_t>(api.GetDimensionsCount, info));
  if (!shape.empty()) check(api.GetDimensions(info, shape.data(), shape.size()));
  return get<ONNXTensorElementDataType>(api.GetTensorElementType, info);
}

}  // namespace fuselet::plugin::ort
