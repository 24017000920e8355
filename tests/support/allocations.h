// Watches operator new, which the tests replace.
#pragma once

#include "base/function_ref.h"
#include "base/sizes.h"

namespace fuselet::test {

/// On any thread.
int64_t allocations_during(FunctionRef<void()> action);

/// Makes the allocation with that number fail, counted from 0. Returns how many blocks `action`
/// left allocated.
int64_t leaks_with_failure(int64_t failing, FunctionRef<void()> action);

}  // namespace fuselet::test
