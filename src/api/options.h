// From a caller's options to the list of backends.
#pragma once

#include <fuselet/fuselet.h>

#include "runtime/partition.h"

namespace fuselet {

/// Both throw if an option is wrong.
int thread_count(const LoadOptions& options);
PlanOptions plan_options(const LoadOptions& options);

}  // namespace fuselet
