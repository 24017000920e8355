// Lists the positions of the true elements.
#include <algorithm>

#include "backends/cpu/matchers.h"

namespace fuselet::cpu {
namespace {

class FindTrueStep final : public OpenStep<FindTrueStep> {
 public:
  explicit FindTrueStep(Value flags) : size_(flags.size()) {}

  Scratch bind(const Binding& binding) override {
    size_.bind(binding);
    return {};
  }

  void run(const StepContext& context) const override {
    const std::span flags(context.inputs[0].data, size_);
    auto* const positions = reinterpret_cast<int64_t*>(context.outputs[1].data);
    int64_t count = 0;
    // Each position is written, and then kept or not, so that no branch depends on the data.
    for (int64_t position = 0; const std::byte flag : flags) {
      positions[count] = position++;
      count += flag != std::byte{0} ? 1 : 0;
    }
    std::fill(positions + count, positions + flags.size(), 0);
    *reinterpret_cast<int64_t*>(context.outputs[0].data) = count;
  }

 private:
  BoundExtent size_;
};

}  // namespace

Offer match_find_true(const Request& request) {
  return match_node(request, "find_true", std::make_unique<FindTrueStep>(request.node.inputs[0]));
}

}  // namespace fuselet::cpu
