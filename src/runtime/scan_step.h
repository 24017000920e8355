// Runs the body of a `Scan` as a nested plan.
#pragma once

#include "runtime/partition.h"

namespace fuselet {

Partition::Part plan_scan(const Node& node, const PlanOptions& options, WeightCache& weights);

}  // namespace fuselet
