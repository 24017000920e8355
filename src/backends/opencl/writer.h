// Writes one kernel. Reading a value gives a load if it lies in memory, and otherwise the code that
// computes that element, which is all the fusion before and after an anchor.
#pragma once

#include <set>

#include "backends/opencl/fusion.h"
#include "backends/opencl/kernel.h"
#include "backends/opencl/scalars.h"

namespace fuselet::opencl {

class Writer {
 public:
  Writer(const Target& for_target, const Fusion& of_fusion, const Group& of_group)
      : target(for_target), fusion(of_fusion), group(of_group), anchor(*of_group.anchor) {}

  /// The element at `base + at`, which only has to exist under `guard`. Where `base` moves a
  /// pointer, it stays out of the source.
  Scalar read(Value value, const Index& at, const Guard& guard = {}, int64_t base = 0);
  /// Reads one element, with 0 where the guard fails.
  Scalar read_or_zero(Value value, const Index& at, const Guard& guard);

  /// Gives 0 where the guard fails.
  Scalar read(const Table& table, DataType dtype, const Index& at, const Guard& guard = {});
  /// The name of a pointer to a value that lies in memory as it is, as a stage's uploads do.
  std::string pointer_to(Value value) { return pointer_to(value, value.dtype(), 0, false); }
  /// The name of a pointer to global memory that lasts while the kernel runs.
  std::string scratch(std::string_view type, int64_t bytes);

  /// An index that is data, counted from the front. One outside `extent` is reported, and gives 0.
  Index checked(const Scalar& index, int64_t extent, bool may_be_negative, const Guard& guard);

  /// One of the anchor's. Without a value, it is read.
  struct Element {
    Index at;
    Guard guard{};
    Scalar value{};
  };
  /// Stores all that follows from these elements. `base` is as for `read`.
  void finish(std::span<const Element> elements, int64_t base = 0);

  /// The work-item's place in its group, and the group's place. Both set the kernel's sizes.
  Index local_index(int64_t group_size);
  Index group_index(int64_t groups);

  Kernel kernel(std::string name) &&;

  const Target& target;
  const Fusion& fusion;
  const Group& group;
  const Node& anchor;
  Code code;

 private:
  /// The name of a pointer to the argument.
  std::string bind(const Argument& argument, std::string_view type, bool writes);
  std::string pointer_to(Value value, DataType dtype, int64_t base, bool writes);
  [[nodiscard]] bool is_in_memory(Value value) const;
  Scalar load(const std::string& pointer, DataType dtype, const Index& at, const Guard& guard);
  void store(Value value, std::span<const Element> elements, int64_t base);

  Kernel kernel_;
  std::vector<std::string> pointer_types_;
  std::set<const Node*> computed_;
};

/// The table of `elements`.
template <class T>
Table table_of(std::vector<T> elements) {
  const std::span bytes = std::as_bytes(std::span(elements));
  return {Digest().add(bytes), std::ssize(bytes), [kept = std::move(elements)](std::byte* to) {
            std::ranges::copy(std::as_bytes(std::span(kept)), to);
          }};
}

}  // namespace fuselet::opencl
