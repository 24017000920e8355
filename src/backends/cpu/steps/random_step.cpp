// Draws random numbers, with a part of them on each thread.
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/math/random.h"

namespace fuselet::cpu {
namespace {

class RandomStep final : public OpenStep<RandomStep> {
 public:
  explicit RandomStep(const RandomUniform& op) : count_(op.count), seed_(op.seed) {}

  Scratch bind(const Binding& binding) override {
    count_.bind(binding);
    return {};
  }

  void run(const StepContext& context) const override {
    const uint64_t key = random_key(seed_);
    const std::span draws(reinterpret_cast<float*>(context.outputs[0].data), count_);
    for_ranges(context, count_, 16, 3 * count_, [&](int64_t first, int64_t last, int /*thread*/) {
      draw_uniform(key, first, draws.subspan(first, last - first));
    });
  }

 private:
  BoundExtent count_;
  std::optional<uint64_t> seed_;
};

}  // namespace

Offer match_random(const Request& request) {
  return match_node(request, "random",
                    std::make_unique<RandomStep>(*request.node.op.as<RandomUniform>()));
}

}  // namespace fuselet::cpu
