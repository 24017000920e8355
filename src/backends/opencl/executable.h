// A plan's kernels, compiled and with a place for every argument, and how a session runs them.
#pragma once

#include "backends/backend.h"
#include "backends/opencl/device.h"
#include "backends/opencl/kernel.h"

namespace fuselet::opencl {

/// Shared between sessions.
struct Executable {
  struct Place {
    /// A table's, or else null for the session's arena with the number `arena`.
    std::shared_ptr<const MemoryHandle> table{};
    size_t arena = 0;
    int64_t offset = 0;
  };

  struct Launch {
    std::string function{};
    std::vector<Place> arguments{};
    size_t groups = 1;
    size_t group_size = 1;
    /// The file's nodes, for errors.
    std::string label{};
  };

  struct Transfer {
    Place place;
    int64_t bytes = 0;
  };

  struct Stage {
    std::vector<Transfer> uploads{};
    std::vector<Transfer> downloads{};
    /// Its launches.
    size_t first = 0;
    size_t last = 0;
    /// Whether any of them may report a `Fault`.
    bool checks = false;
  };

  std::shared_ptr<const Device> device{};
  ProgramHandle program{};
  /// In bytes.
  Ints arenas{};
  std::vector<Launch> launches{};
  std::vector<Stage> stages{};
  /// A `Fault` for each launch, if any stage checks.
  Place faults{};
};

std::unique_ptr<Step> make_stage_step(std::shared_ptr<const Executable> executable, size_t stage);

/// A kernel object with its arguments set.
KernelHandle make_kernel(cl_program program, const Executable::Launch& launch,
                         std::span<const MemoryHandle> arenas);
/// `event` may be null.
void enqueue(cl_command_queue queue, cl_kernel kernel, const Executable::Launch& launch,
             EventHandle* event);
/// By the device's timers, for a finished command of a profiling queue.
double seconds_of(const EventHandle& event);

}  // namespace fuselet::opencl
