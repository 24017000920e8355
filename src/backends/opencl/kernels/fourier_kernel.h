// The Fourier transform: a work-group takes a signal through Stockham's passes.
#pragma once

#include "backends/opencl/code/writer.h"

namespace fuselet::opencl {

/// Why the kernel cannot take the node, or empty.
std::string fourier_fault(const Node& node, const DeviceLimits& limits);

std::string write_fourier(Writer& writer);

}  // namespace fuselet::opencl
