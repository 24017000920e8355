// Operators whose every element folds a run of terms of its own: reductions, pooling and depthwise
// convolution.
#pragma once

#include <optional>

#include "backends/opencl/writer.h"
#include "ops/math/reduce.h"

namespace fuselet::opencl {

class Folding {
 public:
  static std::optional<Folding> of(const Node& node);

  /// Of terms.
  [[nodiscard]] int64_t count() const { return count_; }
  /// Whether one work-item does best to take them all, written out.
  [[nodiscard]] bool is_short() const { return count_ <= (window_ != nullptr ? 49 : 8); }
  /// Whether neighbouring terms, rather than neighbouring results, are neighbours in the input.
  [[nodiscard]] bool runs_along_rows() const;
  [[nodiscard]] std::string name() const;

  /// Of the totals.
  [[nodiscard]] DataType dtype() const;
  [[nodiscard]] Scalar start() const;
  /// An expression for `total` with one more term of the result `at`.
  [[nodiscard]] std::string with_term(Writer& writer, const Scalar& total, const Index& at,
                                      const Index& term, const Guard& guard) const;
  [[nodiscard]] Reduction kind() const { return kind_; }
  [[nodiscard]] Scalar result(Writer& writer, const Scalar& total, const Index& at,
                              const Guard& guard) const;

  /// All of that, written out.
  [[nodiscard]] Scalar element(Writer& writer, const Index& at, const Guard& guard) const;

 private:
  Folding(const Node& node, Reduction kind, const Window* window, int64_t count)
      : node_(node), kind_(kind), window_(window), count_(count) {}

  const Node& node_;
  Reduction kind_;
  /// Null for a reduction.
  const Window* window_;
  int64_t count_;
};

/// An expression that joins two totals.
std::string combined(Reduction kind, DataType dtype, const Scalar& a, const Scalar& b);

}  // namespace fuselet::opencl
