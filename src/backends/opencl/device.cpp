#include "backends/opencl/device.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

constexpr std::uintmax_t most_cached_bytes = 512 << 20;

template <class T>
T of_device(cl_device_id id, cl_device_info name) {
  return property<T>(driver().GetDeviceInfo, id, name);
}

/// A driver that is installed without its hardware answers with an error.
template <class Id, class Function, class... Args>
std::vector<Id> listed(Function get, Args... args) {
  cl_uint count = 0;
  if (get(args..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Id> ids(count);
  check(get(args..., count, ids.data(), nullptr), "list the devices");
  return ids;
}

struct Found {
  cl_device_id id;
  DeviceInfo info;
};

/// Some drivers' first calls are not safe from several threads.
std::mutex& device_mutex() {
  static std::mutex mutex;
  return mutex;
}

std::vector<Found> find_devices() {
  std::vector<Found> found;
  if (!has_driver()) return found;
  for (auto* platform : listed<cl_platform_id>(driver().GetPlatformIDs)) {
    for (auto* id : listed<cl_device_id>(driver().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      const auto version = of_device<std::string>(id, CL_DEVICE_VERSION);
      if (version < "OpenCL 1.2" || of_device<cl_bool>(id, CL_DEVICE_AVAILABLE) == 0 ||
          of_device<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) == 0) {
        continue;
      }
      found.push_back(
          {id,
           {.name = of_device<std::string>(id, CL_DEVICE_NAME),
            .platform = property<std::string>(driver().GetPlatformInfo, platform, CL_PLATFORM_NAME),
            .driver = text("{}, driver {}", version, of_device<std::string>(id, CL_DRIVER_VERSION)),
            .is_gpu = (of_device<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
            .memory_bytes =
                static_cast<int64_t>(of_device<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE))}});
    }
  }
  return found;
}

const Found& choose(const std::vector<Found>& all, std::string_view choice) {
  require(!all.empty(),
          "there is no OpenCL {}. Install {}your GPU's OpenCL driver, or pocl-opencl-icd to run "
          "OpenCL on the CPU",
          has_driver() ? "device" : "loader",
          has_driver() ? "" : "the package ocl-icd-libopencl1 and ");
  const bool is_number = choice.find_first_not_of("0123456789") == std::string_view::npos;
  std::vector<std::string> names;
  for (const Found& each : all) {
    const std::string number = std::to_string(names.size());
    names.push_back(text("{} ({})", number, each.info.name));
    const std::string name = lower_case(each.info.name + " " + each.info.platform);
    if (choice.empty() ? each.info.is_gpu
                       : (is_number && choice.size() < 3
                              ? choice == number
                              : name.find(lower_case(choice)) != std::string::npos)) {
      return each;
    }
  }
  require(choice.empty(), "there is no OpenCL device \"{}\"; choose from {}", choice, join(names));
  return all[0];
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  const std::lock_guard lock(device_mutex());
  std::vector<DeviceInfo> infos;
  for (Found& each : find_devices()) infos.push_back(std::move(each.info));
  return infos;
}

std::shared_ptr<const Device> Device::open(std::string_view choice) {
  static std::map<cl_device_id, std::weak_ptr<const Device>> opened;
  const std::lock_guard lock(device_mutex());
  const std::vector<Found> all = find_devices();
  const Found& found = choose(all, choice);
  std::shared_ptr<const Device> device = opened[found.id].lock();
  if (!device) opened[found.id] = device = std::make_shared<Device>(found.id, found.info);
  return device;
}

Device::Device(cl_device_id id, DeviceInfo description) : id_(id), info_(std::move(description)) {
  const auto size = [&](cl_device_info name) {
    return static_cast<int64_t>(of_device<cl_ulong>(id, name));
  };
  limits_ = {.compute_units = of_device<cl_uint>(id, CL_DEVICE_MAX_COMPUTE_UNITS),
             .group_size = static_cast<int64_t>(
                 std::min(of_device<size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                          of_device<std::array<size_t, 16>>(id, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0])),
             .local_bytes = size(CL_DEVICE_LOCAL_MEM_SIZE),
             .buffer_bytes = size(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
             .memory_bytes = info_.memory_bytes,
             .divides_exactly = (of_device<cl_device_fp_config>(id, CL_DEVICE_SINGLE_FP_CONFIG) &
                                 CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0};
  context_.reset(
      created("open the device", driver().CreateContext, nullptr, 1U, &id_, nullptr, nullptr));
}

const char* Device::build_options() const {
  return limits_.divides_exactly ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
                                 : "-cl-std=CL1.2 -w";
}

std::string Device::identity() const {
  return text("{}\n{}\n{}\n{}\n", info_.name, info_.platform, info_.driver, build_options());
}

QueueHandle Device::make_queue(bool profiling) const {
  return QueueHandle(created("make a queue", driver().CreateCommandQueue, context_.get(), id_,
                             profiling ? CL_QUEUE_PROFILING_ENABLE : 0));
}

MemoryHandle Device::allocate(int64_t bytes, const std::byte* content) const {
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (content != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  return MemoryHandle(created(text("allocate {} bytes", bytes), driver().CreateBuffer,
                              context_.get(), flags, static_cast<size_t>(bytes),
                              const_cast<std::byte*>(content)));
}

ProgramHandle Device::from_binary(const std::string& binary) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  ProgramHandle program(
      driver().CreateProgramWithBinary(context_.get(), 1, &id_, &size, &bytes, nullptr, &status));
  if (status == CL_SUCCESS)
    status = driver().BuildProgram(program.get(), 1, &id_, build_options(), nullptr, nullptr);
  return status == CL_SUCCESS ? std::move(program) : nullptr;
}

ProgramHandle Device::build(const std::string& source, const DiskCache& cache) const {
  const std::string key = identity() + source;
  if (const std::optional<std::string> binary = cache.get(key)) {
    if (ProgramHandle program = from_binary(*binary)) return program;
  }
  const char* lines = source.c_str();
  ProgramHandle program(created("make a program", driver().CreateProgramWithSource, context_.get(),
                                1U, &lines, nullptr));
  const cl_int status =
      driver().BuildProgram(program.get(), 1, &id_, build_options(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    fail("the OpenCL compiler of {} rejects a generated kernel:\n{:.2000}", info_.name,
         property<std::string>(driver().GetProgramBuildInfo, program.get(), id_,
                               CL_PROGRAM_BUILD_LOG));
  }
  check(status, "build a program");
  if (cache.folder().empty()) return program;

  std::string binary(
      property<size_t>(driver().GetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  if (binary.empty()) return program;
  char* to = binary.data();
  check(driver().GetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(to),
                                static_cast<void*>(&to), nullptr),
        "read a compiled program");
  if (cache.put(key, binary)) cache.trim(most_cached_bytes);
  return program;
}

int64_t Device::largest_group(cl_kernel kernel) const {
  return static_cast<int64_t>(
      property<size_t>(driver().GetKernelWorkGroupInfo, kernel, id_, CL_KERNEL_WORK_GROUP_SIZE));
}

}  // namespace fuselet::opencl
