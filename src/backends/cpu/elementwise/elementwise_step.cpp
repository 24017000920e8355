#include "backends/cpu/elementwise/vector_program.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "base/odometer.h"
#include "ops/math/elementwise.h"

namespace fuselet::cpu {
namespace {

/// Sees the output as matrices of rows and columns, and each input as strides through those.
class ElementwiseStep final : public OpenStep<ElementwiseStep> {
 public:
  ElementwiseStep(const Node& node, VectorProgram program) : program_(std::move(program)) {
    const Value y = node.outputs[0];
    Extents outer = y.shape();
    output_size_ = element_size(y);
    // Columns of one element would starve the vectors.
    while (!outer.empty() && outer.back() == 1) outer.pop_back();
    takes_pitch_ = y.rank() > 0 && outer.size() == y.shape().size();
    if (outer.empty()) outer = {1};
    const size_t row_axes = outer.size() - 1;
    columns_ = outer.back();
    outer.pop_back();
    std::vector<Extents> strides;
    for (const Value input : node.inputs) {
      Extents shape = input.shape();
      shape.insert(shape.begin(), y.rank() - input.rank(), 1);
      dense_.push_back(row_axes < shape.size() && shape[row_axes] != 1);
      shape.resize(row_axes);
      strides.push_back(broadcast_strides(shape, outer));
    }
    merge_axes(outer, strides, 1);
    strides_.assign(strides.begin(), strides.end());
    rows_ = outer.back();
    outer.pop_back();
    outer_ = outer;
  }

  [[nodiscard]] bool takes_pitch() const { return takes_pitch_; }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, outer_, rows_, columns_);
    for (BoundExtents& strides : strides_) strides.bind(binding);
    return {program_.scratch_bytes()};
  }

  void run(const StepContext& context) const override {
    const int64_t size = product(outer_, 0, outer_.size()) * rows_ * columns_;
    const int64_t cycles = size * std::ssize(program_.operations) / 4;
    if (columns_ * 16 <= size) {
      return for_ranges(
          context, size / columns_, 1, cycles, [&](int64_t first, int64_t last, int thread) {
            for_row_parts(first, last, rows_, [&](int64_t matrix, int64_t top, int64_t bottom) {
              run_block(context, matrix, top, bottom - top, 0, columns_, thread);
            });
          });
    }
    for_ranges(context, columns_, buffer_alignment, cycles,
               [&](int64_t left, int64_t right, int thread) {
                 for (int64_t matrix = 0; matrix * rows_ * columns_ < size; ++matrix) {
                   run_block(context, matrix, 0, rows_, left, right - left, thread);
                 }
               });
  }

 private:
  void run_block(const StepContext& context, int64_t matrix, int64_t top, int64_t rows,
                 int64_t left, int64_t columns, int thread) const {
    MapOperands operands;
    for (size_t i = 0; i < strides_.size(); ++i) {
      const int64_t size = program_.input_sizes[i];
      const int64_t dense_pitch = dense_[i] ? int64_t{columns_} : 1;
      const int64_t pitch = size * (takes_pitch_ ? context.inputs[i].pitch : dense_pitch);
      const int64_t row = offset_at(matrix, outer_, strides_[i]) + top * strides_[i].back();
      operands[i] = {context.inputs[i].data + row * pitch + (dense_[i] ? left * size : 0),
                     strides_[i].back() * pitch, dense_[i]};
    }
    const int64_t stride =
        output_size_ * (takes_pitch_ ? context.outputs[0].pitch : int64_t{columns_});
    program_.run({operands.data(), strides_.size()},
                 context.outputs[0].data + (matrix * rows_ + top) * stride + left * output_size_,
                 stride, rows, columns, context.scratch(thread));
  }

  VectorProgram program_;
  BoundExtents outer_;
  BoundExtent rows_;
  BoundExtent columns_;
  int64_t output_size_ = 0;
  bool takes_pitch_ = false;
  /// For each input, in its own rows: along `outer_`, then from row to row.
  std::vector<BoundExtents> strides_;
  std::vector<bool> dense_;
};

}  // namespace

Offer match_elementwise(const Request& request) {
  const Node& node = request.node;
  const ScalarProgram& program = node.op.as<Elementwise>()->program;
  const size_t inputs = node.inputs.size();
  if (inputs > MapOperands().size()) return Refusal{"the program has too many inputs"};
  // Small integers and booleans are quicker as they are than as floats, but for a lookup.
  const auto suits_floats = [](const Instruction& each) {
    return is_float(each.type) || each.op == ScalarOp::lookup;
  };
  std::optional<VectorProgram> compiled;
  if (std::ranges::any_of(program.code, suits_floats))
    compiled = compile(program, inputs, request.target.kernels);
  auto step = std::make_unique<ElementwiseStep>(
      node,
      compiled ? std::move(*compiled) : compile_typed(program, inputs, request.target.kernels));
  const bool takes_pitch = step->takes_pitch();
  Match match = match_node(request, text("elementwise: {}", program), std::move(step), takes_pitch,
                           takes_pitch);
  for (Port& port : match.inputs) port.in_place = same(port.value.size(), node.outputs[0].size());
  return match;
}

}  // namespace fuselet::cpu
