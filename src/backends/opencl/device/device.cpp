#include "backends/opencl/device/device.h"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

constexpr std::uintmax_t most_cached_bytes = 512 << 20;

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
  require(
      !all.empty(),
      "there is no OpenCL {}. Install {}your GPU's OpenCL driver, or pocl-opencl-icd to run "
      "OpenCL on the CPU. Mesa's Rusticl shows a GPU only if RUSTICL_ENABLE names its driver, such "
      "as panfrost, freedreno or v3d",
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

std::shared_ptr<const Device> Device::open(std::string_view choice, cl_context context) {
  static std::map<std::pair<cl_device_id, cl_context>, std::weak_ptr<const Device>> opened;
  const std::lock_guard lock(device_mutex());
  for (const auto& [key, known] : opened) {
    if (auto device = known.lock();
        device && context != nullptr && key.second == context && choice.empty())
      return device;
  }
  std::vector<Found> all = find_devices();
  if (context != nullptr && !all.empty()) {
    std::vector<cl_device_id> members(
        property<cl_uint>(driver().GetContextInfo, context, CL_CONTEXT_NUM_DEVICES));
    check(
        driver().GetContextInfo(context, CL_CONTEXT_DEVICES, members.size() * sizeof(cl_device_id),
                                static_cast<void*>(members.data()), nullptr),
        "read a context");
    std::erase_if(all,
                  [&](const Found& each) { return std::ranges::count(members, each.id) == 0; });
    require(!all.empty(), "the OpenCL context has no whole device with OpenCL 1.2 and a compiler");
  }
  const Found& found = choose(all, choice);
  std::erase_if(opened, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Device> device = opened[{found.id, context}].lock();
  if (!device) device = std::make_shared<Device>(found.id, found.info, context);
  opened[{found.id, context}] = opened[{found.id, device->context()}] = device;
  return device;
}

Device::Device(cl_device_id id, DeviceInfo description, cl_context given)
    : id_(id), info_(std::move(description)), limits_(read_limits(id)) {
  if (given != nullptr) check(driver().RetainContext(given), "keep a context");
  context_.reset(given != nullptr ? given
                                  : created("open the device", driver().CreateContext, nullptr, 1U,
                                            &id_, nullptr, nullptr));
  queue_ = make_queue(false);
  // Khronos's shuffles and dot products are part of later versions of the language.
  const bool is_new = info_.driver >= "OpenCL 3";
  for (Dialect* dialect : {&limits_.shuffles, &limits_.dot_products}) {
    if (*dialect == Dialect::khronos && !is_new) *dialect = Dialect::absent;
  }
  build_options_ =
      text("-cl-std=CL{} -w{}",
           limits_.shuffles == Dialect::khronos || limits_.dot_products == Dialect::khronos ? "3.0"
                                                                                            : "1.2",
           limits_.divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
  const auto import_for = [&](std::string_view extension) -> Import {
    if (!has_extension(id, extension)) return nullptr;
    return reinterpret_cast<Import>(driver().GetExtensionFunctionAddressForPlatform(
        of_device<cl_platform_id>(id, CL_DEVICE_PLATFORM), "clImportMemoryARM"));
  };
  import_host_memory = import_for("cl_arm_import_memory_host");
  import_dma_buf = import_for("cl_arm_import_memory_dma_buf");
}

std::string Device::identity() const {
  return text("{}\n{}\n{}\n{}\n", info_.name, info_.platform, info_.driver, build_options_);
}

QueueHandle Device::make_queue(bool profiling) const {
  return QueueHandle(created("make a queue", driver().CreateCommandQueue, context_.get(), id_,
                             profiling ? CL_QUEUE_PROFILING_ENABLE : 0));
}

ProgramHandle Device::from_binary(const std::string& binary) const {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  ProgramHandle program(
      driver().CreateProgramWithBinary(context_.get(), 1, &id_, &size, &bytes, nullptr, &status));
  if (status == CL_SUCCESS)
    status =
        driver().BuildProgram(program.get(), 1, &id_, build_options_.c_str(), nullptr, nullptr);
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
      driver().BuildProgram(program.get(), 1, &id_, build_options_.c_str(), nullptr, nullptr);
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
