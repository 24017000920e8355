#include <algorithm>

#include "graph/rewriter.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"
#include "passes/passes.h"
#include "passes/scaled.h"

namespace fuselet {
namespace {

/// What a real tensor is to be quantised to.
struct Target {
  Value scale;
  Value zero_point;
};

bool is_view(const Node& node) {
  return node.op.as<Transpose>() != nullptr || node.op.as<Slice>() != nullptr ||
         (node.op.as<Reshape>() != nullptr && node.outputs[0].dtype() == node.inputs[0].dtype());
}

/// Whether both are `Quantize` nodes with one and the same constant scale and zero point.
bool quantize_alike(const Node* a, const Node* b) {
  return a != nullptr && b != nullptr && same_scalar(a->inputs[1], b->inputs[1]) &&
         same_scalar(a->inputs[2], b->inputs[2]) && a->inputs[2].dtype() == b->inputs[2].dtype() &&
         a->inputs[1].real() > 0;
}

/// For each value whose every use comes down, through views, to one quantisation: a node that does
/// it.
std::vector<const Node*> find_sole_quantizers(const Graph& graph) {
  std::vector<const Node*> quantizers(graph.value_count());
  const auto reached_by = [&](const Node* user) {
    if (user->op.as<Quantize>() != nullptr) return user;
    return is_view(*user) ? quantizers[user->outputs[0].index()] : nullptr;
  };
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    const Value y = node->outputs[0];
    if (y.is_output() || y.users().empty()) continue;
    const Node* first = reached_by(y.users()[0]);
    const auto agrees = [&](const Node* user) { return quantize_alike(first, reached_by(user)); };
    if (std::ranges::all_of(y.users(), agrees)) quantizers[y.index()] = first;
  }
  return quantizers;
}

/// Whether `value` is the result of a product, moved by a few nodes and read by no others.
bool is_moved_product(Value value) {
  constexpr int most_moves = 12;
  for (int moves = 0; moves <= most_moves; ++moves) {
    const Node* node = value.producer();
    if (node == nullptr || value.sole_user() == nullptr) return false;
    if (is_product(*node)) return moves > 0;
    if (!is_view(*node) && node->op.as<Gather>() == nullptr) return false;
    value = node->inputs[0];
  }
  return false;
}

class QuantizationLowering {
 public:
  explicit QuantizationLowering(const Graph& old)
      : now_(old),
        scaled_(old.value_count()),
        origins_(old.value_count()),
        quantizers_(find_sole_quantizers(old)) {
    now_.for_each_node([&](const Node& node) { return lower(node); });
    for (const Value output : old.outputs()) {
      now_.graph().origin.clear();
      now_.replace(output, operand(output).real());
    }
  }

  GraphPtr finish() { return now_.finish(); }

 private:
  /// A dequantised value stays `Scaled`. Each user that needs its real form gets its own, which
  /// then merges into that user instead of being stored.
  RealOrScaled operand(Value old) {
    if (!old) return {};
    if (!scaled_[old.index()]) return {now_(old)};
    Origin origin = origins_[old.index()];
    extend(origin, now_.graph().origin);
    now_.graph().origin = std::move(origin);
    return {.scaled = scaled_[old.index()]};
  }

  Values lower(const Node& node) {
    if (node.op.as<Quantize>() != nullptr) {
      const Target target{operand(node.inputs[1]).real(), operand(node.inputs[2]).real()};
      return {quantized(node.inputs[0], target, 0)};
    }
    // A join that is only rearranged before it is quantised, as in a channel shuffle, moves
    // integers.
    const Value y = node.outputs[0];
    if (const Node* quantizer = quantizers_[y.index()];
        quantizer != nullptr && node.op.as<Concat>() != nullptr && is_view(*y.users()[0])) {
      const Target to{reshape(now_(quantizer->inputs[1]), {}),
                      reshape(now_(quantizer->inputs[2]), {})};
      scaled_[y.index()] = Scaled{quantized(y, to, 0), to.scale, to.zero_point};
      return {Value{}};
    }
    std::vector<RealOrScaled> inputs;
    inputs.reserve(node.inputs.size());
    for (const Value input : node.inputs) inputs.push_back(operand(input));
    const bool dequantizes = node.op.as<Dequantize>() != nullptr;
    const std::optional<RealOrScaled> result =
        dequantizes
            ? RealOrScaled{.scaled = Scaled{inputs[0].real(), inputs[1].real(), inputs[2].real()}}
            : on_integers(node, inputs);
    if (result) {
      const size_t index = node.outputs[0].index();
      scaled_[index] = result->scaled;
      if (dequantizes && !node.inputs[0].constant()) origins_[index] = node.origin;
      return {result->plain};
    }
    Values reals;
    for (const RealOrScaled& input : inputs) reals.push_back(input.real());
    return now_.graph().add(node.op, std::move(reals));
  }

