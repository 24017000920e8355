#include "nnapi/devices.h"

#include <fuselet/fuselet.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>

#include "api/options.h"
#include "backends/opencl/opencl_backend.h"

using namespace fuselet;
using namespace fuselet::nnapi;

namespace {

/// The CPU is kept apart from the list of devices, so that a program that stays on it never starts
/// a GPU's driver.
const ANeuralNetworksDevice& cpu_device() {
  static const ANeuralNetworksDevice device{"fuselet-cpu", text("{} {}", version(), cpu_tier()),
                                            ANEURALNETWORKS_DEVICE_CPU, "cpu"};
  return device;
}

const Devices& all_devices() {
  static const std::vector<ANeuralNetworksDevice> others = [] {
    std::vector<ANeuralNetworksDevice> found;
    for (const DeviceInfo& device : devices()) {
      found.push_back({text("fuselet-opencl{}", found.size()),
                       text("{} {} {}", version(), device.name, device.driver),
                       device.is_gpu ? ANEURALNETWORKS_DEVICE_GPU : ANEURALNETWORKS_DEVICE_OTHER,
                       "opencl", std::to_string(found.size())});
    }
    // Clients know this name as that of a slow device, and avoid it.
    found.push_back(
        {"nnapi-reference", std::string(version()), ANEURALNETWORKS_DEVICE_CPU, "reference"});
    return found;
  }();
  static const Devices all = [] {
    Devices list{&cpu_device()};
    for (const ANeuralNetworksDevice& device : others) list.push_back(&device);
    return list;
  }();
  return all;
}

/// A context takes long to make, and each query and compilation would make its own. They are never
/// closed, since a driver may have shut down by the time that statics are destroyed.
void keep_open(const std::shared_ptr<const opencl::Device>& device) {
  static std::mutex mutex;
  static auto& opened = *new std::set<std::shared_ptr<const opencl::Device>>;
  const std::lock_guard lock(mutex);
  opened.insert(device);
}

}  // namespace

namespace fuselet::nnapi {

Devices devices_from(const ANeuralNetworksDevice* const* devices, uint32_t count) {
  require(count > 0, "there must be a device");
  Devices list;
  for (const ANeuralNetworksDevice* device : std::span(devices, count)) {
    if (device == nullptr) throw Failure(ANEURALNETWORKS_UNEXPECTED_NULL, "a device is null");
    require(std::ranges::count(all_devices(), device) == 1, "a device is not of this runtime");
    require(std::ranges::count(list, device) == 0, "{} is named twice", device->name);
    list.push_back(device);
  }
  return list;
}

Devices default_devices() {
  const char* name = std::getenv("FUSELET_NNAPI_DEVICE");
  if (name == nullptr || *name == 0 || name == cpu_device().name) return {&cpu_device()};
  std::vector<std::string> names;
  for (const ANeuralNetworksDevice* device : all_devices()) {
    if (device->name == name)
      return device->backend == "opencl" ? Devices{device, &cpu_device()} : Devices{device};
    names.push_back(device->name);
  }
  throw Failure(ANEURALNETWORKS_UNAVAILABLE_DEVICE,
                text("FUSELET_NNAPI_DEVICE is \"{}\", but the devices are {}", name, join(names)));
}

PlanOptions plan_options_for(const Devices& devices, bool is_relaxed, const std::string& cache) {
  const bool only_reference = devices.size() == 1 && devices[0]->backend == "reference";
  // The CPU's fast math multiplies in bf16, which is coarser than the fp16 that NNAPI allows.
  PlanOptions options = plan_options({.backend = only_reference ? "reference" : "cpu"});
  const auto first = std::ranges::find(devices, "opencl", &ANeuralNetworksDevice::backend);
  if (first == devices.end()) return options;
  opencl::Target target = opencl::target_for((*first)->choice);
  keep_open(target.device);
  target.fast_math = is_relaxed;
  if (!cache.empty()) target.cache = opencl::DiskCache(std::filesystem::path(cache) / "fuselet");
  options.device = make_opencl_backend(std::move(target));
  return options;
}

}  // namespace fuselet::nnapi

int64_t ANeuralNetworks_getRuntimeFeatureLevel() { return ANEURALNETWORKS_FEATURE_LEVEL_8; }

int ANeuralNetworks_getDeviceCount(uint32_t* numDevices) {
  return guarded(__func__, {{numDevices, "numDevices"}},
                 [&] { *numDevices = static_cast<uint32_t>(all_devices().size()); });
}

int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device) {
  return guarded(__func__, {{device, "device"}}, [&] {
    *device = const_cast<ANeuralNetworksDevice*>(element_at(all_devices(), devIndex, "device"));
  });
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name) {
  return guarded(__func__, {{device, "device"}, {name, "name"}},
                 [&] { *name = device->name.c_str(); });
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type) {
  return guarded(__func__, {{device, "device"}, {type, "type"}}, [&] { *type = device->type; });
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version) {
  return guarded(__func__, {{device, "device"}, {version, "version"}},
                 [&] { *version = device->version.c_str(); });
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel) {
  return guarded(__func__, {{device, "device"}, {featureLevel, "featureLevel"}},
                 [&] { *featureLevel = ANeuralNetworks_getRuntimeFeatureLevel(); });
}

int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device) {
  return guarded(__func__, {{device, "device"}}, [] {});
}
