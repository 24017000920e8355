// Reading a `ScalarProgram` for the shapes of work that one kernel does at once.
#pragma once

#include <optional>

#include "base/scalar_program.h"

namespace fuselet::cpu {

class Patterns {
 public:
  explicit Patterns(const ScalarProgram& program);

  [[nodiscard]] int uses(int at) const { return uses_[at]; }
  /// Whether `at` is an `op` that has one use, and so can vanish into its user.
  [[nodiscard]] bool is_private(int at, ScalarOp op) const {
    return program_[at].op == op && uses_[at] == 1;
  }
  [[nodiscard]] std::optional<double> constant(int at) const;

  /// The operands of `at`, if it is a commutative `op` of something and a constant.
  struct WithConstant {
    int other;
    double constant;
  };
  [[nodiscard]] std::optional<WithConstant> with_constant(int at, ScalarOp op) const;

  /// `at` as `inner` held within bounds. If there are none, `inner` is `at` itself.
  struct Bounded {
    int inner;
    double min;
    double max;
  };
  [[nodiscard]] Bounded bounded(int at) const;

  /// `at` as `x`, or `x * slope` where `x` is negative.
  struct Leaky {
    int x;
    int slope;
  };
  [[nodiscard]] std::optional<Leaky> leaky(int at) const;

  /// The x of `x * sigmoid(x)`.
  [[nodiscard]] std::optional<int> swish(int at) const;

  /// `at` as `x * (erf(x * inner) + 1) / 2`, with the products in any order.
  struct Gelu {
    int x;
    float inner;
  };
  [[nodiscard]] std::optional<Gelu> gelu(int at) const;

  /// `at` as `x` times `x * factor + term` within bounds, as hard swish is.
  struct Gate {
    int x;
    float factor;
    float term;
    float min;
    float max;
  };
  [[nodiscard]] std::optional<Gate> gate(int at) const;

  /// `at` as something times a constant, which may be 1.
  [[nodiscard]] WithConstant scaled(int at) const;

 private:
  const ScalarProgram& program_;
  std::vector<int> uses_;
};

}  // namespace fuselet::cpu
