// Samples a frame into a tensor, with a range of its rows on each thread.
#include "ops/layers/frame.h"

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

class FrameStep final : public OpenStep<FrameStep> {
 public:
  explicit FrameStep(const Request& request)
      : kernels_(request.target.kernels),
        target_(request.node.op.as<SampleFrame>()->target()),
        plane_bytes_(Extents{request.node.inputs[1].size(), request.node.inputs[2].size(),
                             request.node.inputs[3].size()}) {}

  Scratch bind(const Binding& binding) override {
    plane_bytes_.bind(binding);
    return {};
  }

  void run(const StepContext& context) const override {
    const std::span inputs = context.inputs;
    for_ranges(context, target_.height, 1, target_.height * target_.width * 64 / kernels_.lanes,
               [&](int64_t first, int64_t last, int /*thread*/) {
                 kernels_.sample_frame({reinterpret_cast<const FrameGeometry*>(inputs[0].data),
                                        &target_,
                                        {inputs[1].data, inputs[2].data, inputs[3].data},
                                        {plane_bytes_[0], plane_bytes_[1], plane_bytes_[2]},
                                        context.outputs[0].data,
                                        first,
                                        last});
               });
  }

 private:
  const kernels::Kernels& kernels_;
  FrameTarget target_;
  BoundExtents plane_bytes_;
};

}  // namespace

Offer match_frame(const Request& request) {
  return match_node(request, text("from_frame_{}", request.target.kernels.name),
                    std::make_unique<FrameStep>(request));
}

}  // namespace fuselet::cpu
