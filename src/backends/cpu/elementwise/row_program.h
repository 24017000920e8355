// An element-wise program on a block of a layer's pixels and channels. Its first input is that
// block, and the others are tensors that broadcast to it.
#pragma once

#include <optional>

#include "backends/cpu/elementwise/vector_program.h"
#include "backends/cpu/layers/work.h"
#include "backends/cpu/matchers.h"

namespace fuselet::cpu {

class RowProgram {
 public:
  /// Whether `operand` varies along one run of neighbouring axes of `y`, apart from the last axis.
  static bool fits(Value operand, Value y);

  /// Input i of `program` is `values[i]`, of which all but the first must fit `y` and become ports
  /// of `step_ports`. Empty if there are no kernels for it.
  static std::optional<RowProgram> make(ScalarProgram program, const Values& values, Value y,
                                        const kernels::Kernels& kernels,
                                        std::vector<Port>& step_ports);

  [[nodiscard]] int64_t operations() const { return std::ssize(program_.operations); }
  void bind(const Binding& binding) {
    for (Input& input : inputs_) bind_all(binding, input.repeats, input.rows);
  }
  void lay_out(ScratchLayout& scratch) { registers_ = scratch.add(program_.scratch_bytes()); }

  /// Both images start at `channel`.
  void run(const Work& work, const Image& input, const Image& output, int64_t pixel, int64_t pixels,
           int64_t channel, int64_t channels) const;

 private:
  /// Pixel p reads row p / `repeats` % `rows`.
  struct Input {
    size_t port = 0;
    int64_t size = 0;
    BoundExtent repeats{};
    BoundExtent rows{};
    bool by_channel = false;
  };

  VectorProgram program_;
  std::vector<Input> inputs_;
  /// The offset in the scratch.
  int64_t registers_ = 0;
};

}  // namespace fuselet::cpu
