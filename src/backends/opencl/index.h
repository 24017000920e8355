// The index of an element, as a linear form in a kernel's integer variables. Each variable has a
// known range, which lets most divisions and tests of bounds vanish.
#pragma once

#include <string>

#include "base/sizes.h"

namespace fuselet::opencl {

class Index {
 public:
  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)

  /// The kernel's variable `number`, which is from 0 to `count` - 1.
  static Index variable(int number, int64_t count);

  Index& operator+=(const Index& other);
  friend Index operator+(Index a, const Index& b) { return a += b; }
  friend Index operator-(Index a, const Index& b) { return a += b * -1; }
  friend Index operator*(Index a, int64_t factor);
  bool operator==(const Index&) const = default;

  [[nodiscard]] bool is_constant() const { return terms_.empty(); }
  [[nodiscard]] int64_t lowest() const;
  [[nodiscard]] int64_t highest() const;

  /// As `whole * divisor + rest`, where `rest` has the other terms and a lowest value from 0 to
  /// `divisor` - 1.
  struct Parts;
  [[nodiscard]] Parts parts(int64_t divisor) const;

  /// The largest factor of `divisor` for which the `rest` stays below that factor, or 1.
  [[nodiscard]] int64_t granule(int64_t divisor) const;

  friend std::string to_text(const Index& index);

 private:
  struct Term {
    int variable;
    int64_t count;
    int64_t factor;
    bool operator==(const Term&) const = default;
  };

  int64_t constant_;
  /// By variable.
  std::vector<Term> terms_;
};

struct Index::Parts {
  Index whole;
  Index rest;
};

using Indices = std::vector<Index>;

/// The flat index of a position in a dense tensor.
Index flat_index(const Indices& position, const Shape& shape);

}  // namespace fuselet::opencl
