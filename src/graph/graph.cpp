#include "graph/graph.h"

#include <algorithm>

#include "base/budget.h"
#include "base/digest.h"
#include "base/watchdog.h"
#include "graph/folding.h"

namespace fuselet {
namespace {

/// Each link of a chain that folds into one node has a copy, which would take quadratic memory.
constexpr size_t longest_origin = 256;

template <class Wide>
Value make_constant(Graph& graph, TensorType type, const std::vector<Wide>& elements) {
  type.validate();
  require(type.size() == std::ssize(elements), "{} elements do not fill the shape {}",
          elements.size(), type.shape);
  Buffer bytes(type.bytes());
  MutableArray{&type, bytes.data()}.write(elements);
  return graph.add_constant(std::move(type), Constant::owning(std::move(bytes)));
}

}  // namespace

void extend(Origin& origin, const Origin& more) {
  for (const std::string* label : more) {
    if (std::ranges::find(origin, label) == origin.end()) origin.push_back(label);
  }
  if (origin.size() > longest_origin) origin.erase(origin.begin(), origin.end() - longest_origin);
}

Value Graph::add_value(ValueType type) {
  Digest digest;
  for (const Extent extent : type.shape) digest.add(static_cast<uint64_t>(extent.seen()));
  const ValueType*& shared = recent_types_[digest.value() % recent_types_.size()];
  if (shared == nullptr || !same(*shared, type)) {
    type.validate();
    shared = &types_.emplace_back(std::move(type));
  }
  values_.push_back(
      {.graph = this, .index = values_.size(), .type = shared, .size = shared->size()});
  return Value(&values_.back());
}

Value Graph::add_input(ValueType type) { return inputs_.emplace_back(add_value(std::move(type))); }

Value Graph::add_constant(ValueType type, ConstantPtr bytes) {
  const Value value = add_value(std::move(type));
  value.info().constant = std::move(bytes);
  return value;
}

Value Graph::constant(DataType dtype, Shape shape, const std::vector<double>& elements) {
  return make_constant(*this, {dtype, std::move(shape)}, elements);
}

Value Graph::constant(DataType dtype, Shape shape, const Ints& elements) {
  return make_constant(*this, {dtype, std::move(shape)}, elements);
}

Value Graph::extents(DataType dtype, Shape shape, Extents elements) {
  if (elements.is_fixed()) return constant(dtype, std::move(shape), elements.seen());
  const auto is_exact = [&](Extent element) {
    if (is_float(dtype)) {
      const int digits = dtype == DataType::bfloat16 ? 8 : (dtype == DataType::float16 ? 11 : 24);
      const int64_t largest = int64_t{1} << digits;
      return element >= -largest && element <= largest;
    }
    return element >= lowest_integer(dtype) && element <= highest_integer(dtype);
  };
  if (!std::ranges::all_of(elements, is_exact))
    return constant(dtype, std::move(shape), Ints(elements));
  return add(ExtentList{dtype, std::move(shape), std::move(elements)}, {})[0];
}

Value Graph::fold_extents(const Operator& op, const Values& inputs, const Types& types) {
  const auto is_list = [](Value v) { return made_by<ExtentList>(v) != nullptr; };
  if (types.size() != 1 || std::ranges::none_of(inputs, is_list) || !types[0].shape.is_fixed() ||
      types[0].size() > ExtentList::longest || !op->is_fixed()) {
    return {};
  }
  std::optional<Extents> elements = op->fold_extents(inputs);
  return elements ? extents(types[0].dtype, types[0].shape, std::move(*elements)) : Value{};
}

Values Graph::add(Operator op, Values inputs) {
  may_stop_planning();
  Types types = op->infer(inputs);
  bool empty = true;
  for (const ValueType& type : types) empty = element_count(type.shape) == 0 && empty;
  const bool known =
      op->folds() && std::ranges::all_of(inputs, [](Value v) { return !v || v.constant(); }) &&
      (!has_symbols() ||
       (op->is_fixed() && std::ranges::all_of(types, &Extents::is_fixed, &ValueType::shape)));
  if (known && !empty && op->is_composite()) return op->decompose(inputs);
  if (has_symbols() && !empty) {
    if (const Value folded = fold_extents(op, inputs, types)) return {folded};
  }
  Values outputs;
  for (ValueType& type : types) outputs.push_back(add_value(std::move(type)));
  if (empty || known) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].info().constant = empty ? Constant::copy_of({}) : fold(op, inputs, outputs, i);
    }
    return outputs;
  }
  nodes_.push_back({std::move(op), Values(std::move(inputs), &memory_), Values(outputs, &memory_),
                    Origin(origin, &memory_)});
  for (const Value output : outputs) output.info().producer = &nodes_.back();
  return outputs;
}

void Graph::count_unrolled(int64_t times, int64_t nodes) {
  require_nodes(unrolled_ += checked_mul(times, nodes));
}

void Graph::finish(Values outputs) {
  outputs_ = std::move(outputs);
  // By value: how many operands and outputs it is.
  std::vector<size_t> uses(values_.size());
  for (const Value output : outputs_) {
    output.info().is_output = true;
    ++uses[output.index()];
  }
  for (auto node = nodes_.end(); node != nodes_.begin();) {
    --node;
    if (std::ranges::any_of(node->outputs, [&](Value v) { return uses[v.index()] > 0; })) {
      for (const Value input : node->inputs) {
        if (input) ++uses[input.index()];
      }
    } else {
      for (const Value output : node->outputs) output.info().producer = nullptr;
      node = nodes_.erase(node);
    }
  }
  size_t index = 0;
  for (Node& node : nodes_) {
    node.index = index++;
    for (const Value input : node.inputs) {
      if (!input) continue;
      std::span<const Node*>& users = input.info().users;
      if (!users.empty() && users.back() == &node) continue;
      std::pmr::polymorphic_allocator<const Node*> room(&memory_);
      users = {users.empty() ? room.allocate(uses[input.index()]) : users.data(), users.size() + 1};
      users.back() = &node;
    }
  }
}

Value emit(Operator op, Values inputs) {
  require(!inputs.empty(), "{} has no inputs", op->name());
  Graph& graph = inputs[0].graph();
  return graph.add(std::move(op), std::move(inputs))[0];
}

}  // namespace fuselet
