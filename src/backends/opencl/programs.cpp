#include "backends/opencl/programs.h"

#include <future>

#include "backends/opencl/code/preamble.h"
#include "base/text.h"

namespace fuselet::opencl {

std::string function_name(size_t function) { return text("k{}", function); }

Programs::Programs(std::span<const std::string> sources, const Target& target,
                   const DiskCache& cache) {
  // Each program has a fixed cost. The number ignores the threads, so that the cache serves any.
  constexpr size_t kernels_worth_a_program = 6;
  constexpr size_t most_programs = 8;
  const size_t count =
      target.limits.compiles_in_parallel && target.device->info().is_gpu
          ? std::clamp<size_t>(sources.size() / kernels_worth_a_program, 1, most_programs)
          : 1;
  std::vector<std::string> joined(count);
  for (size_t i = 0; i < sources.size(); ++i) joined[i % count] += sources[i];
  programs_.resize(count);
  const size_t threads = std::min<size_t>(target.threads, count);
  std::vector<std::future<void>> builds;
  for (size_t thread = 0; thread < threads; ++thread) {
    builds.push_back(
        std::async(thread == 0 ? std::launch::deferred : std::launch::async, [&, thread] {
          for (size_t i = thread; i < count; i += threads)
            programs_[i] = target.device->build(with_preamble(joined[i], target.limits), cache);
        }));
  }
  for (std::future<void>& build : builds) build.get();
}

KernelHandle Programs::make_kernel(size_t function) const {
  return KernelHandle(created("make a kernel", driver().CreateKernel,
                              programs_[function % programs_.size()].get(),
                              function_name(function).c_str()));
}

}  // namespace fuselet::opencl
