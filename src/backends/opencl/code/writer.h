// Writes one kernel. Reading a value gives a load if it lies in memory, and otherwise the code that
// computes that element, which is all the fusion before and after an anchor.
#pragma once

#include <map>
#include <set>

#include "backends/opencl/code/kernel.h"
#include "backends/opencl/code/scalars.h"
#include "backends/opencl/fusion.h"

namespace fuselet::opencl {

/// An element of a value, which only has to exist under its guard.
struct Spot {
  Index at;
  Guard guard{};
};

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
  /// Gives 0 where the guard fails. `pointer` is one of the names that this class gives.
  Scalar load(const std::string& pointer, DataType dtype, const Index& at, const Guard& guard);

  /// The name of a pointer to a value that lies in memory as it is, as a stage's uploads do.
  std::string pointer_to(Value value) { return pointer_to(value, value.dtype(), 0, false); }
  std::string pointer_to(const Table& table, DataType dtype);
  /// The name of a pointer to global memory that lasts while the anchor's kernels run.
  std::string scratch(int number, std::string_view type, Extent bytes);

  /// Where some elements lie in memory as one aligned run of 32-bit words, if they do. They must be
  /// stored as `dtype`.
  struct Words {
    std::string pointer;
    Index first;
    Guard guard;
  };
  std::optional<Words> words_of(Value value, DataType dtype, std::span<const Spot> elements);

  /// An index that is data, counted from the front. One outside `extent` is reported, and gives 0.
  Index checked(const Scalar& index, Extent extent, bool may_be_negative, const Guard& guard);

  /// One of the anchor's. Without a value, it is read.
  struct Element {
    Index at;
    Guard guard{};
    Scalar value{};
  };
  /// Stores all that follows from these elements. `base` is as for `read`.
  void finish(std::span<const Element> elements, int64_t base = 0);
  /// Stores one element of an anchor that `stands_alone`.
  void write(Value output, const Index& at, const Scalar& element);

  /// The work-item's place in its group, and the group's place. Both set the kernel's sizes.
  Index local_index(int64_t group_size);
  Index group_index(Extent groups);

  Kernel kernel(std::string name) &&;

  const Target& target;
  const Fusion& fusion;
  const Group& group;
  const Node& anchor;
  Code code;
  /// Of the row that `group.normalization` takes: its mean, and one over its deviation.
  struct Moments {
    Scalar mean;
    Scalar scale;
  } moments;
  /// For the body of a `Scan`: how to read those of its values that are not computed on the spot.
  std::map<size_t, std::function<Scalar(const Index&, const Guard&)>> body_values;

 private:
  /// The name of a pointer to the argument.
  std::string bind(const Argument& argument, std::string_view type, bool writes);
  std::string pointer_to(Value value, DataType dtype, int64_t base, bool writes);
  [[nodiscard]] bool is_in_body(Value value) const;
  [[nodiscard]] bool is_in_memory(Value value) const;
  [[nodiscard]] DataType stored_as(Value value, DataType dtype) const;
  void store(Value value, std::span<const Element> elements, int64_t base);
  void store(const std::string& pointer, DataType dtype, const Index& at,
             std::span<const Scalar> results);

  Kernel kernel_;
  std::vector<std::string> pointer_types_;
  std::set<const Node*> computed_;
};

}  // namespace fuselet::opencl
