// Einstein summation, written in matrix products, sums and views.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// As NumPy's. The operands are joined from left to right.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace fuselet
