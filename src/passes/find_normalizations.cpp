#include "ops/layers/normalization.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"
#include "passes/passes.h"
#include "passes/spelling.h"

namespace fuselet {
namespace {

/// Matches x / sqrt(the mean of x * x + epsilon) along the last axis, in any usual spelling. It is
/// a layer normalisation if x is another tensor less its mean.
class Normalization : public Spelling {
 public:
  explicit Normalization(Value y) {
    const auto is_product = [&](Value x, Value inverse) {
      if (is_scalar(argument(inverse, ScalarOp::pow, 1), -0.5))
        return divides(x, argument(inverse, ScalarOp::pow, 0));
      return is_scalar(argument(inverse, ScalarOp::div, 0), 1) &&
             divides(x, argument(argument(inverse, ScalarOp::div, 1), ScalarOp::sqrt, 0));
    };
    const bool found = either_order(y, ScalarOp::mul, is_product) ||
                       divides(argument(y, ScalarOp::div, 0),
                               argument(argument(y, ScalarOp::div, 1), ScalarOp::sqrt, 0));
    if (!found || !same(x_.shape(), y.shape())) x_ = {};
    if (!x_ || computed_by(x_) != ScalarOp::sub) return;
    const Value source = x_.producer()->inputs[0];
    is_centred_ = averaged(x_.producer()->inputs[1]) == source;
    if (is_centred_) x_ = argument(x_, ScalarOp::sub, 0);
  }

  explicit operator bool() const { return static_cast<bool>(x_); }

  [[nodiscard]] Value build(Rewriter& now) const {
    return emit(is_centred_ ? Operator(Standardize{epsilon_}) : RmsNormalize{epsilon_}, {now(x_)});
  }

 private:
  /// Whether `sum` is the mean square of `x`, plus a constant.
  bool divides(Value x, Value sum) {
    return x && either_order(sum, ScalarOp::add, [&](Value mean, Value term) {
             if (!scalar(term)) return false;
             const Value square = averaged(mean);
             const bool squares = (argument(square, ScalarOp::mul, 0) == x &&
                                   argument(square, ScalarOp::mul, 1) == x) ||
                                  (argument(square, ScalarOp::pow, 0) == x &&
                                   is_scalar(argument(square, ScalarOp::pow, 1), 2));
             x_ = squares ? x : Value{};
             epsilon_ = term.real();
             return squares;
           });
  }

  Value averaged(Value mean) {
    double factor = 1;
    // A file may drop the reduced axis, and put it back.
    const Value total = behind_reshapes(unscaled(behind_reshapes(unscaled(mean, factor)), factor));
    if (total && !same(total.shape(), mean.shape())) return {};
    const auto* op = made_by<Reduce>(total);
    if (op == nullptr || op->axes != Ints{total.rank() - 1} || !is_float(total.dtype())) return {};
    const Value terms = input_of<Reduce>(total);
    if (op->kind == Reduction::sum && terms.extent(-1).is_fixed())
      return std::abs(factor * static_cast<double>(terms.extent(-1)) - 1) < 1e-7 ? terms : Value{};
    return op->kind == Reduction::mean && factor == 1 ? terms : Value{};
  }

  Value x_;
  double epsilon_ = 0;
  bool is_centred_ = false;
};

}  // namespace

GraphPtr find_normalizations(GraphPtr graph) {
  return replace_spellings<Normalization>(std::move(graph));
}

}  // namespace fuselet
