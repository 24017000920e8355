#include "graph/rewriter.h"

#include <stdexcept>

namespace fuselet {

Rewriter::Rewriter(const Graph& old) : old_(old), replacements_(old.value_count()) {
  for (const Value input : old.inputs()) replace(input, graph_->add_input(input.type()));
}

Value Rewriter::operator()(Value old) {
  if (!old) return {};
  if (!replacements_[old.index()] && old.constant()) {
    // Scales per channel are operands by now, and too long to copy for each pass.
    replace(old, graph_->add_constant(old.type().with_shape(old.shape()), old.constant()));
  }
  return replacements_[old.index()];
}

Values Rewriter::operator()(const Values& old) {
  Values values;
  values.reserve(old.size());
  for (const Value value : old) values.push_back((*this)(value));
  return values;
}

void Rewriter::replace(Value old, Value replacement) {
  if (old.dtype() != replacement.dtype() || old.shape() != replacement.shape()) {
    throw std::logic_error(text("a rewrite turned {} into {}", old, replacement));
  }
  if (replacement.name().empty()) replacement.set_name(old.name());
  replacements_[old.index()] = replacement;
}

void Rewriter::absorb(const Node& node) const {
  Origin origin = node.origin;
  extend(origin, graph_->origin);
  graph_->origin = std::move(origin);
}

void Rewriter::for_each_node(FunctionRef<Values(const Node&)> rule) {
  for (const Node& node : old_.nodes()) {
    graph_->origin = node.origin;
    graph_->blame(node.origin);
    try {
      Values outputs = rule(node);
      if (outputs.empty()) outputs = graph_->add(node.op, (*this)(node.inputs));
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (outputs[i]) replace(node.outputs[i], outputs[i]);
      }
    } catch (const Error& error) {
      if (node.origin.empty()) throw;
      fail("{}: {}", *node.origin.back(), error.what());
    }
  }
}

GraphPtr Rewriter::finish() {
  graph_->finish((*this)(old_.outputs()));
  return std::move(graph_);
}

GraphPtr rewrite(const Graph& old, FunctionRef<Values(Rewriter&, const Node&)> rule) {
  Rewriter rewriter(old);
  rewriter.for_each_node([&](const Node& node) { return rule(rewriter, node); });
  return rewriter.finish();
}

}  // namespace fuselet
