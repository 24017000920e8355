// A plan's kernels, compiled and with a place for every argument. Sessions share it.
#pragma once

#include <functional>

#include "backends/opencl/device/memory.h"
#include "backends/opencl/programs.h"
#include "base/arena.h"
#include "base/shape_family.h"

namespace fuselet::opencl {

struct Executable {
  /// Memory that each session provides: a tensor, some scratch, or a table for its shapes.
  struct Block {
    /// In the arenas. 0 for the blocks with a buffer of their own.
    Extent bytes = 0;
    /// The first and the last launch that use it.
    size_t first = 0;
    size_t last = 0;
    std::function<std::vector<std::byte>(const Binding&)> make_table{};
  };

  struct Place {
    /// If null, it is in `block`.
    Memory::Ptr table{};
    size_t block = 0;
    int64_t offset = 0;
  };

  struct Launch {
    size_t function = 0;
    std::vector<Place> arguments{};
    Extents extents{};
    Extent groups = 1;
    size_t group_size = 1;
    /// The file's nodes, for errors.
    std::string label{};
  };

  struct Transfer {
    size_t block = 0;
    /// Kernels read whole pieces of so many bytes, from a multiple of that.
    int64_t piece = 16;
    /// Whether it is both uploaded and downloaded.
    bool is_updated = false;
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

  /// It has a `Fault` for each launch.
  static constexpr size_t fault_block = 0;

  std::shared_ptr<const Device> device{};
  Programs programs{};
  std::vector<Block> blocks{1};
  std::vector<Launch> launches{};
  std::vector<Stage> stages{};
  /// Of one arena.
  int64_t most_bytes = 0;
};

}  // namespace fuselet::opencl
