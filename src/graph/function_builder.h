// Builds one function of a module, and threads the module's variables through what it calls.
#pragma once

#include "graph/prelude.h"

namespace fuselet {

using Locals = std::vector<LocalId>;

/// Every function takes the variables after its own inputs, and gives them after its own outputs.
/// A result that a callee only passes through keeps the local of its argument, so weights stay
/// constants and variables cost nothing in a loop that leaves them alone.
class FunctionBuilder {
 public:
  /// Locals 0 to `reserved` - 1 are the caller's to fill in.
  FunctionBuilder(Module& module, size_t reserved, size_t variable_count);

  Local& operator[](LocalId id) { return function_.locals[id]; }
  LocalId add(Local local = {});
  Locals add(size_t count);
  void add(Statement statement) { function_.statements.push_back(std::move(statement)); }
  [[nodiscard]] std::span<Statement> statements() { return function_.statements; }
  void add_prelude(Statement& rest, size_t results, Lowering lowering) {
    fuselet::add_prelude(function_, rest, results, std::move(lowering));
  }

  /// Calls one function, or with a `condition` the first of two if that holds and else the second.
  Locals call(const std::string& label, const std::vector<size_t>& callees, Locals arguments,
              LocalId condition = no_local);

  /// Runs `body` on its own results for as long as `condition` holds of them.
  Locals repeat(const std::string& label, size_t condition, size_t body, Locals arguments);

  /// Adds the function to the module, and returns its index.
  size_t finish(Locals inputs, Locals outputs) &&;

  /// The present value of each variable.
  Locals variables;

 private:
  /// Takes the variables off the end of `results`.
  Locals without_variables(Locals results);

  Module& module_;
  Function function_;
  Locals first_variables_;
};

}  // namespace fuselet
