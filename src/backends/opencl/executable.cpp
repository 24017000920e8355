#include "backends/opencl/executable.h"

#include <algorithm>
#include <map>

namespace fuselet::opencl {
namespace {

/// One session's queue and memory, and its kernel objects for each plan that it has run.
class Queue final : public DeviceState {
 public:
  struct Binding {
    std::vector<KernelHandle> kernels{};
    std::vector<Fault> faults;
  };

  ~Queue() override { wait_quietly(); }

  Binding& binding_for(const std::shared_ptr<const Executable>& executable, bool profiling) {
    if (!queue_ || profiling != profiles_) queue_ = executable->device->make_queue(profiling);
    profiles_ = profiling;
    if (const auto found = bindings_.find(executable); found != bindings_.end())
      return found->second;

    std::erase_if(bindings_, [](const auto& entry) { return entry.first.expired(); });
    arenas_.resize(std::max(arenas_.size(), executable->arenas.size()));
    sizes_.resize(arenas_.size());
    for (size_t i = 0; i < executable->arenas.size(); ++i) {
      if (sizes_[i] >= executable->arenas[i]) continue;
      bindings_.clear();
      sizes_[i] = 0;
      arenas_[i].reset();
      arenas_[i] = executable->device->allocate(executable->arenas[i]);
      sizes_[i] = executable->arenas[i];
    }
    Binding binding{.faults = std::vector<Fault>(executable->launches.size())};
    for (const Executable::Launch& launch : executable->launches)
      binding.kernels.push_back(make_kernel(executable->program.get(), launch, arenas_));
    return bindings_[executable] = std::move(binding);
  }

  [[nodiscard]] cl_command_queue get() const { return queue_.get(); }

  void write(const Executable::Transfer& to, const void* from) const {
    check(driver().EnqueueWriteBuffer(get(), arenas_[to.place.arena].get(), CL_FALSE,
                                      to.place.offset, to.bytes, from, 0, nullptr, nullptr),
          "copy to the device");
  }
  void read(const Executable::Transfer& from, void* to) const {
    check(driver().EnqueueReadBuffer(get(), arenas_[from.place.arena].get(), CL_FALSE,
                                     from.place.offset, from.bytes, to, 0, nullptr, nullptr),
          "copy from the device");
  }
  /// After another error, which is the one to report.
  void wait_quietly() const {
    if (queue_ && !is_orphaned()) driver().Finish(get());
  }

 private:
  QueueHandle queue_;
  bool profiles_ = false;
  std::vector<MemoryHandle> arenas_;
  Ints sizes_;
  std::map<std::weak_ptr<const Executable>, Binding, std::owner_less<>> bindings_;
};

class StageStep final : public Step {
 public:
  StageStep(std::shared_ptr<const Executable> executable, size_t number)
      : executable_(std::move(executable)), stage_(executable_->stages[number]) {}

  void run(const StepContext& context) const override {
    if (!*context.device) *context.device = std::make_unique<Queue>();
    auto& queue = static_cast<Queue&>(**context.device);
    Queue::Binding& binding = queue.binding_for(executable_, !context.seconds.empty());
    std::vector<EventHandle> events(context.seconds.size());
    try {
      submit(context, queue, binding, events);
    } catch (const Error&) {
      // What was submitted still refers to the caller's memory.
      queue.wait_quietly();
      throw;
    }
    check(driver().Finish(queue.get()), "run the kernels");
    for (size_t i = 0; i < events.size(); ++i) context.seconds[i] += seconds_of(events[i]);
    for (size_t i = stage_.first; stage_.checks && i < stage_.last; ++i) {
      const auto [extent, index] = binding.faults[i];
      if (extent == 0) continue;
      require(index >= 0 || index < -extent, "{}: the index {} is negative",
              executable_->launches[i].label, index);
      fail("{}: the index {} is outside an axis of extent {}", executable_->launches[i].label,
           index, extent);
    }
  }

 private:
  void submit(const StepContext& context, const Queue& queue, Queue::Binding& binding,
              std::vector<EventHandle>& events) const {
    for (size_t i = 0; i < stage_.uploads.size(); ++i)
      queue.write(stage_.uploads[i], context.inputs[i].data);
    const Executable::Transfer faults{executable_->faults,
                                      std::ssize(binding.faults) * int64_t{sizeof(Fault)}};
    if (stage_.checks) {
      std::ranges::fill(binding.faults, Fault{});
      queue.write(faults, binding.faults.data());
    }
    for (size_t i = stage_.first; i < stage_.last; ++i) {
      enqueue(queue.get(), binding.kernels[i].get(), executable_->launches[i],
              events.empty() ? nullptr : &events[i - stage_.first]);
    }
    for (size_t i = 0; i < stage_.downloads.size(); ++i)
      queue.read(stage_.downloads[i], context.outputs[i].data);
    if (stage_.checks) queue.read(faults, binding.faults.data());
  }

  std::shared_ptr<const Executable> executable_;
  const Executable::Stage& stage_;
};

}  // namespace

std::unique_ptr<Step> make_stage_step(std::shared_ptr<const Executable> executable, size_t stage) {
  return std::make_unique<StageStep>(std::move(executable), stage);
}

KernelHandle make_kernel(cl_program program, const Executable::Launch& launch,
                         std::span<const MemoryHandle> arenas) {
  KernelHandle kernel(
      created("make a kernel", driver().CreateKernel, program, launch.function.c_str()));
  const auto count = static_cast<cl_uint>(launch.arguments.size());
  for (cl_uint i = 0; i < count; ++i) {
    const Executable::Place& place = launch.arguments[i];
    cl_mem memory = (place.table ? *place.table : arenas[place.arena]).get();
    const auto words = static_cast<cl_uint>(place.offset / 4);
    check(driver().SetKernelArg(kernel.get(), i, sizeof(cl_mem), static_cast<const void*>(&memory)),
          "set an argument");
    check(driver().SetKernelArg(kernel.get(), count + i, sizeof(words), &words), "set an argument");
  }
  return kernel;
}

void enqueue(cl_command_queue queue, cl_kernel kernel, const Executable::Launch& launch,
             EventHandle* event) {
  const size_t items = launch.groups * launch.group_size;
  cl_event made = nullptr;
  const cl_int status =
      driver().EnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &launch.group_size, 0,
                                    nullptr, event != nullptr ? &made : nullptr);
  if (status != CL_SUCCESS) check(status, "start the kernel of " + launch.label);
  if (event != nullptr) event->reset(made);
}

double seconds_of(const EventHandle& event) {
  const auto time = [&](cl_profiling_info which) {
    return property<cl_ulong>(driver().GetEventProfilingInfo, event.get(), which);
  };
  return static_cast<double>(time(CL_PROFILING_COMMAND_END) - time(CL_PROFILING_COMMAND_START)) *
         1e-9;
}

}  // namespace fuselet::opencl
