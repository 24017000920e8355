// A view of one of the host's subgraphs.
#pragma once

#include <fuselet/fuselet.h>

#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "import/tflite/schema_generated.h"
#include "litert/host.h"

namespace fuselet::plugin::litert {

namespace schema = tflite::schema;

using Indices = std::vector<int>;

/// A list as the host takes it.
using OwnedInts = std::unique_ptr<Ints, decltype(&std::free)>;
OwnedInts make_ints(const Indices& values);

/// Throws `Error` unless the host did what it was asked for.
void check(Status status, const char* request);

/// A node's operands and parameters. They stay valid when the host moves its nodes.
struct Operator {
  Node node;
  schema::Builtin code;
  const char* custom_name;
};

/// `node` is one of the execution plan.
Operator operator_at(Context& context, int node);
/// "name (OPERATOR)".
std::string label_of(const Context& context, const Operator& op);

/// Nothing for a type that is newer than this plug-in.
std::optional<schema::ElementType> element_type(const Tensor& tensor);
Shape shape_of(const Tensor& tensor);
inline bool is_constant(const Tensor& tensor) { return tensor.allocation == Allocation::read_only; }

}  // namespace fuselet::plugin::litert
