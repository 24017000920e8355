// Transforms as many signals at once as a vector has lanes.
#include <cstring>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/fourier_plan.h"

namespace fuselet::cpu {
namespace {

template <class Real>
class FourierStep final : public OpenStep<FourierStep<Real>> {
 public:
  FourierStep(const Node& node, const kernels::Kernels& kernels,
              const kernels::FourierKernels<Real>& passes)
      : transpose_(size == 4 ? kernels.transpose_words : kernels.transpose_doubles),
        lanes_(kernels.lanes * 4 / size),
        plan_(*node.op.as<Fourier>(), node.inputs[0].extent(-1) == 1, passes),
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
    for_ranges(context, signals_, lanes_, ceil_div(signals_, lanes_) * plan_.most_points() * 32,
               [&](int64_t first, int64_t last, int thread) {
                 for (; first < last; first += lanes_)
                   transform(context, first, std::min(lanes_, last - first),
                             context.scratch(thread));
               });
  }

 private:
  void transform(const StepContext& context, int64_t first, int64_t count,
                 std::byte* scratch) const {
    const int64_t vector_bytes = lanes_ * size;
    const int64_t vectors = plan_.input_points() * 2;
    if (read_floats_ < vectors || count < lanes_) std::memset(scratch, 0, vectors * vector_bytes);
    transpose_({context.inputs[0].data + first * input_floats_ * size, input_floats_ * size,
                scratch, vector_bytes * (plan_.has_real_points() ? 2 : 1), count, read_floats_});
    transpose_({plan_.run(scratch, scratch + buffer_bytes_), vector_bytes,
                context.outputs[0].data + first * output_floats_ * size, output_floats_ * size,
                output_floats_, count});
  }

  static constexpr int64_t size = sizeof(Real);

  void (*transpose_)(const kernels::Rows&);
  int64_t lanes_;
  FourierPlan<Real> plan_;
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
  const DataType dtype = node.inputs[0].dtype();
  if (dtype != DataType::float32 && dtype != DataType::float64) return refuse_type(node.inputs[0]);
  if (node.op.as<Fourier>()->length > FourierPlan<float>::longest)
    return Refusal{
        text("it has more than {} points, and they form no matrix", FourierPlan<float>::longest)};
  const kernels::Kernels& kernels = request.target.kernels;
  if (dtype == DataType::float64) {
    return match_node(
        request, text("fourier_f64_{}", kernels.name),
        std::make_unique<FourierStep<double>>(node, kernels, kernels.fourier_doubles));
  }
  return match_node(request, text("fourier_f32_{}", kernels.name),
                    std::make_unique<FourierStep<float>>(node, kernels, kernels.fourier_floats));
}

}  // namespace fuselet::cpu
