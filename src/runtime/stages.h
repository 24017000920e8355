// Gathers a device's nodes into as few stages as the host's steps between them allow.
#pragma once

#include "runtime/partition.h"

namespace fuselet {

/// Replaces the parts that are `on_device` by one for each stage. No tensor crosses twice.
void form_stages(Partition& partition, const DeviceBackend& device, WeightCache& weights);

}  // namespace fuselet
