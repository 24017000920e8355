#include <algorithm>
#include <numbers>

#include "graph/rewriter.h"
#include "ops/movement/view.h"
#include "passes/passes.h"
#include "passes/spelling.h"

namespace fuselet {
namespace {

/// PyTorch's exporters write atan2(y, x) as
///
///     a = atan(y / x);  x < 0 ? (y > 0 ? a + pi : a - pi) : a
///
/// The newer one then replaces NaN by 0, which can stay as it is.
class Atan2Spelling : public Spelling {
 public:
  explicit Atan2Spelling(Value result) {
    // Importers write atan(t) as atan2(t, 1).
    const Value angle = argument(result, ScalarOp::select, 2);
    if (!is_scalar(argument(angle, ScalarOp::atan2, 1), 1)) return;
    const Value slope = argument(angle, ScalarOp::atan2, 0);
    const Value rise = argument(slope, ScalarOp::div, 0);
    const Value run = argument(slope, ScalarOp::div, 1);
    const Value turned = argument(result, ScalarOp::select, 1);
    if (rise && is_half_turn(offset(argument(turned, ScalarOp::select, 1), angle)) &&
        is_half_turn(-offset(argument(turned, ScalarOp::select, 2), angle)) &&
        tests_sign(argument(result, ScalarOp::select, 0), run, /*positive=*/false) &&
        tests_sign(argument(turned, ScalarOp::select, 0), rise, /*positive=*/true)) {
      y = rise;
      x = run;
    }
  }

  /// Null if there is no match.
  Value y;
  Value x;

 private:
  /// Pi in float64, or rounded to float32 or float16.
  static bool is_half_turn(double angle) {
    return angle == std::numbers::pi || angle == std::numbers::pi_v<float> || angle == 3.140625;
  }

  /// The constant that `sum` adds to `angle`, or 0 if it is no such sum.
  double offset(Value sum, Value angle) {
    const ScalarOp op = computed_by(sum) == ScalarOp::sub ? ScalarOp::sub : ScalarOp::add;
    Value base = argument(sum, op, 0);
    Value term = argument(sum, op, 1);
    if (op == ScalarOp::add && term == angle) std::swap(base, term);
    if (base != angle || !term.constant() || term.size() != 1) return 0;
    return op == ScalarOp::sub ? -term.real() : term.real();
  }

  /// Whether `condition` is `operand > 0` if `positive`, and `operand < 0` otherwise.
  bool tests_sign(Value condition, Value operand, bool positive) {
    if (condition.constant() && operand.constant()) {
      // The comparison has been folded.
      return condition.shape() == operand.shape() &&
             std::ranges::equal(condition.ints(), operand.reals(), [&](int64_t flag, double real) {
               return (flag != 0) == (positive ? real > 0 : real < 0);
             });
    }
    // `y >= 0` serves as well as `y > 0`: the two differ only in the sign that they give pi.
    const bool admits_zero = positive && computed_by(condition) == ScalarOp::less_equal;
    const ScalarOp op = admits_zero ? ScalarOp::less_equal : ScalarOp::less;
    return is_scalar(argument(condition, op, positive ? 0 : 1), 0) &&
           is_same(argument(condition, op, positive ? 1 : 0), operand);
  }

  /// Each reader of a float16 value widens it with a cast of its own.
  bool is_same(Value a, Value b) {
    if (a == b) return true;
    const Value source = argument(a, ScalarOp::cast, 0);
    return source && source == argument(b, ScalarOp::cast, 0) && a.dtype() == b.dtype();
  }
};

}  // namespace

GraphPtr find_atan2(GraphPtr graph) {
  const auto matches = [](const Node& node) {
    return static_cast<bool>(Atan2Spelling(node.outputs[0]).x);
  };
  if (std::ranges::none_of(graph->nodes(), matches)) return graph;
  return rewrite(*graph, [](Rewriter& now, const Node& node) {
    const Atan2Spelling match(node.outputs[0]);
    if (!match.x) return Values{};
    for (const Node* covered : match.nodes) now.absorb(*covered);
    const Value angle = compute(ScalarOp::atan2, {now(match.y), now(match.x)});
    // The spelling's constants may have added axes of extent 1.
    return Values{reshape(angle, node.outputs[0].shape())};
  });
}

}  // namespace fuselet
