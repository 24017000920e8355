#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/movement/view.h"
#include "ops/sequence/attention.h"
#include "passes/passes.h"
#include "passes/spelling.h"

namespace fuselet {
namespace {

/// A score that is replaced by at most this is the same as one to which this is added.
constexpr double absorbing_fill = -1e30;

/// Matches softmax(queries . keys) . values, with whatever scales, caps and masks lie between.
/// Exporters may join the batch with the heads around either product.
class SpelledAttention : public Spelling {
 public:
  explicit SpelledAttention(Value y) : shape_(y.shape()) {
    if (!is_plain_product(y) || y.producer()->op.as<MatMul>()->transposed_weights) return;
    const Value weights = y.producer()->inputs[0];
    const Value values = y.producer()->inputs[1];
    const Value normalized = without_nan_guard(regrouped(weights));
    const auto* softmax = made_by<Softmax>(normalized);
    if (softmax == nullptr || softmax->beta != 1 || (is_guarded_ ? 2 : 1) != readers(normalized))
      return;
    const Value products = without_scales_and_cap(without_masks(input_of<Softmax>(normalized)));
    if (!products || !is_plain_product(products) || products.sole_user() == nullptr) return;
    const bool is_transposed = made_by<MatMul>(products)->transposed_weights;
    const Value queries = input_of<MatMul>(products, 0);
    const Value keys = input_of<MatMul>(products, 1);
    if (!find_heads({products, weights, y})) return;
    if (!same(leading_axes(queries.shape()), leading_axes(products.shape()))) return;
    queries_ = unscaled(queries, op_.scale);
    keys_ = unscaled(keys, op_.scale);
    keys_are_turned_ = !is_transposed;
    if (const Value source = keys_are_turned_ ? unturned(keys_) : Value{}) {
      keys_ = unscaled(source, op_.scale);
      keys_are_turned_ = false;
    }
    values_ = values;
    is_found_ = share_heads();
  }

  explicit operator bool() const { return is_found_; }

  [[nodiscard]] Value build(Rewriter& now) const {
    const auto with_heads = [&](Value x, Extent heads) {
      return reshape(x, {batch_, heads, x.extent(-2), x.extent(-1)});
    };
    const Value keys = with_heads(now(keys_), shared_heads_);
    AttentionInputs in{with_heads(now(queries_), heads_),
                       keys_are_turned_ ? move_axis(keys, 2, 3) : keys,
                       with_heads(now(values_), shared_heads_)};
    for (auto mask = masks_.rbegin(); mask != masks_.rend(); ++mask) {
      const auto arranged = [&](Value x) {
        return is_per_head(*mask, x) ? with_heads(now(x), heads_) : now(x);
      };
      const Value term = arranged(mask->term);
      if (!mask->condition) {
        in.add_bias(term);
        continue;
      }
      const Value earlier = in.bias ? in.bias : scalar_like(term, 0);
      in.bias = select(arranged(mask->condition), mask->fills_if ? term : earlier,
                       mask->fills_if ? earlier : term);
    }
    return reshape(attend(op_, in), shape_);
  }

 private:
  /// A term of the scores. With a condition, it is a scalar that applies where that is `fills_if`.
  struct Mask {
    Value term;
    Value condition{};
    bool fills_if = true;
    /// Of the scores that it met.
    Extents scores{};
  };

  static size_t readers(Value value) { return value.is_output() ? 0 : value.users().size(); }

  static bool is_plain_product(Value y) {
    if (made_by<MatMul>(y) == nullptr || y.dtype() != DataType::float32) return false;
    const Values& inputs = y.producer()->inputs;
    return !inputs[2] && !inputs[1].constant() && y.rank() >= 3 && y.rank() <= 4 &&
           inputs[0].rank() == y.rank() && inputs[1].rank() == y.rank();
  }

  /// Looks behind reshapes that leave each matrix as it is.
  Value regrouped(Value value) {
    while (made_by<Reshape>(value) != nullptr && value.sole_user() != nullptr) {
      const Value inner = value.producer()->inputs[0];
      if (inner.rank() < 3 || inner.rank() > 4 || inner.dtype() != value.dtype() ||
          !same(inner.extent(-1), value.extent(-1)) || !same(inner.extent(-2), value.extent(-2))) {
        break;
      }
      value = input_of<Reshape>(value);
    }
    return value;
  }

  /// Looks behind where(isnan(w), 0, w).
  Value without_nan_guard(Value weights) {
    if (computed_by(weights) != ScalarOp::select || weights.sole_user() == nullptr) return weights;
    const Value inner = argument(weights, ScalarOp::select, 2);
    const Value numbers = argument(argument(weights, ScalarOp::select, 0), ScalarOp::bit_not, 0);
    is_guarded_ = is_scalar(argument(weights, ScalarOp::select, 1), 0) &&
                  argument(numbers, ScalarOp::equal, 0) == inner &&
                  argument(numbers, ScalarOp::equal, 1) == inner && inner.rank() == weights.rank();
    if (is_guarded_) op_.nan_rows = NanRows::zero;
    return is_guarded_ ? inner : Value{};
  }

  /// Whether `value` can lead back to the product of queries and keys.
  static bool holds_scores(Value value, Value result, int depth = 0) {
    constexpr int deepest = 8;
    const Node* node = value.producer();
    if (node == nullptr || depth > deepest || value.sole_user() == nullptr ||
        value.dtype() != result.dtype() || !same(value.size(), result.size())) {
      return false;
    }
    if (is_plain_product(value)) return true;
    const bool passes = node->op.as<Elementwise>() != nullptr || node->op.as<Reshape>() != nullptr;
    return passes && std::ranges::any_of(node->inputs, [&](Value input) {
             return holds_scores(input, result, depth + 1);
           });
  }

