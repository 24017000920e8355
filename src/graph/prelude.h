// Statements whose output shapes depend on what they compute.
#pragma once

#include "graph/module.h"

namespace fuselet {

/// The part of an importer's rule that runs before the rest is lowered. The rest gets its results
/// after the operator's own inputs, and may ask for their elements, such as a count. Were it to
/// compute those itself, it would be planned anew for each new value of its inputs.
template <class View>
struct Prelude {
  size_t results = 0;
  Values (*lower)(const View&) = nullptr;
};

/// Appends a statement that runs `lowering` on the inputs of `rest`, which is yet to be appended,
/// and adds its `results` to those inputs.
inline void add_prelude(Function& function, Statement& rest, size_t results, Lowering lowering) {
  Statement prelude{.label = rest.label, .inputs = rest.inputs, .action = std::move(lowering)};
  for (size_t i = 0; i < results; ++i) {
    prelude.outputs.push_back(static_cast<LocalId>(function.locals.size()));
    rest.inputs.push_back(prelude.outputs.back());
    function.locals.emplace_back();
  }
  function.statements.push_back(std::move(prelude));
}

}  // namespace fuselet
