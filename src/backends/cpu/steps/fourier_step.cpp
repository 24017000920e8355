// Transforms as many signals at once as a vector has lanes.
#include <cstring>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/fourier_plan.h"

namespace fuselet::cpu {
namespace {

class FourierStep final : public OpenStep<FourierStep> {
 public:
  FourierStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        plan_(*node.op.as<Fourier>(), node.inputs[0].extent(-1) == 1, kernels),
        input_floats_(node.inputs[0].extent(-2) * node.inputs[0].extent(-1)),
        output_floats_(node.outputs[0].extent(-2) * 2),
        read_floats_(std::min<int64_t>(input_floats_,
                                       node.op.as<Fourier>()->length * node.inputs[0].extent(-1))),
        signals_(product(node.outputs[0].shape(), 0, node.outputs[0].rank() - 2)),
        buffer_bytes_(plan_.most_points() * kernels.lanes * 8) {}

  Scratch bind(const Binding& binding) override {
    signals_.bind(binding);
    return {2 * buffer_bytes_};
  }

  void run(const StepContext& context) const override {
    const int64_t lanes = kernels_.lanes;
    for_ranges(context, signals_, lanes, ceil_div(signals_, lanes) * plan_.most_points() * 32,
               [&](int64_t first, int64_t last, int thread) {
                 for (; first < last; first += lanes)
                   transform(context, first, std::min(lanes, last - first),
                             context.scratch(thread));
               });
  }

 private:
  void transform(const StepContext& context, int64_t first, int64_t count,
                 std::byte* scratch) const {
    const int64_t vector_bytes = kernels_.lanes * 4;
    const int64_t vectors = plan_.input_points() * 2;
    if (read_floats_ < vectors || count < kernels_.lanes)
      std::memset(scratch, 0, vectors * vector_bytes);
    kernels_.transpose_words({context.inputs[0].data + first * input_floats_ * 4, input_floats_ * 4,
                              scratch, vector_bytes * (plan_.has_real_points() ? 2 : 1), count,
                              read_floats_});
    kernels_.transpose_words({plan_.run(scratch, scratch + buffer_bytes_), vector_bytes,
                              context.outputs[0].data + first * output_floats_ * 4,
                              output_floats_ * 4, output_floats_, count});
  }

  const kernels::Kernels& kernels_;
  FourierPlan plan_;
  /// Of one signal.
  int64_t input_floats_;
  int64_t output_floats_;
  int64_t read_floats_;
  BoundExtent signals_;
  int64_t buffer_bytes_;
};

}  // namespace

Offer match_fourier(const Request& request) {
  const Node& node = request.node;
  if (node.inputs[0].dtype() != DataType::float32) return refuse_type(node.inputs[0]);
  if (node.op.as<Fourier>()->length > FourierPlan::longest)
    return Refusal{
        text("it has more than {} points, and they form no matrix", FourierPlan::longest)};
  return match_node(request, text("fourier_f32_{}", request.target.kernels.name),
                    std::make_unique<FourierStep>(node, request.target.kernels));
}

}  // namespace fuselet::cpu
