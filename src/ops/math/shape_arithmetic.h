// How operators fold `ExtentList`s, so that a model's arithmetic on shapes stays symbolic.
#pragma once

#include "base/scalar_program.h"
#include "graph/graph.h"

namespace fuselet {

/// For an operator that only moves the elements of its first `moved` inputs. Any others must be
/// constants.
std::optional<Extents> move_extents(const Operator& op, const Values& inputs, size_t moved);

/// For one instruction on inputs that broadcast to `shape`. Empty if the result need not be whole.
std::optional<Extents> compute_extents(const Instruction& instruction, const Values& inputs,
                                       const Shape& shape);

}  // namespace fuselet
