// The backends as NNAPI's devices, and what each can run.
#pragma once

#include "nnapi/network.h"
#include "runtime/partition.h"

struct ANeuralNetworksDevice {
  std::string name;
  std::string version;
  int32_t type = ANEURALNETWORKS_DEVICE_CPU;
  /// The backend and its device, as `LoadOptions` names them.
  std::string backend;
  std::string choice{};
};

namespace fuselet::nnapi {

using Devices = std::vector<const ANeuralNetworksDevice*>;

/// Throws unless they are one or more different devices.
Devices devices_from(const ANeuralNetworksDevice* const* devices, uint32_t count);

/// The devices of a compilation that names none: the one in FUSELET_NNAPI_DEVICE, and then the CPU.
Devices default_devices();

/// Prefers the first OpenCL device, then the CPU. An empty `cache` is the usual folder.
PlanOptions plan_options_for(const Devices& devices, bool is_relaxed,
                             const std::string& cache = {});

/// For each operation as it was added: why none of the devices can run it, or else nothing.
std::vector<std::string> refusals(const Network& network, const Devices& devices);

}  // namespace fuselet::nnapi
