// Tells the descriptions of a partition's steps how they hang together.
#pragma once

#include "runtime/memory_plan.h"

namespace fuselet {

/// Fills in `follows` and `blocks`. Steps are numbered without the parts that are aliases.
void link_steps(Partition& partition, const MemoryPlan& memory);

}  // namespace fuselet
