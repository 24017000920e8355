// The parts of ONNX's protobuf messages that inference needs. All views point into the file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/sizes.h"

namespace fuselet::onnx {

using Names = std::vector<std::string_view>;

struct GraphMessage;

/// The values are those of `AttributeProto.AttributeType`.
enum class AttributeType : uint8_t {
  other = 0,
  real = 1,
  integer = 2,
  string = 3,
  tensor = 4,
  graph = 5,
  reals = 6,
  integers = 7,
  strings = 8,
};

/// A tensor that is still encoded, for `read_tensor` to decode.
struct TensorMessage {
  /// A `TensorProto`, or a `SparseTensorProto`.
  std::string_view bytes{};
  bool sparse = false;
};

struct AttributeMessage {
  std::string_view name{};
  /// In a function's body: the attribute of the call that gives the value.
  std::string_view reference{};
  AttributeType type = AttributeType::other;
  double real = 0;
  int64_t integer = 0;
  std::string_view string{};
  TensorMessage tensor{};
  std::shared_ptr<GraphMessage> graph{};
  std::vector<double> reals{};
  Ints integers{};
  Names strings{};
  /// For an attribute that is a type: what that is if not a dense tensor, such as "sequence".
  std::string_view container{};
  /// Its size in the file.
  size_t bytes = 0;

  /// ONNX lets tools leave notes on any node, under names that start with two underscores.
  [[nodiscard]] bool is_annotation() const { return name.starts_with("__"); }
};

struct NodeMessage {
  std::string_view name{};
  /// Empty for the standard operators.
  std::string_view domain{};
  std::string_view op_type{};
  /// Tells apart a model's functions of one name.
  std::string_view overload{};
  /// An empty name is one that is left out.
  Names inputs{};
  Names outputs{};
  std::vector<AttributeMessage> attributes{};
};

struct ValueMessage {
  std::string_view name{};
  /// What it is if not a dense tensor, such as "sequence".
  std::string_view container{};
  /// A `TensorProto.DataType`, or 0 if the file gives none.
  int64_t element_type = 0;
  /// With -1 for each open extent.
  std::optional<Shape> shape{};
  /// The name that the file gives each axis.
  Names axis_names{};
  /// What its elements stand for, such as "IMAGE".
  std::string_view denotation{};
};

struct GraphMessage {
  std::vector<NodeMessage> nodes{};
  std::vector<TensorMessage> initializers{};
  std::vector<ValueMessage> inputs{};
  std::vector<ValueMessage> outputs{};
  std::string_view name{};
  std::string_view description{};
};

/// The version of each imported domain. That of the standard operators has an empty name.
using Opsets = std::map<std::string_view, int64_t>;

/// An operator that the model defines itself.
struct FunctionMessage {
  std::string_view domain{};
  std::string_view name{};
  std::string_view overload{};
  Opsets opsets{};
  /// The names of its attributes that have no default.
  Names attributes{};
  std::vector<AttributeMessage> defaults{};
  GraphMessage body{};
  /// Its size in the file.
  size_t bytes = 0;
};

struct ModelMessage {
  Opsets opsets{};
  GraphMessage graph{};
  std::vector<FunctionMessage> functions{};
  /// As in `ModelInfo`.
  std::map<std::string, std::string> properties{};
  std::map<std::string, std::string> metadata{};
};

/// Whether the first fields are those of a model, with its IR version among them.
bool starts_as_model(std::span<const std::byte> bytes);

/// Throws `Error` if the file is cut off or damaged. Reads no weights.
ModelMessage read_model(std::span<const std::byte> bytes);

}  // namespace fuselet::onnx
