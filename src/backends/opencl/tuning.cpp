#include "backends/opencl/tuning.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "backends/opencl/code/scalars.h"
#include "backends/opencl/run/launcher.h"

namespace fuselet::opencl {
namespace {

constexpr size_t most_candidates = 16;
constexpr int runs = 7;

/// A buffer for one argument, as large as the shapes at hand need. Its bytes are small and ordinary
/// as any type.
Memory::Ptr stand_in(const Argument& argument, const Target& target, const Fusion& fusion) {
  const std::vector<std::byte> made =
      argument.table.for_shapes ? argument.table.for_shapes({}) : std::vector<std::byte>();
  const Buffer content(padded_bytes(argument.value ? fusion.bytes(argument.value).seen()
                                                   : argument.table.bytes + std::ssize(made) + 16));
  std::memset(content.data(), argument.table.fill ? 0 : 0x3c, content.size());
  std::ranges::copy(made, content.data());
  if (argument.table.fill) argument.table.fill(content.data());
  return Memory::allocate(target.device, content.size(), content.data());
}

/// The seconds of each kernel's quickest run, or infinity if the device cannot run it.
std::vector<double> measure(const std::vector<Kernel>& kernels, const Target& target,
                            const Fusion& fusion) {
  std::vector<std::string> sources;
  sources.reserve(kernels.size());
  for (const Kernel& kernel : kernels)
    sources.push_back(kernel.source(function_name(sources.size())));
  const Programs programs(sources, target, DiskCache({}));
  const QueueHandle queue = target.device->make_queue(true);
  std::map<std::pair<uint64_t, size_t>, Memory::Ptr> buffers;
  std::vector<double> times;
  for (const Kernel& kernel : kernels) {
    const Executable::Launch launch{
        .function = times.size(),
        .arguments = std::vector<Executable::Place>(kernel.arguments.size()),
        .extents = kernel.extents,
        .groups = kernel.groups,
        .group_size = static_cast<size_t>(kernel.group_size)};
    Launcher launcher(programs, launch);
    launcher.bind({});
    for (size_t i = 0; const Argument& argument : kernel.arguments) {
      Memory::Ptr& buffer =
          buffers[{argument.table.key.value(), argument.value ? argument.value.index() + 1 : 0}];
      if (!buffer) buffer = stand_in(argument, target, fusion);
      launcher.point(i++, *buffer, argument.offset);
    }
    double& best = times.emplace_back(std::numeric_limits<double>::infinity());
    if (target.device->largest_group(launcher.kernel()) < kernel.group_size) continue;
    std::vector<EventHandle> events(runs);
    for (EventHandle& event : events) launcher.enqueue(queue.get(), &event);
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
