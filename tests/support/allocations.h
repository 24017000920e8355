// Counts calls of operator new, which the tests replace.
#pragma once

#include "base/function_ref.h"
#include "base/sizes.h"

namespace fuselet::test {

/// On any thread.
int64_t allocations_during(FunctionRef<void()> action);

}  // namespace fuselet::test
