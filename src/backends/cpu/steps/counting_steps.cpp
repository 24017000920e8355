// Steps that write extents and positions, and that read no tensor.
#include <numeric>

#include "backends/cpu/matchers.h"
#include "ops/math/positions.h"

namespace fuselet::cpu {
namespace {

class ExtentListStep final : public OpenStep<ExtentListStep> {
 public:
  explicit ExtentListStep(const ExtentList& op) : dtype_(op.dtype), elements_(op.elements) {}

  Scratch bind(const Binding& binding) override {
    elements_.bind(binding);
    return {};
  }

  void run(const StepContext& context) const override {
    write_elements(std::span<const int64_t>(elements_), dtype_, context.outputs[0].data);
  }

 private:
  DataType dtype_;
  BoundExtents elements_;
};

class IotaStep final : public OpenStep<IotaStep> {
 public:
  explicit IotaStep(const Iota& op) : count_(op.count) {}

  Scratch bind(const Binding& binding) override {
    count_.bind(binding);
    return {};
  }

  void run(const StepContext& context) const override {
    auto* const first = reinterpret_cast<int64_t*>(context.outputs[0].data);
    std::iota(first, first + count_, int64_t{0});
  }

 private:
  BoundExtent count_;
};

}  // namespace

Offer match_extent_list(const Request& request) {
  return match_node(request, "extents",
                    std::make_unique<ExtentListStep>(*request.node.op.as<ExtentList>()));
}

Offer match_iota(const Request& request) {
  return match_node(request, "iota", std::make_unique<IotaStep>(*request.node.op.as<Iota>()));
}

}  // namespace fuselet::cpu
