// ONNX Runtime's table of C functions, with its statuses turned into exceptions and back.
#pragma once

#include <fuselet/fuselet.h>
#include <onnxruntime_c_api.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace fuselet::plugin::ort {

/// That of ONNX Runtime 1.23, the first to load providers as plug-ins. Use nothing newer.
inline constexpr std::uint32_t api_version = 23;

using Values = std::vector<const OrtValueInfo*>;
using Nodes = std::vector<const OrtNode*>;

/// An object that the caller must give back to the host.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// What the host knows of a tensor before a run.
struct Declared {
  ONNXTensorElementDataType element_type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  /// With -1 for an open extent. Empty for a scalar, and also if the rank is not known.
  Shape shape{};
};

/// Nothing for a type that Fuselet's tensors cannot have.
std::optional<DataType> data_type(ONNXTensorElementDataType type);

class Host {
 public:
  explicit Host(const OrtApi& functions) : api(functions) {}

  /// Throws `Error` with the status's message, unless it is null.
  void check(OrtStatus* status) const;

  /// Calls a function that gives its result through its last parameter.
  template <class Result, class Function, class... Arguments>
  Result get(Function function, Arguments... arguments) const {
    Result result{};
    check(function(arguments..., &result));
    return result;
  }

  /// Calls a pair of functions, which count the items of a list and copy them.
  template <class Item, class Count, class Copy, class Owner>
  std::vector<const Item*> list(Count count, Copy copy, const Owner* owner) const {
    std::vector<const Item*> items(get<std::size_t>(count, owner));
    if (!items.empty()) check(copy(owner, items.data(), items.size()));
    return items;
  }

  /// Runs one of the plug-in's entry points, so that no exception reaches the host.
  template <class Body>
  OrtStatus* guard(const Body& body) const noexcept try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  }

  [[nodiscard]] Nodes nodes(const OrtGraph* graph) const;
  /// An operand that is left out is null.
  [[nodiscard]] Values inputs(const OrtNode* node) const;
  [[nodiscard]] Values outputs(const OrtNode* node) const;
  [[nodiscard]] Values outputs(const OrtGraph* graph) const;
  /// The node's inputs that are there, and what its subgraphs read from outside.
  [[nodiscard]] Values reads(const OrtNode* node) const;
  /// "name (Operator)".
  [[nodiscard]] std::string label(const OrtNode* node) const;

  /// Empty for null.
  [[nodiscard]] const char* name(const OrtValueInfo* value) const;
  [[nodiscard]] bool is_constant(const OrtValueInfo* value) const;
  /// The initializer of an input that a run may leave out, or else null.
  [[nodiscard]] const OrtValue* default_of(const OrtValueInfo* value) const;
  /// The element type is undefined for anything but a dense tensor.
  [[nodiscard]] Declared declared(const OrtValueInfo* value) const;

  /// Fills in `shape`, whose memory it reuses, and returns the element type.
  ONNXTensorElementDataType describe(const OrtValue* tensor, Shape& shape) const;
  [[nodiscard]] std::span<const std::byte> bytes(const OrtValue* tensor) const;

  const OrtApi& api;

 private:
  ONNXTensorElementDataType read(const OrtTensorTypeAndShapeInfo* info, Shape& shape) const;
};

}  // namespace fuselet::plugin::ort
