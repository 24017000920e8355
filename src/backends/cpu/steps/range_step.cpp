// Finds the scale and zero point of dynamic quantisation in one pass over a tensor.
#include <cmath>
#include <cstring>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

class RangeStep final : public OpenStep<RangeStep> {
 public:
  RangeStep(const kernels::Kernels& kernels, Extent count) : kernels_(kernels), count_(count) {}

  Scratch bind(const Binding& binding) override {
    count_.bind(binding);
    return {.per_thread = 2 * sizeof(float)};
  }

  void run(const StepContext& context) const override {
    const auto range_of = [&](int thread) {
      return reinterpret_cast<float*>(context.scratch(thread));
    };
    for (int thread = 0; thread < context.pool.size(); ++thread)
      std::fill_n(range_of(thread), 2, 0.0F);
    for_ranges(context, count_, 1024, cycles_to_move(count_ * 4),
               [&](int64_t first, int64_t last, int thread) {
                 kernels_.widen_range(context.inputs[0].data + first * 4, last - first,
                                      range_of(thread));
               });
    float* const range = range_of(0);
    for (int thread = 1; thread < context.pool.size(); ++thread)
      kernels_.widen_range(context.scratch(thread), 2, range);
    const float width = range[1] - range[0];
    const float scale = width == 0 ? 1 : width / 255;
    const float steps = std::nearbyint(-range[0] / scale);
    std::memcpy(context.outputs[0].data, &scale, sizeof(scale));
    *context.outputs[1].data =
        static_cast<std::byte>(steps > 0 ? static_cast<int>(std::min(steps, 255.0F)) : 0);
  }

 private:
  const kernels::Kernels& kernels_;
  BoundExtent count_;
};

}  // namespace

Offer match_range_parameters(const Request& request) {
  return match_node(
      request, text("range_f32_{}", request.target.kernels.name),
      std::make_unique<RangeStep>(request.target.kernels, request.node.inputs[0].size()));
}

}  // namespace fuselet::cpu
