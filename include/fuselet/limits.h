// What a model may ask for. One that goes past a limit is refused, with the limit's name.
#pragma once

#include <fuselet/error.h>

#include <cstdint>
#include <string_view>

namespace fuselet {

struct FUSELET_API Limits {
  /// Axes of a tensor, up to 64.
  std::int64_t max_rank = 32;
  /// Nodes of a file, with a function's counted for each call. Also those that one operator
  /// expands into, where their number follows from the file.
  std::int64_t max_nodes = 500'000;
  /// Subgraphs and functions within each other, up to 256.
  std::int64_t max_nesting = 64;
  /// One constant that is computed from others while a run is planned.
  std::int64_t max_folded_bytes = std::int64_t{1} << 31;
  /// The weights, tensors and plans of a model and all of its sessions. 0 means what the process
  /// may have: the least of the machine's memory, its control group's, and its resource limits.
  std::int64_t max_memory_bytes = 0;

  /// Sets the member of that name. Throws `Error` if there is none.
  void set(std::string_view name, std::int64_t value);
};

}  // namespace fuselet
