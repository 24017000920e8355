// A generated kernel, and what its parameters stand for.
#pragma once

#include <algorithm>
#include <functional>

#include "base/digest.h"
#include "base/shape_family.h"
#include "base/text.h"
#include "graph/graph.h"

namespace fuselet::opencl {

/// Kernels load whole fours of elements, and do so quickest from the start of a cache line. So
/// every buffer goes on to a multiple of this.
constexpr int64_t padded_bytes(int64_t bytes) { return round_up(bytes, 256); }

/// Bytes that the host prepares.
struct Table {
  Digest key{};
  int64_t bytes = 0;
  /// Gets zeros to write over.
  std::function<void(std::byte*)> fill{};
  /// In place of those two, for a table that is made anew for each shape.
  std::function<std::vector<std::byte>(const Binding&)> for_shapes{};
};

/// The table of `elements`.
template <class T>
Table table_of(std::vector<T> elements) {
  const std::span bytes = std::as_bytes(std::span(elements));
  return {Digest().add(bytes), std::ssize(bytes), [kept = std::move(elements)](std::byte* to) {
            std::ranges::copy(std::as_bytes(std::span(kept)), to);
          }};
}

/// Where a kernel reports an index that is out of range. `is_found` stays 0 if none is.
struct Fault {
  int32_t is_found = 0;
  int32_t extent = 0;
  int64_t index = 0;
};

/// Each is a buffer and an offset in it, which is passed in 32-bit words, so that layers of one
/// shape share a kernel.
struct Argument {
  enum class Kind : uint8_t { tensor, table, scratch, fault };

  Kind kind = Kind::tensor;
  Value value{};
  Table table{};
  int64_t offset = 0;
  /// The kernels of one anchor share the scratch of the same number.
  int scratch_number = 0;
  Extent scratch_bytes = 0;
};

struct Kernel {
  std::string name{};
  /// From its parameters on.
  std::string text{};
  std::vector<Argument> arguments{};
  /// The parameters that follow those of the arguments.
  Extents extents{};
  Extent groups = 1;
  int64_t group_size = 1;
  const Node* anchor = nullptr;
  /// All that it computes, in order.
  std::vector<const Node*> nodes{};

  [[nodiscard]] std::string source(std::string_view function) const {
    return fuselet::text("kernel __attribute__((reqd_work_group_size({}, 1, 1)))\nvoid {}{}",
                         group_size, function, text);
  }
};

}  // namespace fuselet::opencl
