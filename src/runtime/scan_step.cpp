#include "runtime/scan_step.h"

#include <algorithm>

#include "graph/rewriter.h"
#include "ops/sequence/scan.h"
#include "runtime/plan.h"

namespace fuselet {
namespace {

/// A state takes turns between its output and a spare buffer, and the body writes each stacked
/// result straight to its place.
class ScanStep final : public OpenStep<ScanStep> {
 public:
  ScanStep(const Node& node, Plan body)
      : body_(std::move(body)),
        states_(node.op.as<Scan>()->states),
        is_backward_(node.op.as<Scan>()->is_backward),
        is_open_(node.outputs[0].graph().has_symbols()),
        input_count_(node.inputs.size()),
        turns_(node.inputs[states_].extent(0)) {
    const Graph& graph = *node.op.as<Scan>()->body.graph;
    const auto sizes = [](std::span<const Value> values) {
      Extents bytes;
      for (const Value value : values) bytes.push_back(value.type().bytes());
      return bytes;
    };
    slice_bytes_ = sizes(std::span(graph.inputs()).subspan(states_, node.op.as<Scan>()->sequences));
    output_bytes_ = sizes(graph.outputs());
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, turns_, slice_bytes_, output_bytes_);
    if (is_open_) body_.bind(binding);
    spares_ = round_up(static_cast<int64_t>((input_count_ + output_bytes_.size()) * sizeof(void*)),
                       buffer_alignment);
    arena_ = spares_;
    for (size_t i = 0; i < states_; ++i) arena_ += round_up(output_bytes_[i], buffer_alignment);
    body_scratch_ = arena_ + round_up(body_.arena_bytes(), buffer_alignment);
    return {body_.scratch().per_thread, body_scratch_ + body_.scratch().shared};
  }

  void run(const StepContext& context) const override {
    const std::span inputs(reinterpret_cast<std::byte**>(context.shared_scratch), input_count_);
    const std::span outputs(inputs.data() + input_count_, output_bytes_.size());
    std::ranges::transform(context.inputs, inputs.begin(), &Operand::data);
    StepContext inner = context;
    inner.shared_scratch += body_scratch_;
    ++inner.device;
    for (int64_t done = 0; done < turns_; ++done) {
      const int64_t turn = is_backward_ ? turns_ - 1 - done : done;
      for (size_t i = 0; i < slice_bytes_.size(); ++i)
        inputs[states_ + i] = context.inputs[states_ + i].data + turn * slice_bytes_[i];
      std::byte* spare = context.shared_scratch + spares_;
      for (size_t i = 0; i < states_; spare += round_up(output_bytes_[i++], buffer_alignment))
        outputs[i] = (turns_ - done) % 2 == 1 ? context.outputs[i].data : spare;
      for (size_t i = states_; i < outputs.size(); ++i)
        outputs[i] = context.outputs[i].data + turn * output_bytes_[i];
      inner.is_odd_turn = done % 2 == 1;
      body_.run(inputs, outputs, context.shared_scratch + arena_, inner);
      std::copy_n(outputs.begin(), states_, inputs.begin());
    }
  }

 private:
  Plan body_;
  size_t states_;
  bool is_backward_;
  bool is_open_;
  size_t input_count_;
  BoundExtent turns_;
  /// For one turn.
  BoundExtents slice_bytes_;
  BoundExtents output_bytes_;
  /// Offsets in the shared scratch, which starts with the body's pointers.
  int64_t spares_ = 0;
  int64_t arena_ = 0;
  int64_t body_scratch_ = 0;
};

}  // namespace

Partition::Part plan_scan(const Node& node, const PlanOptions& options, WeightCache& weights) {
  const Scan& op = *node.op.as<Scan>();
  GraphPtr copy = rewrite(*op.body.graph, [](Rewriter&, const Node&) { return Values{}; });
  PlanOptions in_loop = options;
  for (auto& backend : in_loop.backends) {
    if (auto other = backend->for_loops()) backend = std::move(other);
  }
  Plan body(std::move(copy), in_loop, weights);
  std::vector<PlanStep> steps;
  body.describe(steps);

  Match match{.nodes = {&node}};
  for (const Value input : node.inputs) match.inputs.push_back({input});
  for (const Value output : node.outputs) match.outputs.push_back({output});
  Description description = describe(match);
  description.step.backend = options.first().name();
  std::vector<std::string> kernels;
  for (const PlanStep& step : steps) {
    kernels.push_back(step.kernel);

    description.step.source += step.source;
    if (step.reason.empty()) continue;
    description.step.backend = step.backend;
    description.step.reason = step.reason;
  }
  description.step.kernel = text("in each turn: {}", join(kernels, " | "));
  match.step = std::make_unique<ScanStep>(node, std::move(body));
  return {std::move(match), {std::move(description)}};
}

}  // namespace fuselet
