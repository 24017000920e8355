// Checks of the rules that modules and graphs must keep.
#pragma once

#include "graph/module.h"

namespace fuselet {

/// Throws `Error` for what a damaged file can cause: an index out of range, a local that is read
/// before it is written or is written twice, a call that does not fit its function, recursion.
void verify(const Module& module);

/// Throws `std::logic_error` if a node of a finished graph reads a value that nothing before it
/// made, or has outputs other than its operator infers.
void verify(const Graph& graph);

}  // namespace fuselet
