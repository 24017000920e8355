// Joins the tensors of a stored list.
#include "backends/cpu/matchers.h"
#include "ops/movement/tensor_list.h"

namespace fuselet::cpu {
namespace {

class JoinListStep final : public OpenStep<JoinListStep> {
 public:
  explicit JoinListStep(const Node& node)
      : op_(*node.op.as<JoinList>()),
        shape_(op_.shape),
        stored_(node.inputs[0].size()),
        table_size_(node.inputs[1].size()),
        element_size_(element_size(node.inputs[0])) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, shape_, stored_, table_size_);
    return {};
  }

  void run(const StepContext& context) const override {
    op_.join(std::span(context.inputs[0].data, stored_ * element_size_), element_size_,
             std::span(reinterpret_cast<const int64_t*>(context.inputs[1].data), table_size_),
             shape_, context.outputs[0].data);
  }

 private:
  JoinList op_;
  BoundExtents shape_;
  BoundExtent stored_;
  BoundExtent table_size_;
  int64_t element_size_;
};

}  // namespace

Offer match_join_list(const Request& request) {
  return match_node(request, "join_list", std::make_unique<JoinListStep>(request.node));
}

}  // namespace fuselet::cpu
