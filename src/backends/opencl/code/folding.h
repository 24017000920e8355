// Operators whose every element folds a run of terms of its own: reductions, pooling and depthwise
// convolution.
#pragma once

#include <optional>

#include "backends/opencl/code/writer.h"
#include "ops/math/reduce.h"

namespace fuselet::opencl {

class Folding {
 public:
  static std::optional<Folding> of(const Node& node);

  /// Of terms.
  [[nodiscard]] Extent count() const { return count_; }
  /// Whether one work-item does best to take them all, written out.
  [[nodiscard]] bool is_short() const {
    return count_.is_fixed() && count_ <= (window_ != nullptr ? 9 : 8);
  }
  /// Null for a reduction.
  [[nodiscard]] const Window* window() const { return window_; }
  /// Whether neighbouring terms, rather than neighbouring results, are neighbours in the input.
  [[nodiscard]] bool runs_along_rows() const;
  [[nodiscard]] std::string name() const;

  /// Of the totals.
  [[nodiscard]] DataType dtype() const;
  [[nodiscard]] Scalar start() const;
  /// An expression for `total` with one more term of the result `at`.
  [[nodiscard]] std::string with_term(Writer& writer, const Scalar& total, const Index& at,
                                      const Index& term, const Guard& guard) const;
  /// The same for a window, with the result's pixel as a position.
  [[nodiscard]] std::string with_tap(Writer& writer, const Scalar& total, const Indices& pixel,
                                     const Index& channel, const Index& tap,
                                     const Guard& guard) const;
  [[nodiscard]] Reduction kind() const { return kind_; }
  [[nodiscard]] Scalar result(Writer& writer, const Scalar& total, const Index& at) const;

  /// All of that, written out.
  [[nodiscard]] Scalar element(Writer& writer, const Index& at, const Guard& guard) const;

 private:
  Folding(const Node& node, Reduction kind, const Window* window, Extent count)
      : node_(node), kind_(kind), window_(window), count_(count) {}

  const Node& node_;
  Reduction kind_;
  const Window* window_;
  Extent count_;
};

/// An expression that joins two totals.
std::string combined(Reduction kind, DataType dtype, const Scalar& a, const Scalar& b);

}  // namespace fuselet::opencl
