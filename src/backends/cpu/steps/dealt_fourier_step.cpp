// Transforms one complex signal at a time, with its samples dealt out to the lanes. That needs no
// transposition of signals, and keeps far longer ones in the first-level cache.
#include <complex>
#include <numbers>

#include "backends/cpu/layers/work.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/fourier_plan.h"

namespace fuselet::cpu {
namespace {

class DealtFourierStep final : public OpenStep<DealtFourierStep> {
 public:
  DealtFourierStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        op_(*node.op.as<Fourier>()),
        points_(op_.length / kernels.lanes),
        plan_({.length = points_}, false, kernels.fourier_floats),
        samples_(node.inputs[0].extent(-2)),
        signals_(product(node.outputs[0].shape(), 0, node.outputs[0].rank() - 2)),
        buffer_bytes_(odd_lines(plan_.most_points() * kernels.lanes * 8)) {
    const int64_t lanes = kernels.lanes;
    const auto root = [&](int64_t power) {
      return std::complex<float>(std::polar(
          1.0,
          -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(op_.length)));
    };
    for (int64_t j = 0; j < lanes; ++j)
      roots_.push_back({root(j * points_).real(), root(j * points_).imag()});
    Buffer twiddles(ceil_div(points_, lanes) * (lanes - 1) * lanes * 8);
    auto* to = twiddles.as<float>();
    for (int64_t first = 0; first < points_; first += lanes) {
      for (int64_t j = 1; j < lanes; ++j, to += 2 * lanes) {
        for (int64_t i = 0; i < lanes; ++i) {
          const std::complex twiddle = root(
              j * (std::min(first, points_ - lanes) + i / 4 * 2 + i % 2 + i % 4 / 2 * lanes / 2));
          to[i] = twiddle.real();
          to[lanes + i] = twiddle.imag();
        }
      }
    }
    twiddles_ = std::move(twiddles).share();
  }

  Scratch bind(const Binding& binding) override {
    signals_.bind(binding);
    return {2 * buffer_bytes_};
  }

  void run(const StepContext& context) const override {
    for_ranges(context, signals_, 1, signals_ * plan_.most_points() * 24,
               [&](int64_t first, int64_t last, int thread) {
                 std::byte* const scratch = context.scratch(thread);
                 for (; first < last; ++first) {
                   kernels_.deal_signal({context.inputs[0].data + first * samples_ * 8, scratch,
                                         points_, op_.inverse});
                   kernels_.join_lanes({plan_.run(scratch, scratch + buffer_bytes_),
                                        context.outputs[0].data + first * op_.length * 8, points_,
                                        op_.inverse, 1 / static_cast<float>(op_.length),
                                        roots_.data(), twiddles_.get()});
                 }
               });
  }

 private:
  const kernels::Kernels& kernels_;
  Fourier op_;
  /// Of each lane's transform.
  int64_t points_;
  FourierPlan<float> plan_;
  int64_t samples_;
  BoundExtent signals_;
  int64_t buffer_bytes_;
  std::vector<kernels::Complex<float>> roots_;
  SharedBytes twiddles_;
};

}  // namespace

Offer match_dealt_fourier(const Request& request) {
  const Fourier& op = *request.node.op.as<Fourier>();
  const Value x = request.node.inputs[0];
  const kernels::Kernels& kernels = request.target.kernels;
  if (x.dtype() != DataType::float32 || x.extent(-1) != 2 || op.one_sided ||
      op.length % kernels.lanes != 0 || op.length < kernels.lanes * kernels.lanes ||
      op.length * 32 > request.target.cache_bytes || x.extent(-2) < op.length)
    return Refusal{"its samples do not deal out to the lanes"};
  return match_node(request, text("fourier_f32_{}", kernels.name),
                    std::make_unique<DealtFourierStep>(request.node, kernels));
}

}  // namespace fuselet::cpu
