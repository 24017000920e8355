// From a plan's stages to one program, with the steps that run it.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/target.h"

namespace fuselet::opencl {

std::vector<CompiledStage> compile_stages(Target target, std::span<const Stage> stages,
                                          WeightCache& weights);

}  // namespace fuselet::opencl