  Value without_masks(Value scores) {
    while (scores && scores.sole_user() != nullptr) {
      scores = regrouped(scores);
      const ScalarOp op = computed_by(scores);
      if (op != ScalarOp::add && op != ScalarOp::select) return scores;
      const Values& args = scores.producer()->inputs;
      const size_t last = args.size() - 1;
      const size_t which = holds_scores(args[last - 1], scores) ? last - 1 : last;
      const Value term = args[2 * last - 1 - which];
      if (args[which].rank() != scores.rank() || !holds_scores(args[which], scores)) return {};
      if (op == ScalarOp::select && !(scalar(term).value_or(0) <= absorbing_fill)) return {};

      masks_.push_back(
          {term, op == ScalarOp::select ? args[0] : Value{}, which == 2, scores.shape()});
      scores = argument(scores, op, which);
    }
    return {};
  }

  /// Looks behind factor * tanh(scale * products), or behind a scale alone.
  Value without_scales_and_cap(Value scores) {
    const size_t earlier = nodes.size();
    double factor = 1;
    scores = regrouped(unscaled(scores, factor));
    if (computed_by(scores) == ScalarOp::tanh && factor > 0) {
      op_.cap = factor;
      scores = regrouped(unscaled(argument(scores, ScalarOp::tanh, 0), factor));
    }
    op_.scale = factor;
    const auto is_private = [](const Node* node) {
      return node->outputs[0].sole_user() != nullptr;
    };
    return std::ranges::all_of(std::span(nodes).subspan(earlier), is_private) ? scores : Value{};
  }

  /// Sets the batch and the heads, on which all tensors with four axes must agree.
  bool find_heads(const Values& matrices) {
    std::vector<Extents> shapes;
    for (const Value each : matrices) shapes.push_back(each.shape());
    for (const Mask& mask : masks_) shapes.push_back(mask.scores);
    const Extents& widest = *std::ranges::max_element(shapes, {}, &Extents::size);
    batch_ = widest.size() == 4 ? widest[0] : Extent(1);
    heads_ = widest.end()[-3];
    const auto agrees = [&](const Extents& shape) {
      return same(leading_axes(shape), Extents{batch_, heads_}) ||
             same(leading_axes(shape), Extents{batch_ * heads_});
    };
    return std::ranges::all_of(shapes, agrees);
  }

  /// Whether an operand of the mask has one axis for the batch and the heads together.
  static bool is_per_head(const Mask& mask, Value operand) {
    return mask.scores.size() == 3 && operand.rank() == 3 && !same(operand.extent(0), 1);
  }

  /// The tensor whose last two axes `keys` swaps, if it is made just so.
  Value unturned(Value keys) {
    const Value turned = regrouped(keys);
    const auto* op = made_by<Transpose>(turned);
    Ints swap = all_axes(turned.rank());
    std::swap(swap.end()[-1], swap.end()[-2]);
    if (op == nullptr || op->order != swap) return {};
    return regrouped(input_of<Transpose>(turned));
  }

  /// The tensor of which `x` repeats each head, or else `x`.
  Value unrepeated(Value x) {
    const Value repeated = behind_reshapes(x);
    const auto* op = made_by<Slice>(repeated);
    if (op == nullptr || op->step != 0 || op->axis != repeated.rank() - 3 ||
        repeated.dtype() != x.dtype() || !same(repeated.extent(-1), x.extent(-1)) ||
        !same(repeated.extent(-2), x.extent(-2)) || !divide_exactly(heads_, op->count)) {
      return x;
    }
    const Value source = repeated.producer()->inputs[0];
    if (!same(source.extent(op->axis), 1)) return x;
    nodes.push_back(repeated.producer());
    return source;
  }

  /// Finds how many heads the keys and the values have.
  bool share_heads() {
    const auto matrices = [](Value x) { return product(x.shape(), 0, x.rank() - 2); };
    const Value keys = unrepeated(keys_);
    const Value values = unrepeated(values_);
    shared_heads_ = heads_;
    const bool are_whole =
        same(matrices(keys_), batch_ * heads_) && same(matrices(values_), batch_ * heads_);
    if (!are_whole) {
      // All heads of queries may share one by broadcasting.
      const auto is_single = [&](Value x) {
        return same(leading_axes(x.shape()), Extents{batch_, 1});
      };
      shared_heads_ = 1;
      return is_single(keys_) && is_single(values_);
    }
    const std::optional<Extent> shared = divide_exactly(matrices(keys), batch_);
    if (shared && same(matrices(keys), matrices(values))) {
      shared_heads_ = *shared;
      keys_ = keys;
      values_ = values;
    }
    return true;
  }

  Extents shape_;
  Attention op_;
  Value queries_;
  Value keys_;
  Value values_;
  /// The last that the scores meet comes first.
  std::vector<Mask> masks_;
  Extent batch_;
  Extent heads_;
  Extent shared_heads_;
  /// Whether `keys_` has its features before its tokens.
  bool keys_are_turned_ = false;
  bool is_guarded_ = false;
  bool is_found_ = false;
};

}  // namespace

GraphPtr find_attention(GraphPtr graph) {
  return replace_spellings<SpelledAttention>(std::move(graph));
}

}  // namespace fuselet
