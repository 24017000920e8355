#include "backends/opencl/tuning.h"

#include <algorithm>
#include <cstring>

#include "backends/opencl/executable.h"
#include "backends/opencl/scalars.h"

namespace fuselet::opencl {
namespace {

constexpr size_t most_candidates = 16;
constexpr int runs = 7;

/// Gives each argument a buffer of its own. Their bytes are small and ordinary as any type.
Executable::Launch stand_in(const Kernel& kernel, const std::string& function, const Target& target,
                            const Fusion& fusion, std::vector<MemoryHandle>& buffers) {
  Executable::Launch launch{
      function, {}, static_cast<size_t>(kernel.groups), static_cast<size_t>(kernel.group_size)};
  for (const Argument& argument : kernel.arguments) {
    launch.arguments.push_back({{}, buffers.size(), argument.offset});
    const Buffer content(
        padded_bytes(argument.value ? fusion.bytes(argument.value) : argument.table.bytes + 16));
    std::memset(content.data(), argument.table.fill ? 0 : 0x3c, content.size());
    if (argument.table.fill) argument.table.fill(content.data());
    buffers.push_back(target.device->allocate(content.size(), content.data()));
  }
  return launch;
}

/// The seconds of each kernel's quickest run, or infinity if the device cannot run it.
std::vector<double> measure(const std::vector<Kernel>& kernels, const Target& target,
                            const Fusion& fusion) {
  std::string source = preamble(target.limits.divides_exactly);
  for (size_t i = 0; i < kernels.size(); ++i) source += kernels[i].source(text("k{}", i));
  const ProgramHandle program = target.device->build(source, DiskCache({}));
  const QueueHandle queue = target.device->make_queue(true);
  std::vector<double> times;
  for (const Kernel& kernel : kernels) {
    std::vector<MemoryHandle> buffers;
    const Executable::Launch launch =
        stand_in(kernel, text("k{}", times.size()), target, fusion, buffers);
    const KernelHandle bound = make_kernel(program.get(), launch, buffers);
    double& best = times.emplace_back(std::numeric_limits<double>::infinity());
    if (target.device->largest_group(bound.get()) < kernel.group_size) continue;
    std::vector<EventHandle> events(runs);
    for (EventHandle& event : events) enqueue(queue.get(), bound.get(), launch, &event);
    check(driver().Finish(queue.get()), "run a kernel");
    for (const EventHandle& event : events) best = std::min(best, seconds_of(event));
  }
  return times;
}

}  // namespace

Kernel tuned_kernel(const Target& target, const ProductShape& shape,
                    FunctionRef<Kernel(const Tiling&)> write, const Fusion& fusion) {
  std::vector<Tiling> tilings = ranked_tilings(*target.family, target.limits, shape);
  Kernel usual = write(tilings[0]);
  // The usual kernel's source says all there is to say about the work.
  const std::string key =
      text("tiling {:016x}\n{}", Digest().add(usual.text).value(), target.device->identity());
  if (const std::optional<std::string> stored = target.cache.get(key)) {
    const auto found =
        std::ranges::find(tilings, *stored, [](const Tiling& tiling) { return to_text(tiling); });
    if (found != tilings.end()) return found == tilings.begin() ? usual : write(*found);
  }
  if (!target.tunes) return usual;

  tilings.resize(std::min(tilings.size(), most_candidates));
  std::vector<Kernel> kernels;
  kernels.reserve(tilings.size());
  for (const Tiling& tiling : tilings) kernels.push_back(write(tiling));
  const std::vector<double> times = measure(kernels, target, fusion);
  const auto best = std::ranges::min_element(times) - times.begin();
  require(target.cache.put(key, to_text(tilings[best])),
          "tuning cannot store its choices in \"{}\"; set FUSELET_CACHE_DIR to a folder that can "
          "be written",
          target.cache.folder().string());
  return kernels[best];
}

}  // namespace fuselet::opencl
