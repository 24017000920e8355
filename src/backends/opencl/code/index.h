// The index of an element, as a linear form in a kernel's integer variables. Each variable has a
// known range, which lets most divisions and tests of bounds vanish. Factors and ranges may be open
// extents, which become the kernel's parameters.
#pragma once

#include "base/extent.h"
#include "base/text.h"

namespace fuselet::opencl {

class Index {
 public:
  Index(Extent constant = {}) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  template <std::integral Integer>
  Index(Integer constant) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  /// The kernel's variable `number`, which is from 0 to `count` - 1.
  static Index variable(int number, Extent count);

  Index& operator+=(const Index& other);
  friend Index operator+(Index a, const Index& b) { return a += b; }
  friend Index operator-(Index a, const Index& b) { return a += b * -1; }
  friend Index operator*(Index a, Extent factor);
  /// For all shapes.
  bool operator==(const Index& other) const;

  [[nodiscard]] bool is_constant() const { return terms_.empty() && constant_.is_fixed(); }
  [[nodiscard]] Extent lowest() const;
  [[nodiscard]] Extent highest() const;
  [[nodiscard]] bool is_surely_below(Extent end) const {
    return is_surely_at_most(highest() + 1, end);
  }

  /// As `whole * divisor + rest`, where `rest` has the other terms and is never negative. For a
  /// fixed divisor, its lowest value is below that.
  struct Parts;
  [[nodiscard]] Parts parts(Extent divisor) const;
  /// The largest fixed factor of `divisor` for which the `rest` stays below that factor, or 1.
  [[nodiscard]] int64_t granule(Extent divisor) const;

  /// It names each atom of an open extent as `$` and the atom's position.
  friend std::string to_text(const Index& index);

 private:
  struct Term {
    int variable;
    Extent count;
    Extent factor;
  };

  Extent constant_;
  /// By variable.
  std::vector<Term> terms_;
};

struct Index::Parts {
  Index whole;
  Index rest;
};

using Indices = std::vector<Index>;

/// The flat index of a position in a dense tensor.
Index flat_index(const Indices& position, const Extents& shape);

/// For all shapes.
inline bool is_multiple(Extent extent, int64_t factor) {
  return common_factor(extent) % factor == 0;
}

/// An expression that needs no parentheses around it.
std::string expression_of(Extent extent);

/// `text` for a kernel's source. It spells an open extent out, where `text` would give the number
/// that was seen.
template <class... Args>
std::string spell(std::string_view pattern, const Args&... args) {
  [[maybe_unused]] const auto spelled = []<class T>(const T& value) -> decltype(auto) {
    if constexpr (std::is_same_v<T, Extent>) {
      return expression_of(value);
    } else {
      return (value);
    }
  };
  return text(pattern, spelled(args)...);
}

}  // namespace fuselet::opencl
