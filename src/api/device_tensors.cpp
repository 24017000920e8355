#include "api/device_tensors.h"

namespace fuselet {

void check_buffer(const Model::State& model, const DeviceBuffer& buffer, const std::string& name) {
  const DeviceBackend* device = model.program.device();
  require(device != nullptr, "\"{}\" is on a device, which needs the opencl backend", name);
  require(!buffer || device->reaches(*buffer.memory()),
          "the buffer of \"{}\" is of another OpenCL context than the model", name);
}

const DeviceMemoryPtr& buffer_for(DeviceOutput& output, const Model::State& model,
                                  const std::string& name, const TensorType& type) {
  if (output.chosen) return output.chosen;
  if (output.given) {
    require(output.given->size() >= type.bytes(),
            "output \"{}\" {} needs {} bytes, but its buffer has {}", name, type, type.bytes(),
            output.given->size());
    return output.chosen = output.given;
  }
  // A caller usually still holds the latest result while it asks for the next.
  auto& [older, newer] = output.provided;
  const auto is_free = [&](const DeviceMemoryPtr& memory) {
    return memory.use_count() == 1 && memory->size() >= type.bytes();
  };
  if (!is_free(newer)) std::swap(older, newer);
  if (!is_free(newer)) newer = model.program.device()->allocate(type.bytes());
  return output.chosen = newer;
}

}  // namespace fuselet
