#include "backends/reference/reference_backend.h"

#include <optional>

namespace fuselet {
namespace {

class ReferenceStep final : public Step {
 public:
  explicit ReferenceStep(const Node& node) : op_(node.op) {
    for (const Value input : node.inputs) {
      inputs_.push_back(input ? std::optional(input.type()) : std::nullopt);
    }
    for (const Value output : node.outputs) outputs_.push_back(output.type());
  }

  void run(const StepContext& context) const override {
    std::vector<Array> inputs(inputs_.size());
    std::vector<MutableArray> outputs(outputs_.size());
    auto operand = context.inputs.begin();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs_[i]) inputs[i] = {&*inputs_[i], (operand++)->data};
    }
    for (size_t i = 0; i < outputs.size(); ++i)
      outputs[i] = {&outputs_[i], context.outputs[i].data};
    op_->reference(inputs, outputs);
  }

 private:
  Operator op_;
  std::vector<std::optional<TensorType>> inputs_;
  Types outputs_;
};

class ReferenceBackend final : public Backend {
 public:
  [[nodiscard]] std::string_view name() const override { return "reference"; }

  [[nodiscard]] Offer match(const Node& node, const std::vector<bool>& /*taken*/) const override {
    if (node.op->is_composite()) return Refusal{"it runs as its decomposition"};
    Match match{.nodes = {&node},
                .kernel = std::string(node.op->name()),
                .step = std::make_unique<ReferenceStep>(node)};
    for (const Value input : node.inputs) {
      if (input) match.inputs.push_back({input});
    }
    for (const Value output : node.outputs) match.outputs.push_back({output});
    return match;
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace fuselet
