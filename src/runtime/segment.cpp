#include "runtime/segment.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace fuselet {
namespace {

struct NeedsExecutor {};

/// The values of one function's locals.
using Scope = std::unordered_map<LocalId, Value>;

class Tracer {
 public:
  Tracer(const Module& module, const Function& function, std::span<const Slot> slots,
         Segment& segment)
      : module_(module), function_(function), slots_(slots), segment_(segment) {}

  GraphPtr run(std::span<const size_t> last_uses, size_t begin) {
    size_t& end = segment_.end = begin;
    while (end < function_.statements.size() &&
           try_statement(function_.statements[end], end == begin))
      ++end;

    Values outputs;
    for (size_t i = begin; i < end; ++i) {
      for (const LocalId local : function_.statements[i].outputs) {
        if (local == no_local || last_uses[local] < end) continue;
        const Value value = scope_[local];
        Segment::Result& result = segment_.results.emplace_back(
            Segment::Result{.local = local, .type = value.type(), .constant = value.constant()});
        for (int axis = 0; axis < value.rank(); ++axis) {
          if (!value.extent(axis).is_fixed()) result.open_axes |= AxisSet{1} << axis;
        }
        if (const auto* list = made_by<ExtentList>(value)) {
          result.elements = list->elements;
        } else if (!value.constant()) {
          outputs.push_back(value);
        }
      }
    }
    for (const LocalId input : segment_.inputs)
      segment_.disposable.push_back(slots_[input].is_disposable && last_uses[input] < end);
    graph_->finish(std::move(outputs));
    return std::move(graph_);
  }

 private:
  bool try_statement(const Statement& statement, bool is_first) {
    const bool lowers = std::holds_alternative<Lowering>(statement.action);
    while (true) {
      try {
        lower(statement, function_, scope_);
        return true;
      } catch (const NeedsValue& need) {
        // A value that the first statement computes itself can only be had by folding it.
        const bool is_input = need.value.producer() == nullptr;
        if (is_input && take_as_extents(need.value)) continue;
        if (!(is_input || (is_first && lowers)) || !assume_sources_of(need.value)) return false;
      } catch (const NeedsExecutor&) {
        return false;
      }
    }
  }

  [[nodiscard]] LocalId local_of(Value input) const {
    return segment_.inputs[std::ranges::find(graph_->inputs(), input) - graph_->inputs().begin()];
  }

  void replace(Value input, Value known) {
    for (auto& [other, bound] : scope_) {
      if (bound == input) bound = known;
    }
  }

  Extent add_symbol(const Segment::Source& source, int64_t seen) {
    segment_.sources.push_back(source);
    const std::string& name = function_.locals[source.local].name;
    const std::string tensor = name.empty() ? "a computed tensor" : text("\"{}\"", name);
    return segment_.family->add_symbol(
        text("{} {} of {}", source.is_element ? "element" : "axis", source.index, tensor), seen);
  }

  /// Makes a symbol of each element of a short tensor, such as a count or a slice's start.
  bool take_as_extents(Value input) {
    const LocalId local = local_of(input);
    const Slot& slot = slots_[local];
    const DataType dtype = input.dtype();
    const bool counts = dtype == DataType::int32 || dtype == DataType::int64 || slot.holds_extents;
    if (!segment_.family || !counts || slot.data == nullptr || !input.shape().is_fixed() ||
        input.size() == 0 || input.size() > ExtentList::longest) {
      return false;
    }
    const Ints seen = Array{slot.type, slot.data}.read<int64_t>();
    // A bound such as INT64_MAX stands for "to the end", and is no extent.
    const auto is_huge = [](int64_t each) { return each > max_elements || each < -max_elements; };
    if (std::ranges::any_of(seen, is_huge)) return false;
    Extents elements;
    for (const int64_t each : seen)
      elements.push_back(add_symbol({local, true, static_cast<int>(elements.size())}, each));
    const Value list = graph_->extents(dtype, input.shape(), std::move(elements));
    list.set_name(input.name());
    replace(input, list);
    return true;
  }

  /// Turns the inputs that `value` depends on into constants. Returns whether there were any.
  bool assume_sources_of(Value value) {
    bool assumed = false;
    std::unordered_set<size_t> seen;
    for (Values pending{value}; !pending.empty();) {
      const Value next = pending.back();
      pending.pop_back();
      if (!next || next.constant() || !seen.insert(next.index()).second) continue;
      if (const Node* node = next.producer()) {
        if (!node->op->is_fixed() || !next.shape().is_fixed()) throw NeedsNumbers{};
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
        continue;
      }
      const LocalId local = local_of(next);
      Segment::Guard& guard = *std::ranges::find(segment_.guards, local, &Segment::Guard::local);
      if (guard.elements || (slots_[local].data == nullptr && next.size() > 0)) return false;
      const ConstantPtr bytes =
          Constant::copy_of({slots_[local].data, static_cast<size_t>(next.type().bytes())});
      guard.elements = bytes->read();
      replace(next, graph_->add_constant(next.type(), bytes));
      assumed = true;
    }
    return assumed;
  }

  Value read(LocalId id, const Function& function, Scope& scope) {
    if (id == no_local) return {};
    Value& value = scope[id];
    if (value) return value;
    const Local& local = function.locals[id];
    if (local.constant && !(local.is_default && &function == &function_)) {
      value = graph_->add_constant(local.type, local.constant);
    } else {
      value = read_slot(id);
    }
    value.set_name(local.name);
    if (!value.constant() && slots_[id].holds_extents) take_as_extents(value);
    return value;
  }

