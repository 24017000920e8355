#include "backends/reference/reference_backend.h"

#include <optional>

namespace fuselet {
namespace {

class ReferenceStep final : public OpenStep<ReferenceStep> {
 public:
  explicit ReferenceStep(const Node& node) : open_op_(node.op), op_(node.op) {
    const auto add = [&](Value value) {
      shapes_.push_back(value ? value.shape() : Extents{});
      return value ? std::optional(value.type().seen()) : std::nullopt;
    };
    for (const Value input : node.inputs) inputs_.push_back(add(input));
    for (const Value output : node.outputs) outputs_.push_back(add(output).value_or(TensorType{}));
  }

  Scratch bind(const Binding& binding) override {
    op_ = open_op_.bound(binding);
    auto shape = shapes_.begin();
    for (std::optional<TensorType>& input : inputs_) {
      if (input) binding(*shape, input->shape);
      ++shape;
    }
    for (TensorType& output : outputs_) binding(*shape++, output.shape);
    return {};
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
  Operator open_op_;
  /// Of the inputs, and then of the outputs.
  std::vector<Extents> shapes_;
  /// The rest is as bound.
  Operator op_;
  std::vector<std::optional<TensorType>> inputs_;
  TensorTypes outputs_;
};

class ReferenceBackend final : public HostBackend {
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

std::unique_ptr<HostBackend> make_reference_backend() {
  return std::make_unique<ReferenceBackend>();
}

}  // namespace fuselet
