#include <algorithm>
#include <optional>

#include "graph/rewriter.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "passes/passes.h"
#include "passes/spelling.h"

namespace fuselet {
namespace {

class Matcher : public Spelling {
 public:
  /// `y` must be (x - mean) / sqrt(variance + epsilon) along the last axis, in any usual spelling.
  explicit Matcher(Value y) {
    Value centred;
    Value deviation;
    if (computed_by(y) == ScalarOp::div) {
      centred = argument(y, ScalarOp::div, 0);
      deviation = argument(y, ScalarOp::div, 1);
    } else if (const Value inverse = argument(y, ScalarOp::mul, 1);
               is_scalar(argument(inverse, ScalarOp::div, 0), 1)) {
      centred = argument(y, ScalarOp::mul, 0);
      deviation = argument(inverse, ScalarOp::div, 1);
    }
    const Value sum = argument(deviation, ScalarOp::sqrt, 0);
    const Value square = averaged(argument(sum, ScalarOp::add, 0));
    const Value term = argument(sum, ScalarOp::add, 1);
    const Value source = argument(centred, ScalarOp::sub, 0);
    const bool squares = (argument(square, ScalarOp::mul, 0) == centred &&
                          argument(square, ScalarOp::mul, 1) == centred) ||
                         (argument(square, ScalarOp::pow, 0) == centred &&
                          is_scalar(argument(square, ScalarOp::pow, 1), 2));
    if (source && squares && averaged(argument(centred, ScalarOp::sub, 1)) == source &&
        term.constant() && term.size() == 1 && source.shape() == y.shape()) {
      x = source;
      epsilon = term.real();
    }
  }

  /// Null if there is no match.
  Value x;
  double epsilon = 0;

 private:
  Value averaged(Value mean) {
    const auto* op = made_by<Reduce>(mean);
    if (op == nullptr || op->kind != Reduction::mean || op->axes != Ints{mean.rank() - 1})
      return {};
    nodes.push_back(mean.producer());
    return mean.producer()->inputs[0];
  }
};

}  // namespace

GraphPtr find_normalizations(GraphPtr graph) {
  const auto matches = [](const Node& node) {
    return static_cast<bool>(Matcher(node.outputs[0]).x);
  };
  if (std::ranges::none_of(graph->nodes(), matches)) return graph;
  return rewrite(*graph, [](Rewriter& now, const Node& node) {
    const Matcher match(node.outputs[0]);
    if (!match.x) return Values{};
    for (const Node* covered : match.nodes) now.absorb(*covered);
    return Values{emit(Standardize{match.epsilon}, {now(match.x)})};
  });
}

}  // namespace fuselet