  Value read_slot(LocalId id) {
    const Slot& slot = slots_[id];
    Segment::Guard& guard =
        segment_.guards.emplace_back(Segment::Guard{.local = id,
                                                    .type = *slot.type,
                                                    .constant = slot.constant,
                                                    .holds_extents = slot.holds_extents});
    ValueType type = *slot.type;
    for (int axis = 0; segment_.family && axis < type.rank(); ++axis) {
      if (!slot.has_open_extent(axis)) continue;
      guard.open_axes |= AxisSet{1} << axis;
      type.shape[axis] = add_symbol({id, false, axis}, slot.type->shape[axis]);
      // Guarding this once settles the many comparisons with 0 and 1.
      require(type.shape[axis] > 1, "an open extent must be above 1");
    }
    if (slot.constant) return graph_->add_constant(std::move(type), slot.constant);
    if (slot.type->size() == 0) return graph_->add_constant(std::move(type), Constant::copy_of({}));
    segment_.inputs.push_back(id);
    return graph_->add_input(std::move(type));
  }

  Values read(const std::vector<LocalId>& ids, const Function& function, Scope& scope) {
    Values values;
    values.reserve(ids.size());
    for (const LocalId id : ids) values.push_back(read(id, function, scope));
    return values;
  }

  void lower(const Statement& statement, const Function& function, Scope& scope) {
    if (std::holds_alternative<Loop>(statement.action)) throw NeedsExecutor{};
    try {
      graph_->origin = {&statement.label};
      graph_->blame(graph_->origin);
      const Values inputs = read(statement.inputs, function, scope);
      Values outputs;
      if (const auto* lowering = std::get_if<Lowering>(&statement.action)) {
        outputs = (*lowering)(*graph_, inputs);
      } else if (const auto* branch = std::get_if<If>(&statement.action)) {
        outputs =
            lower_inline(inputs[0].real() != 0 ? branch->then_function : branch->else_function,
                         std::span(inputs).subspan(1));
      } else {
        outputs = lower_inline(std::get<Call>(statement.action).function, inputs);
      }
      for (size_t i = 0; i < statement.outputs.size(); ++i) {
        const LocalId id = statement.outputs[i];
        if (id == no_local) continue;
        require(i < outputs.size() && outputs[i], "the operator has no output {}", i);
        if (outputs[i].name().empty()) outputs[i].set_name(function.locals[id].name);
        scope[id] = outputs[i];
      }
    } catch (const Error& error) {
      fail("{}: {}", statement.label, error.what());
    }
  }

  Values lower_inline(size_t index, std::span<const Value> arguments) {
    const Function& callee = module_.functions[index];
    // Calls that nest can multiply a small file's statements without end.
    require_nodes(inlined_ += std::ssize(callee.statements) + 1);
    Scope scope;
    for (size_t i = 0; i < arguments.size(); ++i) scope[callee.inputs[i]] = arguments[i];
    for (const Statement& statement : callee.statements) lower(statement, callee, scope);
    return read(callee.outputs, callee, scope);
  }

  const Module& module_;
  const Function& function_;
  std::span<const Slot> slots_;
  Segment& segment_;
  GraphPtr graph_ = std::make_unique<Graph>(segment_.family);
  Scope scope_;
  int64_t inlined_ = 0;
};

}  // namespace

bool Segment::reads(std::span<const Slot> slots, Ints& sizes) const {
  const auto holds = [&](const Guard& guard) {
    const Slot& slot = slots[guard.local];
    if (slot.type->dtype != guard.type.dtype || slot.type->rank() != guard.type.rank() ||
        slot.holds_extents != guard.holds_extents ||
        (guard.is_overwritten && !slot.is_disposable)) {
      return false;
    }
    // Were an extent fixed in one plan and open in another, the order of runs would pick the plan.
    for (int axis = 0; axis < guard.type.rank(); ++axis) {
      const bool is_open = (guard.open_axes >> axis & 1) != 0;
      if (family && is_open != slot.has_open_extent(axis)) return false;
      if ((!is_open || guard.elements) && slot.type->shape[axis] != guard.type.shape[axis])
        return false;
    }
    if (slot.constant || guard.constant) {
      return slot.constant && guard.constant &&
             slot.constant->identity() == guard.constant->identity();
    }
    const int64_t bytes = guard.elements ? guard.type.bytes() : 0;
    return bytes == 0 ||
           (slot.data != nullptr && std::equal(slot.data, slot.data + bytes, guard.elements.get()));
  };
  if (!std::ranges::all_of(guards, holds)) return false;
  sizes.resize(sources.size());
  for (size_t i = 0; const auto& [local, is_element, index] : sources) {
    const Slot& slot = slots[local];
    if (!is_element) {
      sizes[i++] = slot.type->shape[index];
      continue;
    }
    if (slot.data == nullptr || index >= slot.type->size()) return false;
    read_elements(slot.type->dtype, slot.data + index * size_of(slot.type->dtype), 1,
                  std::span(&sizes[i++], 1));
  }
  return true;
}

GraphPtr trace(const Module& module, const Function& function, std::span<const size_t> last_uses,
               size_t begin, std::span<const Slot> slots, Segment& segment) {
  return Tracer(module, function, slots, segment).run(last_uses, begin);
}

}  // namespace fuselet
