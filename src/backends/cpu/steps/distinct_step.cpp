// Finds the distinct slices of a tensor, by sorting them in the scratch.
#include "backends/cpu/matchers.h"
#include "ops/math/sorting.h"

namespace fuselet::cpu {
namespace {

class DistinctStep final : public OpenStep<DistinctStep> {
 public:
  explicit DistinctStep(const Node& node)
      : op_(*node.op.as<Distinct>()),
        dtype_(node.inputs[0].dtype()),
        count_(node.inputs[0].extent(0)),
        length_(product(node.inputs[0].shape(), 1, node.inputs[0].rank())) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, count_, length_);
    return {.shared = count_ * (length_ + 2) * 8};
  }

  void run(const StepContext& context) const override {
    const auto output = [&](int which) {
      return reinterpret_cast<int64_t*>(context.outputs[which].data);
    };
    op_.find(dtype_, context.inputs[0].data, count_, length_,
             reinterpret_cast<int64_t*>(context.shared_scratch),
             {output(0), output(1), output(2), output(3)});
  }

 private:
  Distinct op_;
  DataType dtype_;
  BoundExtent count_;
  BoundExtent length_;
};

}  // namespace

Offer match_distinct(const Request& request) {
  return match_node(request, "distinct", std::make_unique<DistinctStep>(request.node));
}

}  // namespace fuselet::cpu
