// A generated kernel, and what its parameters stand for.
#pragma once

#include <functional>

#include "base/digest.h"
#include "graph/graph.h"

namespace fuselet::opencl {

/// Kernels load whole fours of elements, so every buffer goes on to a multiple of this.
constexpr int64_t padded_bytes(int64_t bytes) { return round_up(bytes, 64); }

/// Bytes that the host prepares once.
struct Table {
  Digest key{};
  int64_t bytes = 0;
  /// Gets zeros to write over.
  std::function<void(std::byte*)> fill{};
};

/// Where a kernel reports an index that is out of range. `extent` stays 0 if none is.
struct Fault {
  int64_t extent = 0;
  int64_t index = 0;
};

/// Each is a buffer and an offset in it, which is passed in 32-bit words, so that layers of one
/// shape share a kernel.
struct Argument {
  enum class Kind : uint8_t { tensor, table, scratch, fault };

  Kind kind = Kind::tensor;
  /// For a tensor.
  Value value{};
  /// For scratch, only its size counts.
  Table table{};
  int64_t offset = 0;
};

struct Kernel {
  std::string name{};
  /// From its parameters on.
  std::string text{};
  std::vector<Argument> arguments{};
  int64_t groups = 1;
  int64_t group_size = 1;
  /// All that it computes, in order.
  std::vector<const Node*> nodes{};

  [[nodiscard]] std::string source(std::string_view function) const {
    return fuselet::text("kernel __attribute__((reqd_work_group_size({}, 1, 1)))\nvoid {}{}",
                         group_size, function, text);
  }
};

}  // namespace fuselet::opencl
