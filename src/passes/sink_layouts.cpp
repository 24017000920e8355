#include <algorithm>

#include "graph/rewriter.h"
#include "ops/layers/normalization.h"
#include "ops/layers/resize.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "passes/lazy_view.h"
#include "passes/passes.h"

namespace fuselet {
namespace {

/// The operator for inputs whose axes come in `order`, if it has such a form. It may change
/// `order`.
std::optional<Operator> reordered(const Node& node, Ints& order) {
  const Ints moved = inverse(order);
  const auto new_axis = [&](int64_t axis) { return static_cast<int>(moved[axis]); };
  if (node.op.as<Elementwise>() != nullptr) return node.op;
  if (const auto* op = node.op.as<Concat>()) return Concat{new_axis(op->axis)};
  if (const auto* op = node.op.as<Pad>()) {
    return Pad{permuted(op->before, order), permuted(op->after, order)};
  }
  if (const auto* op = node.op.as<Gather>(); op != nullptr && node.inputs[1].rank() == 1) {
    return Gather{new_axis(op->axis), op->negative};
  }
  if (const auto* op = node.op.as<Reduce>()) {
    Reduce turned{op->kind, permuted(moved, op->axes)};
    std::ranges::sort(turned.axes);
    return turned;
  }
  if (const auto* op = node.op.as<FindExtreme>())
    return FindExtreme{op->kind, new_axis(op->axis), op->last_of_equals};
  if (const auto* op = node.op.as<Accumulate>())
    return Accumulate{new_axis(op->axis), op->exclusive, op->backward, op->multiplies};
  if (const auto* op = node.op.as<Resize>()) {
    Resize turned = *op;
    for (AxisTaps& along : turned.axes) along.axis = new_axis(along.axis);
    std::ranges::sort(turned.axes, {}, &AxisTaps::axis);
    return turned;
  }
  if (node.op.as<Softmax>() != nullptr || node.op.as<QuantizedSoftmax>() != nullptr ||
      node.op.as<Standardize>() != nullptr || node.op.as<RmsNormalize>() != nullptr) {
    std::rotate(order.begin() + moved.back(), order.begin() + moved.back() + 1, order.end());
    return node.op;
  }
  return {};
}

class LayoutSinker {
 public:
  explicit LayoutSinker(const Graph& old) : now_(old), entries_(old.value_count()) {
    now_.for_each_node([&](const Node& node) {
      if (node.inputs.empty() || (!compose(node) && !hoist(node) && !reorder(node))) copy(node);
      // Freed while they are in the cache, their bytes serve the next nodes.
      for (const Value input : node.inputs) {
        if (input && !input.is_output() && input.users().back() == &node)
          entries_[input.index()] = {};
      }
      return Values(node.outputs.size());
    });
    for (const Value output : old.outputs()) now_.replace(output, dense(output));
  }

  GraphPtr finish() { return now_.finish(); }

 private:
  struct Entry {
    LazyView view;
    /// The orders in which the view has been made dense already.
    std::vector<std::pair<Ints, Value>> copies;
  };

  const LazyView& view_of(Value old) {
    LazyView& view = entries_[old.index()].view;
    if (!view.base()) view = LazyView(now_(old));
    return view;
  }

  LazyView reshaped(Value old, const Extents& shape) {
    std::optional<LazyView> view = view_of(old).reshaped(shape);
    if (!view) view = LazyView(dense(old)).reshaped(shape);
    // Algebra cannot follow every division of an open extent.
    return view ? *view : LazyView(reshape(dense(old), shape));
  }

  /// With leading axes of extent 1 added.
  LazyView view_of(Value old, size_t rank) {
    if (old.shape().size() == rank) return view_of(old);
    Extents shape = old.shape();
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return reshaped(old, shape);
  }

