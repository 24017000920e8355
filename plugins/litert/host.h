// The structs of LiteRT's C interface that a delegate needs, as they lie in memory since TensorFlow
// Lite 2.14. The names are ours. A struct that only the host makes ends after the last member used.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace fuselet::plugin::litert {

// The host's enums are as wide as an int.
// NOLINTBEGIN(performance-enum-size)
enum class Status : int { ok = 0, error = 1 };

enum class Allocation : int {
  /// Constant elements, which are usually in the model's mapped file.
  read_only = 1,
  /// On the heap. A node sizes it during a run.
  dynamic = 4,
};

enum class QuantizationKind : int { none = 0, affine = 1, blockwise = 2 };
// NOLINTEND(performance-enum-size)

/// A length, which the elements follow.
template <class T>
struct Array {
  int size;
};
using Ints = Array<int>;

/// Empty for null.
template <class T>
std::span<const T> elements(const Array<T>* array) {
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<std::size_t>(array->size)};
}

struct AffineQuantization {
  const Array<float>* scales;
  const Ints* zero_points;
  std::int32_t axis;
};

struct BlockwiseQuantization {
  /// Positions among the tensors.
  std::int32_t scales;
  std::int32_t zero_points;
  std::int32_t block_size;
};

struct SparseLevel {
  int is_compressed;
  int extent;
  const Ints* segments;
  const Ints* indices;
};

struct Sparsity {
  const Ints* order;
  const Ints* block_axes;
  const SparseLevel* levels;
  int level_count;
};

struct Tensor {
  int type;
  void* data;
  const Ints* shape;
  float scale;
  std::int32_t zero_point;
  Allocation allocation;
  std::size_t bytes;
  const void* file;
  const char* name;
  void* delegate;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  struct {
    QuantizationKind kind;
    const void* parameters;
  } quantization;
  const Sparsity* sparsity;
  /// As `shape`, with -1 for each extent that may vary. Null or empty if none does.
  const Ints* shape_signature;
};

struct Node {
  /// Positions among the tensors, or -1 for an operand that is left out.
  const Ints* inputs;
  const Ints* outputs;
  const Ints* intermediates;
  const Ints* temporaries;
  /// What `Registration::init` returned.
  void* state;
  /// The parameters of a builtin operator, as a struct for each.
  const void* parameters;
  const void* custom_options;
  int custom_options_size;
};

struct Context;

/// An operator's implementation.
struct Registration {
  void* (*init)(Context*, const char* buffer, std::size_t length) = nullptr;
  void (*free)(Context*, void* state) = nullptr;
  /// Called whenever an input's shape may have changed.
  Status (*prepare)(Context*, Node*) = nullptr;
  Status (*invoke)(Context*, Node*) = nullptr;
  const char* (*profiling_string)(const Context*, const Node*) = nullptr;
  std::int32_t builtin_code = 0;
  const char* custom_name = nullptr;
  int version = 0;
  void* external = nullptr;
  void* async_kernel = nullptr;
  std::uint64_t in_place = 0;
};

struct Delegate {
  void* data = nullptr;
  /// Called for each subgraph.
  Status (*prepare)(Context*, Delegate*) = nullptr;
  void* copy_from_buffer = nullptr;
  void* copy_to_buffer = nullptr;
  void* free_buffer = nullptr;
  /// The lowest bit allows tensors whose shapes are known only in a run.
  std::int64_t flags = 1;
  void* opaque_builder = nullptr;
};

/// One part of a subgraph that a delegate's kernel replaces. `Registration::init` gets it.
struct Partition {
  Delegate* delegate;
  const Ints* nodes;
  const Ints* inputs;
  const Ints* outputs;
};

/// One subgraph.
struct Context {
  std::size_t tensor_count;
  Status (*execution_plan)(Context*, Ints** nodes);
  Tensor* tensors;
  void* implementation;
  /// Takes over `shape`, which it frees with `free`.
  Status (*resize_tensor)(Context*, Tensor*, Ints* shape);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*find_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const Ints* nodes, Delegate*);
  /// -1 leaves the choice to the kernel.
  int threads;
  void* get_external_context;
  void* set_external_context;
  bool allows_fp16;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_invoke;
  void* request_scratch_buffer;
  void* get_scratch_buffer;
  void* resize_tensor_explicitly;
  /// The result lasts until the next call.
  Status (*preview_partitions)(Context*, const Ints* nodes, Partition** partitions, int* count);
};

}  // namespace fuselet::plugin::litert
