// Finding rows of a table, written in gathers.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// A negative id is an error.
Value rows_of(Value table, Value ids);
/// A vector's elements along the first of `rank` axes.
Value per_row(Value vector, int rank);
/// How many elements of an ascending vector are not above each element of `x`: a binary search.
Value count_up_to(Value sorted, Value x);
/// For each of the vector `wanted`, the row of that key or else zeros, and as uint8 whether there
/// is one. The keys ascend.
Values look_up(Value wanted, Value keys, Value rows);

}  // namespace fuselet
