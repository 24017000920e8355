// Layers that run band by band, so that the tensors between them stay in the cache.
#pragma once

#include "backends/cpu/layers/layer.h"

namespace fuselet::cpu {

using Layers = std::vector<OwnedLayer>;

/// Whether any layer could follow `layers`.
bool may_grow(const Layers& layers);

/// Whether `next`, which reads the output of `layers`, should join them.
bool may_join(const Layers& layers, const Layer& next);

std::unique_ptr<Step> make_chain_step(Layers layers);

}  // namespace fuselet::cpu
