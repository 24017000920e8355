// The shapes that one plan serves: symbols, the expressions over them, and the guards on those.
#pragma once

#include <array>
#include <deque>
#include <limits>
#include <map>
#include <span>

#include "base/extent.h"

namespace fuselet {

class ShapeFamily;

/// A product of atoms, by their positions in ascending order, and the factor of each such product.
using Monomial = std::vector<int>;
using Polynomial = std::map<Monomial, int64_t>;

/// A polynomial without a constant term. Equal ones are one object.
struct Expression {
  ShapeFamily* family = nullptr;
  /// Its place in a `Binding`.
  size_t index = 0;
  const Polynomial* terms = nullptr;
  int64_t seen = 0;
  int64_t typical = 0;

  /// Its guard: the values that it may have.
  int64_t lowest = std::numeric_limits<int64_t>::min();
  int64_t highest = std::numeric_limits<int64_t>::max();
  Ints excluded{};

  /// What it comes to, given the first `equalities` equalities that guards have implied.
  Extent simplified{};
  int equalities = -1;
};

/// The values of a family's expressions for some shapes. An empty one stands for the seen shapes.
class Binding {
 public:
  int64_t operator()(Extent extent) const {
    const Expression* expression = extent.expression();
    if (expression == nullptr || values_.empty()) return extent.seen();
    return values_[expression->index] - expression->seen + extent.seen();
  }

  /// It allocates nothing if `to` has the capacity.
  void operator()(const Extents& extents, Ints& to) const {
    to.resize(extents.size());
    for (size_t i = 0; i < to.size(); ++i) to[i] = (*this)(extents[i]);
  }

  bool operator==(const Binding&) const = default;

 private:
  friend class ShapeFamily;
  Ints values_;
};

/// An extent as a step keeps it. It reads as its value in the latest binding, or else as seen.
class BoundExtent {
 public:
  BoundExtent(Extent extent = {})  // NOLINT(google-explicit-constructor)
      : extent_(extent), value_(extent.seen()) {}
  void bind(const Binding& binding) { value_ = binding(extent_); }
  operator int64_t() const { return value_; }  // NOLINT(google-explicit-constructor)

 private:
  Extent extent_;
  int64_t value_;
};

/// A list of extents as a step keeps it. It reads as their values in the latest binding.
class BoundExtents : public Ints {
 public:
  BoundExtents(Extents extents = {})  // NOLINT(google-explicit-constructor)
      : Ints(extents.seen()), extents_(std::move(extents)) {}
  void bind(const Binding& binding) { binding(extents_, *this); }

 private:
  Extents extents_;
};

template <class... Bound>
void bind_all(const Binding& binding, Bound&... extents) {
  (extents.bind(binding), ...);
}

class ShapeFamily {
 public:
  ShapeFamily() = default;
  ShapeFamily(const ShapeFamily&) = delete;
  ShapeFamily& operator=(const ShapeFamily&) = delete;

  /// `name` is for `pins`. The symbols are numbered in the order of these calls.
  Extent add_symbol(std::string name, int64_t seen);
  [[nodiscard]] size_t symbol_count() const { return symbol_count_; }

  /// The symbol or the quotient that a `Monomial` names by this position.
  [[nodiscard]] Extent atom(int position) const { return atoms_[position].self; }

  /// Ends planning. Any number of threads may then bind, and to add a guard is a logic error.
  void freeze();

  /// Evaluates all expressions for these values of the symbols, and says whether the guards hold.
  /// It allocates only the first time for each binding.
  bool bind(std::span<const int64_t> symbols, Binding& binding) const;

  /// A sentence for each symbol that some node needs as a plain number, with that node.
  [[nodiscard]] std::vector<std::string> pins() const;

  /// Roughly what it holds on the heap.
  [[nodiscard]] int64_t bytes() const;

  /// The label of the node that is being planned. The module owns it.
  const std::string* current_node = nullptr;

 private:
  friend class Algebra;

  /// A symbol, or the floor of a quotient.
  struct Atom {
    Extent self{};
    std::optional<size_t> symbol{};
    std::string name{};
    Extent numerator{};
    Extent denominator{};
    /// What a guard has shown it to equal.
    std::optional<Extent> replacement{};
    bool is_pinned = false;
    const std::string* pinned_by = nullptr;
  };

  /// An expression in a flat form that is quick to evaluate.
  struct Evaluation {
    /// Not null if it is an atom. Otherwise, the end of its terms in `code_`.
    const Atom* atom = nullptr;
    size_t end = 0;
    int64_t lowest = 0;
    int64_t highest = 0;
    std::span<const int64_t> excluded{};
  };

  std::deque<Atom> atoms_;
  std::deque<Expression> expressions_;
  std::map<Polynomial, Expression*> by_terms_;
  std::map<std::array<int64_t, 4>, Extent> quotients_;
  size_t symbol_count_ = 0;
  int equalities_ = 0;
  bool is_frozen_ = false;

  std::vector<Evaluation> evaluations_;
  /// For each term: its factor, the number of its atoms, and their places in a binding.
  Ints code_;
};

}  // namespace fuselet
