// A run's inputs and outputs that lie on the device.
#pragma once

#include "api/state.h"

namespace fuselet {

/// Throws unless the model's kernels can use the buffer.
void check_buffer(const Model::State& model, const DeviceBuffer& buffer, const std::string& name);

/// The buffer for an output of this type. It stays the same for the rest of the run.
const DeviceMemoryPtr& buffer_for(DeviceOutput& output, const Model::State& model,
                                  const std::string& name, const TensorType& type);

}  // namespace fuselet
