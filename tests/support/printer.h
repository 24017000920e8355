// A graph as text.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// A line for each input and node, and one for the outputs.
std::string to_text(const Graph& graph);

}  // namespace fuselet
