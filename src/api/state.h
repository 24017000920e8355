// What the public handles hold.
#pragma once

#include <fuselet/fuselet.h>

#include "runtime/executor.h"

namespace fuselet {

struct Model::State {
  State(Module module, PlanOptions options, int thread_count);

  /// Throws if there is no such signature. The main graph has the empty name.
  [[nodiscard]] const EntryPoint& entry_point(std::string_view signature) const;

  /// That under which the model was made.
  BudgetPtr budget = current_budget();
  Program program;
  int threads;
  /// The module's, with the outputs' shapes filled in where they are certain.
  std::vector<EntryPoint> entry_points;
  /// At the start of a session.
  std::vector<HeldTensor> variables;
};

struct Session::State {
  explicit State(std::shared_ptr<const Model::State> shared)
      : model(std::move(shared)), executor(model->program, model->threads) {}

  std::shared_ptr<const Model::State> model;
  Executor executor;
  std::vector<HeldTensor> variables;

  // Kept between runs for their capacity.
  std::vector<HeldTensor> new_variables;
  Types input_types;
  std::vector<Slot> arguments;
  std::vector<std::span<std::byte>> targets;
  std::vector<TensorView> outputs;
};

/// The position of `name` among the inputs or outputs, as `kind` says. Throws if it is not there.
size_t position_of(const std::string& name, const std::vector<TensorInfo>& tensors,
                   std::string_view kind);

/// As one element must be.
inline bool is_aligned(const void* data, DataType dtype) {
  const size_t alignment = std::min(size_of(dtype) / (is_complex(dtype) ? 2 : 1), alignof(double));
  return (reinterpret_cast<uintptr_t>(data) & (alignment - 1)) == 0;
}

/// Throws unless an input may have this shape.
void check_shape(const TensorInfo& input, const Shape& shape);

}  // namespace fuselet
