// Runs one stage of an executable: its transfers and its kernels, with one wait at the end.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/run/executable.h"

namespace fuselet::opencl {

std::unique_ptr<Step> make_stage_step(std::shared_ptr<const Executable> executable, size_t stage);

}  // namespace fuselet::opencl