  /// `old` quantised with one rounding, reaching back through the nodes that allow it.
  Value quantized(Value old, const Target& to, int depth) {
    const bool per_tensor = to.scale.constant() && to.scale.size() == 1 && to.scale.real() > 0 &&
                            to.zero_point.size() == 1;
    const Node* node = old.producer();
    if (per_tensor && to.scale.rank() + to.zero_point.rank() == 0 && is_moved_product(old)) {
      // The product then stores small integers itself, and those are what moves.
      const Value moved = quantized(node->inputs[0], to, depth);
      now_.absorb(*node);
      if (node->op.as<Reshape>() != nullptr) return reshape(moved, old.shape());
      Values inputs{moved};
      if (node->inputs.size() > 1) inputs.push_back(operand(node->inputs[1]).real());
      return emit(node->op, std::move(inputs));
    }
    if (scaled_[old.index()] && per_tensor) return requantized(*operand(old).scaled, to);
    if (node != nullptr && per_tensor && depth < 4) {
      if (const auto* bounds = node->op.as<Clamp>()) {
        now_.absorb(*node);
        return clamped(quantized(node->inputs[0], to, depth + 1), *bounds, to);
      }
      if (node->op.as<Concat>() != nullptr) {
        now_.absorb(*node);
        Values parts;
        for (const Value part : node->inputs) parts.push_back(quantized(part, to, depth + 1));
        return emit(node->op, std::move(parts));
      }
      const ScalarOp op = computed_by(old);
      const auto is_scaled = [&](Value input) { return scaled_[input.index()].has_value(); };
      if (op >= ScalarOp::add && op <= ScalarOp::mul &&
          std::ranges::all_of(node->inputs, is_scaled)) {
        now_.absorb(*node);
        const Scaled a = *operand(node->inputs[0]).scaled;
        const Scaled b = *operand(node->inputs[1]).scaled;
        const Value b_scale = op == ScalarOp::mul ? b.scale : b.scale / to.scale;
        return rounded(compute(op, {a.real(a.scale / to.scale), b.real(b_scale)}), to);
      }
    }
    return rounded(operand(old).real() / to.scale, to);
  }

  static Value rounded(Value steps, const Target& to) {
    return compute(ScalarOp::quantize, {steps, to.zero_point});
  }

  static Value requantized(const Scaled& x, const Target& to) {
    const bool same = !x.bias && x.stored.dtype() == to.zero_point.dtype() &&
                      same_scalar(x.scale, to.scale) && same_scalar(x.zero_point, to.zero_point);
    return same ? x.stored : rounded(x.real(x.scale / to.scale), to);
  }

  /// Quantising keeps order, so the bounds can be quantised instead. Most are then the type's own.
  static Value clamped(Value q, const Clamp& bounds, const Target& to) {
    const auto limit = [&](ScalarOp op, double bound, int64_t idle) {
      if (std::abs(bound) == infinity && (bound < 0) == (op == ScalarOp::max)) return;
      const Value stored = rounded(scalar_like(to.scale, bound) / to.scale, to);
      if (!stored.constant() || stored.integer() != idle) q = compute(op, {q, stored});
    };
    limit(ScalarOp::max, bounds.min, lowest_integer(q.dtype()));
    limit(ScalarOp::min, bounds.max, highest_integer(q.dtype()));
    return q;
  }

  Rewriter now_;
  std::vector<std::optional<Scaled>> scaled_;
  /// Of the `Dequantize` nodes, for their users to be credited with.
  std::vector<Origin> origins_;
  std::vector<const Node*> quantizers_;
};

}  // namespace

GraphPtr lower_quantization(GraphPtr graph) {
  const auto converts = [](const Node& node) {
    return node.op.as<Quantize>() != nullptr || node.op.as<Dequantize>() != nullptr;
  };
  if (std::ranges::none_of(graph->nodes(), converts)) return graph;
  return QuantizationLowering(*graph).finish();
}

}  // namespace fuselet
