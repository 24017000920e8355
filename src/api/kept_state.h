// The option `state`: pairs of an input and an output that become a session's variables.
#pragma once

#include "graph/module.h"

namespace fuselet {

/// Takes the pairs out of the main entry point, and appends them to the module's `state`.
void keep_state(Module& module, const std::map<std::string, std::string>& pairs);

}  // namespace fuselet
