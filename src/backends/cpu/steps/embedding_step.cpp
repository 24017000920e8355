// Gathers rows from a table that stays narrow in memory.
#include "backends/cpu/matchers.h"
#include "backends/cpu/packing/compact_matrix.h"
#include "backends/cpu/parallel.h"
#include "ops/layers/product.h"
#include "ops/movement/gather.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::cpu {
namespace {

class EmbeddingStep final : public OpenStep<EmbeddingStep> {
 public:
  EmbeddingStep(CompactMatrix table, Value indices, NegativeIndex negative)
      : table_(std::move(table)),
        dtype_(indices.dtype()),
        count_(indices.size()),
        negative_(negative) {}

  void pack(WeightCache& weights) override { table_.pack(weights); }

  Scratch bind(const Binding& binding) override {
    count_.bind(binding);
    return {.shared = count_ * 8};
  }

  void run(const StepContext& context) const override {
    const std::span rows(reinterpret_cast<int64_t*>(context.shared_scratch), count_);
    read_elements(dtype_, context.inputs[0].data, 1, rows);
    for (int64_t& row : rows) row = checked_index(row, table_.channels(), negative_);
    const int64_t depth = table_.layout().depth;
    auto* const to = reinterpret_cast<float*>(context.outputs[0].data);
    for_ranges(context, count_, 1, count_ * depth * 4, [&](int64_t first, int64_t last, int) {
      for (int64_t i = first; i < last; ++i) table_.read_channel(rows[i], to + i * depth);
    });
  }

 private:
  CompactMatrix table_;
  DataType dtype_;
  BoundExtent count_;
  NegativeIndex negative_;
};

Match match_rows(const Request& request, const CompactMatrix& table, Value indices,
                 NegativeIndex negative) {
  return {.nodes = {&request.node},
          .kernel = text("gather_{}", table.kind()),
          .inputs = {{indices}},
          .outputs = {{request.node.outputs[0]}},
          .step = std::make_unique<EmbeddingStep>(table, indices, negative)};
}

/// Whether a product keeps the same floats in narrow panels.
bool is_tied(Value table, const CpuTarget& target) {
  return std::ranges::any_of(table.graph().nodes(), [&](const Node& node) {
    const auto* op = node.op.as<MatMul>();
    if (op == nullptr || !node.inputs[1].constant() || node.inputs[1].rank() != 2) return false;
    const ConstantPtr source =
        op->transposed_weights ? node.inputs[1].constant() : transposed_source(node.inputs[1]);
    return source && source->identity() == table.constant()->identity() &&
           narrow_weights(node, target).has_value();
  });
}

}  // namespace

Offer match_block_gather(const Request& request) {
  const Node& node = request.node;
  const auto table = CompactMatrix::of_blocks(request.target.kernels,
                                              node.op.as<BlockGather>()->table, node.inputs);
  if (!table) return Refusal{"its table is computed at run time, or its blocks are tiny"};
  return match_rows(request, *table, node.inputs[0], NegativeIndex::counts_from_end);
}

Offer match_narrow_gather(const Request& request) {
  const Gather& op = *request.node.op.as<Gather>();
  const Value x = request.node.inputs[0];
  // Any other table is best read from the file, of which only the rows that are used take memory.
  const bool gains = op.axis == 0 && x.constant() && x.rank() == 2 &&
                     (narrow_source(*x.constant()) != nullptr || is_tied(x, request.target));
  const auto table =
      gains ? CompactMatrix::of_floats(request.target.kernels, x, true) : std::nullopt;
  if (!table) return Refusal{"its table is not narrow"};
  return match_rows(request, *table, request.node.inputs[1], op.negative);
}

}  // namespace fuselet::cpu
