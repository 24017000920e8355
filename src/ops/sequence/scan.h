// A loop whose state keeps its shape. The runtime plans its body once, and runs that in each turn.
#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace fuselet {

/// (states..., sequences..., captured...) -> (the last states..., stacks...). There is a turn for
/// each index of the sequences' first axis, of which there must be at least one.
struct Scan {
  static constexpr std::string_view name = "Scan";
  static constexpr bool folds = false;

  /// It takes the states, a slice of each sequence and the captured values. It gives the next
  /// states, and a slice of each stack.
  struct Body {
    static constexpr bool is_opaque = true;
    std::shared_ptr<const Graph> graph{};
  };

  Body body{};
  size_t states = 0;
  size_t sequences = 0;
  /// Takes the slices from the last to the first. The stacks keep the order of the sequences.
  bool is_backward = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
};

inline std::string to_text(const Scan::Body& body) {
  return text("a body of {} nodes", body.graph->nodes().size());
}

/// Adds a `Scan`. `turn` is called once, with the states and then the slices, and returns the next
/// states and then what to stack. It may use any other value of the graph too.
Values scan(const Values& states, const Values& sequences, bool is_backward,
            FunctionRef<Values(const Values&)> turn);

}  // namespace fuselet