  Value dense(Value old, const Ints& order) {
    auto& copies = entries_[old.index()].copies;
    const auto found = std::ranges::find(copies, order, &std::pair<Ints, Value>::first);
    if (found != copies.end()) return found->second;
    return copies.emplace_back(order, view_of(old, order.size()).transposed(order).materialize())
        .second;
  }

  Value dense(Value old) {
    const bool plain = !old || old.producer() == nullptr;
    return plain ? now_(old) : dense(old, all_axes(old.rank()));
  }

  /// Takes a node that only rearranges its input into that input's view.
  bool compose(const Node& node) {
    const Value x = node.inputs[0];
    const Value y = node.outputs[0];
    std::optional<LazyView> view;
    if (const auto* transposition = node.op.as<Transpose>()) {
      view = view_of(x).transposed(transposition->order);
    } else if (const auto* part = node.op.as<Slice>()) {
      view = view_of(x).sliced(*part);
      if (!view) {
        const Ints order = view_of(x).order();
        view = LazyView(dense(x, order)).transposed(inverse(order)).sliced(*part);
      }
    } else if (node.op.as<Reshape>() != nullptr && x.dtype() == y.dtype()) {
      view = reshaped(x, y.shape());
    } else {
      return false;
    }
    extend(view->origin, node.origin);
    entries_[y.index()].view = std::move(*view);
    return true;
  }

  /// Applies a function of one tensor before that tensor's rearrangement, next to its producer.
  bool hoist(const Node& node) {
    const Value y = node.outputs[0];
    const Value x = leader(node);
    const auto fits = [&](Value input) { return input == x || input.size() == 1; };
    if (node.op.as<Elementwise>() == nullptr || !std::ranges::all_of(node.inputs, fits) ||
        !view_of(x).is_rearrangement()) {
      return false;
    }
    Values inputs;
    for (const Value input : node.inputs) {
      inputs.push_back(input == x ? view_of(x).base() : reshape(dense(input), {}));
    }
    entries_[y.index()].view = view_of(x, y.rank()).over(named(emit(node.op, inputs), y));
    return true;
  }

  /// Runs a node in the order in which its largest input already lies.
  bool reorder(const Node& node) {
    const Value y = node.outputs[0];
    const bool broadcasts = node.op.as<Elementwise>() != nullptr;
    const bool all_turn = broadcasts || node.op.as<Concat>() != nullptr;
    const Value lead = all_turn ? leader(node) : node.inputs[0];
    const auto is_empty = [](Value input) { return input && input.size() == 0; };
    if (lead.rank() > y.rank() || std::ranges::any_of(node.inputs, is_empty)) return false;
    Ints order = broadcasts && !same(lead.size(), y.size()) ? all_axes(y.rank())
                                                            : view_of(lead, y.rank()).order();
    const std::optional<Operator> op = reordered(node, order);
    if (!op) return false;
    Values inputs;
    for (const Value input : node.inputs) {
      inputs.push_back(all_turn || inputs.empty() ? dense(input, order) : dense(input));
    }
    entries_[y.index()].view = LazyView(named(emit(*op, inputs), y)).transposed(inverse(order));
    return true;
  }

  void copy(const Node& node) {
    Values inputs;
    for (const Value input : node.inputs) inputs.push_back(dense(input));
    const Values outputs = now_.graph().add(node.op, std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) now_.replace(node.outputs[i], outputs[i]);
  }

  /// The input whose order is dearest to change.
  static Value leader(const Node& node) {
    return std::ranges::max(node.inputs, {}, [](Value input) {
      return input ? std::tuple(!input.constant(), input.size().typical(),
                                input.producer() != nullptr)
                   : std::tuple(false, int64_t{0}, false);
    });
  }

  static Value named(Value value, Value old) {
    value.set_name(old.name());
    return value;
  }

  Rewriter now_;
  std::vector<Entry> entries_;
};

}  // namespace

GraphPtr sink_layouts(GraphPtr graph) { return LayoutSinker(*graph).finish(); }

}  // namespace fuselet
