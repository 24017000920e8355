#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/sequence/attention.h"
#include "passes/passes.h"
#include "passes/spelling.h"

namespace fuselet {
namespace {

/// With a and b as the halves of x's last axis, matches x * cos + concat(-b, a) * sin, and
/// concat(a * cos - b * sin, b * cos + a * sin).
class Rotation : public Spelling {
 public:
  explicit Rotation(Value y) {
    if (y.rank() != 4 || y.dtype() != DataType::float32 || !y.extent(3).is_fixed()) return;
    const bool is_whole = as_sum(y);
    if (!is_whole && !as_halves(y)) return;
    const Extent angles = is_whole ? y.extent(3) : y.extent(3) / 2;
    is_found_ = same(x_.shape(), y.shape()) && same(cosines_.shape(), sines_.shape()) &&
                cosines_.rank() > 0 && same(cosines_.extent(-1), angles);
  }

  explicit operator bool() const { return is_found_; }

  [[nodiscard]] Value build(Rewriter& now) const {
    return emit(Rotary{x_.extent(3)},
                {now(x_), with_rank(now(cosines_), 4), with_rank(now(sines_), 4)});
  }

 private:
  /// The tensor whose first or second half `value` is.
  Value halved(Value value, int which) {
    const auto* op = made_by<Slice>(value);
    if (op == nullptr || op->axis != 3 || op->step != 1) return {};
    const Value whole = input_of<Slice>(value);
    return same(op->count * 2, whole.extent(3)) && same(op->start, op->count * which) ? whole
                                                                                      : Value{};
  }

  static bool joins_two(Value value) {
    const auto* op = made_by<Concat>(value);
    return op != nullptr && op->axis == 3 && value.producer()->inputs.size() == 2;
  }

  Value negated(Value value) {
    double factor = 1;
    const Value inner = unscaled(value, factor);
    return factor == -1 ? inner : argument(value, ScalarOp::neg, 0);
  }

  bool as_sum(Value y) {
    return either_order(y, ScalarOp::add, [&](Value straight, Value across) {
      return either_order(across, ScalarOp::mul, [&](Value turned, Value sines) {
        if (!joins_two(turned)) return false;
        x_ = halved(input_of<Concat>(turned, 1), 0);
        sines_ = sines;
        return x_ && halved(negated(input_of<Concat>(turned, 0)), 1) == x_ &&
               either_order(straight, ScalarOp::mul, [&](Value x, Value cosines) {
                 cosines_ = cosines;
                 return x == x_;
               });
      });
    });
  }

  /// The other factor, if `product` has that half of x as one.
  Value factor_of(Value product, int half) {
    Value other;
    either_order(product, ScalarOp::mul, [&](Value part, Value angles) {
      const Value whole = halved(part, half);
      if (!whole || (x_ && whole != x_)) return false;
      x_ = whole;
      other = angles;
      return true;
    });
    return other;
  }

  bool as_halves(Value y) {
    if (!joins_two(y)) return false;
    x_ = {};
    const Value first = input_of<Concat>(y, 0);
    cosines_ = factor_of(argument(first, ScalarOp::sub, 0), 0);
    sines_ = factor_of(argument(first, ScalarOp::sub, 1), 1);
    return cosines_ && sines_ &&
           either_order(input_of<Concat>(y, 1), ScalarOp::add, [&](Value straight, Value across) {
             return factor_of(straight, 1) == cosines_ && factor_of(across, 0) == sines_;
           });
  }

  Value x_;
  Value cosines_;
  Value sines_;
  bool is_found_ = false;
};

}  // namespace

GraphPtr find_rotations(GraphPtr graph) { return replace_spellings<Rotation>(std::move(graph)); }

}  // namespace fuselet
