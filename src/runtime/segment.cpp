#include "runtime/segment.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace fuselet {
namespace {

struct NeedsExecutor {};

/// The values of one function's symbols.
using Scope = std::unordered_map<SymbolId, Value>;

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
      for (const SymbolId symbol : function_.statements[i].outputs) {
        if (symbol == no_symbol || last_uses[symbol] < end) continue;
        const Value value = scope_[symbol];
        segment_.results.push_back({symbol, value.type(), value.constant()});
        if (!value.constant()) outputs.push_back(value);
      }
    }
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
        if (!(is_input || (is_first && lowers)) || !assume_sources_of(need.value)) return false;
      } catch (const NeedsExecutor&) {
        return false;
      }
    }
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
        pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
        continue;
      }
      const SymbolId symbol =
          segment_.inputs[std::ranges::find(graph_->inputs(), next) - graph_->inputs().begin()];
      Segment::Guard& guard = *std::ranges::find(segment_.guards, symbol, &Segment::Guard::symbol);
      if (guard.elements || (slots_[symbol].data == nullptr && next.size() > 0)) return false;
      const ConstantPtr bytes =
          Constant::copy_of({slots_[symbol].data, static_cast<size_t>(next.type().bytes())});
      guard.elements = bytes->read();
      const Value known = graph_->add_constant(next.type(), bytes);
      for (auto& [other, bound] : scope_) {
        if (bound == next) bound = known;
      }
      assumed = true;
    }
    return assumed;
  }

  Value read(SymbolId id, const Function& function, Scope& scope) {
    if (id == no_symbol) return {};
    Value& value = scope[id];
    if (value) return value;
    const Symbol& symbol = function.symbols[id];
    if (symbol.constant) {
      value = graph_->add_constant(symbol.type, symbol.constant);
    } else {
      const Slot& slot = slots_[id];
      segment_.guards.push_back({id, *slot.type, slot.constant});
      if (!slot.constant) segment_.inputs.push_back(id);
      value = slot.constant ? graph_->add_constant(*slot.type, slot.constant)
                            : graph_->add_input(*slot.type);
    }
    value.set_name(symbol.name);
    return value;
  }

  Values read(const std::vector<SymbolId>& ids, const Function& function, Scope& scope) {
    Values values;
    values.reserve(ids.size());
    for (const SymbolId id : ids) values.push_back(read(id, function, scope));
    return values;
  }

  void lower(const Statement& statement, const Function& function, Scope& scope) {
    if (std::holds_alternative<Loop>(statement.action)) throw NeedsExecutor{};
    try {
      const Values inputs = read(statement.inputs, function, scope);
      Values outputs;
      if (const auto* lowering = std::get_if<Lowering>(&statement.action)) {
        graph_->origin = {&statement.label};
        outputs = (*lowering)(*graph_, inputs);
      } else if (const auto* branch = std::get_if<If>(&statement.action)) {
        outputs =
            lower_inline(inputs[0].real() != 0 ? branch->then_function : branch->else_function,
                         std::span(inputs).subspan(1));
      } else {
        outputs = lower_inline(std::get<Call>(statement.action).function, inputs);
      }
      for (size_t i = 0; i < statement.outputs.size(); ++i) {
        const SymbolId id = statement.outputs[i];
        if (id == no_symbol) continue;
        require(i < outputs.size() && outputs[i], "the operator has no output {}", i);
        if (outputs[i].name().empty()) outputs[i].set_name(function.symbols[id].name);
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
  GraphPtr graph_ = std::make_unique<Graph>();
  Scope scope_;
  int64_t inlined_ = 0;
};

}  // namespace

bool Segment::fits(std::span<const Slot> slots) const {
  return std::ranges::all_of(guards, [&](const Guard& guard) {
    const Slot& slot = slots[guard.symbol];
    if (slot.type->dtype != guard.type.dtype || slot.type->shape != guard.type.shape) return false;
    if (slot.constant || guard.constant) {
      return slot.constant && guard.constant &&
             slot.constant->identity() == guard.constant->identity();
    }
    const int64_t bytes = guard.elements ? guard.type.bytes() : 0;
    return bytes == 0 ||
           (slot.data != nullptr && std::equal(slot.data, slot.data + bytes, guard.elements.get()));
  });
}

GraphPtr trace(const Module& module, const Function& function, std::span<const size_t> last_uses,
               size_t begin, std::span<const Slot> slots, Segment& segment) {
  return Tracer(module, function, slots, segment).run(last_uses, begin);
}

}  // namespace fuselet
