// A graph of operators in which every rank is known, and every extent is fixed or an expression.
// Adding a node validates it, and folds it if its inputs are constant.
#pragma once

#include <array>
#include <deque>
#include <list>
#include <memory_resource>

#include "graph/extent_list.h"
#include "graph/operator.h"

namespace fuselet {

/// The labels of the file's nodes that something came from. The module owns them.
using Origin = std::pmr::vector<const std::string*>;

/// Appends what `origin` lacks of `more`, and drops the earliest of a very long one.
void extend(Origin& origin, const Origin& more);

struct Node {
  Operator op;
  Values inputs{};
  Values outputs{};
  Origin origin{};
  /// The position in a finished graph.
  size_t index = 0;
};

class Graph {
 public:
  /// `family` has the symbols, if any extent is open.
  explicit Graph(std::shared_ptr<ShapeFamily> family = {}) : family_(std::move(family)) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Value add_input(ValueType type);
  Value add_constant(ValueType type, ConstantPtr bytes);
  Values add(Operator op, Values inputs);

  /// A constant from `double` or `int64_t` elements, converted to `dtype`.
  Value constant(DataType dtype, Shape shape, const std::vector<double>& elements);
  Value constant(DataType dtype, Shape shape, const Ints& elements);
  Value scalar(DataType dtype, double element) { return constant(dtype, {}, std::vector{element}); }
  /// An `ExtentList`, or a constant if all elements are fixed. `dtype` must hold them exactly.
  Value extents(DataType dtype, Shape shape, Extents elements);

  /// To be called before a loop adds `nodes` for each of `times`. Throws once all such loops
  /// together are past `max_nodes`.
  void count_unrolled(int64_t times, int64_t nodes);

  /// Sets the outputs, removes the nodes that they do not need, and links values to their users.
  void finish(Values outputs);

  [[nodiscard]] const Values& inputs() const { return inputs_; }
  [[nodiscard]] const Values& outputs() const { return outputs_; }
  /// Each comes after the nodes that it reads.
  [[nodiscard]] const std::pmr::list<Node>& nodes() const { return nodes_; }
  [[nodiscard]] size_t value_count() const { return values_.size(); }
  [[nodiscard]] const std::shared_ptr<ShapeFamily>& family() const { return family_; }
  [[nodiscard]] bool has_symbols() const { return family_ && family_->symbol_count() > 0; }
  /// Names the node that is to blame for the symbols that are pinned from now on.
  void blame(const Origin& labels) const {
    if (family_) family_->current_node = labels.empty() ? nullptr : labels.back();
  }

  /// Given to each node that is added.
  Origin origin;
  /// For the random draws that are added without a seed of their own.
  std::optional<uint64_t> seed;

 private:
  Value add_value(ValueType type);
  /// Shape arithmetic on `ExtentList`s, whose result is one too.
  Value fold_extents(const Operator& op, const Values& inputs, const Types& types);

  std::shared_ptr<ShapeFamily> family_;
  /// Keeps the nodes, their lists and the values in their order. Scattered over the heap, a long
  /// graph is slow to walk and to free.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<ValueType> types_{&memory_};
  /// By a digest of the shape. Values share equal types, which spares each a shape on the heap.
  std::array<const ValueType*, 64> recent_types_{};
  std::pmr::deque<ValueInfo> values_{&memory_};
  std::pmr::list<Node> nodes_{&memory_};
  Values inputs_;
  Values outputs_;
  int64_t unrolled_ = 0;
};

using GraphPtr = std::unique_ptr<Graph>;

/// Adds a node with one output to the graph of its first input.
Value emit(Operator op, Values inputs);

/// The attributes of the node that made `value`, if that is an `Op`.
template <class Op>
const Op* made_by(Value value) {
  return value && value.producer() != nullptr ? value.producer()->op.as<Op>() : nullptr;
}

}  // namespace fuselet
