// A handle to one tensor of a graph.
#pragma once

#include <memory_resource>
#include <span>

#include "graph/constant.h"
#include "graph/tensor_type.h"

namespace fuselet {

class Graph;
struct Node;

struct ValueInfo {
  Graph* graph = nullptr;
  size_t index = 0;
  /// The graph owns it, and other values may share it.
  const ValueType* type = nullptr;
  Extent size{};
  ConstantPtr constant{};
  const Node* producer = nullptr;
  std::string name{};
  // Set by Graph::finish.
  std::span<const Node*> users{};
  bool is_output = false;
};

class Value {
 public:
  /// An operand that is left out.
  Value() = default;
  explicit Value(ValueInfo* info) : info_(info) {}

  explicit operator bool() const { return info_ != nullptr; }
  bool operator==(const Value&) const = default;

  [[nodiscard]] const ValueType& type() const { return *info().type; }
  [[nodiscard]] DataType dtype() const { return type().dtype; }
  [[nodiscard]] const Extents& shape() const { return type().shape; }
  [[nodiscard]] int rank() const { return type().rank(); }
  [[nodiscard]] Extent size() const { return info().size; }

  /// `axis` counted from the front. A negative one counts from the end. Throws if there is none.
  [[nodiscard]] int axis(int64_t axis) const;
  [[nodiscard]] Extent extent(int64_t which) const { return shape()[axis(which)]; }

  /// Null unless the elements are known.
  [[nodiscard]] const ConstantPtr& constant() const { return info().constant; }

  /// The elements, converted. Where they are not known yet, these throw `NeedsValue`, and the
  /// runtime calls the importer's rule again once they are. Those of an `ExtentList` are pinned.
  [[nodiscard]] Ints ints() const;
  [[nodiscard]] std::vector<double> reals() const;
  /// The value of a tensor that must have exactly one element.
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double real() const;
  /// As `ints` and `integer`, but elements that differ between runs stay open.
  [[nodiscard]] Extents elements() const;
  [[nodiscard]] Extent element() const;

  [[nodiscard]] Graph& graph() const { return *info().graph; }
  /// Below the graph's `value_count()`.
  [[nodiscard]] size_t index() const { return info().index; }
  /// Null for inputs and constants.
  [[nodiscard]] const Node* producer() const { return info().producer; }

  /// In a finished graph: the nodes that read the value, each once, in order.
  [[nodiscard]] std::span<const Node* const> users() const { return info().users; }
  [[nodiscard]] bool is_output() const { return info().is_output; }
  /// The one node that reads the value, if it is no output either.
  [[nodiscard]] const Node* sole_user() const {
    return users().size() == 1 && !is_output() ? users()[0] : nullptr;
  }

  [[nodiscard]] const std::string& name() const { return info().name; }
  void set_name(const std::string& name) const { info().name = name; }

 private:
  friend class Graph;
  [[nodiscard]] ValueInfo& info() const {
    require(info_ != nullptr, "a required input is missing");
    return *info_;
  }

  ValueInfo* info_ = nullptr;
};

using Values = std::pmr::vector<Value>;

/// Says that lowering cannot go on before the elements of `value` are known. Not an error.
struct NeedsValue {
  Value value;
};

/// For messages: `"relu_2" float32[1, 56, 56, 24]`.
std::string to_text(const Value& value);

}  // namespace fuselet
