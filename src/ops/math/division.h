// Division that rounds down, as Python's does.
#pragma once

#include "graph/graph.h"

namespace fuselet {

Value floor_divide(Value a, Value b);
/// The remainder with the sign of `b`.
Value floor_modulo(Value a, Value b);

}  // namespace fuselet
