#include "base/shape_family.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/text.h"

namespace fuselet {
namespace {

/// No value in a binding is larger, so adding an extent's constant cannot overflow.
constexpr int64_t largest_value = int64_t{1} << 60;
/// Real models stay far below these. Past them, the operands are pinned.
constexpr size_t most_terms = 32;
constexpr size_t highest_degree = 8;
constexpr size_t most_atoms = 1024;
constexpr int64_t typical_symbol = 256;

bool is_small(int64_t value) { return value >= -largest_value && value <= largest_value; }

int64_t saturating_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return b > 0 ? std::numeric_limits<int64_t>::max() : std::numeric_limits<int64_t>::min();
}

int64_t floor_of(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

/// Says that a polynomial has grown past the limits.
struct TooLarge {};

int64_t small_product(int64_t a, int64_t b) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || !is_small(result)) throw TooLarge{};
  return result;
}

void add_term(Polynomial& sum, const Monomial& monomial, int64_t factor) {
  const int64_t total = sum[monomial] = saturating_add(sum[monomial], factor);
  if (total == 0) sum.erase(monomial);
  if (!is_small(total) || sum.size() > most_terms || monomial.size() > highest_degree)
    throw TooLarge{};
}

void add_product(Polynomial& sum, const Polynomial& a, const Polynomial& b) {
  for (const auto& [left, left_factor] : a) {
    for (const auto& [right, right_factor] : b) {
      Monomial joined;
      std::ranges::merge(left, right, std::back_inserter(joined));
      add_term(sum, joined, small_product(left_factor, right_factor));
    }
  }
}

/// With its constant, as the term of the empty monomial.
Polynomial polynomial_of(Extent a) {
  if (!is_small(a.seen())) throw TooLarge{};
  const Expression* expression = a.expression();
  Polynomial terms = expression != nullptr ? *expression->terms : Polynomial{};
  add_term(terms, {}, a.seen() - (expression != nullptr ? expression->seen : 0));
  return terms;
}

/// The highest term in an order that multiplication keeps, as long division needs.
const Polynomial::value_type& leading_term(const Polynomial& terms) {
  return *std::ranges::max_element(terms, [](const auto& a, const auto& b) {
    return a.first.size() != b.first.size() ? a.first.size() < b.first.size() : a.first < b.first;
  });
}

std::optional<Polynomial> long_division(Polynomial rest, const Polynomial& divisor) {
  const auto& [head, head_factor] = leading_term(divisor);
  Polynomial quotient;
  while (!rest.empty()) {
    const auto [monomial, factor] = leading_term(rest);
    if (factor % head_factor != 0 || !std::ranges::includes(monomial, head)) return {};
    Monomial others;
    std::ranges::set_difference(monomial, head, std::back_inserter(others));
    add_term(quotient, others, factor / head_factor);
    add_product(rest, {{others, -factor / head_factor}}, divisor);
  }
  return quotient;
}

}  // namespace

/// The arithmetic and the guards of one family. Its operands are simplified.
class Algebra {
 public:
  explicit Algebra(ShapeFamily& family) : family_(family) {}
  Algebra(Extent a, Extent b)
      : family_(*(a.expression() != nullptr ? a : b).expression()->family) {}

  Extent add_atom(ShapeFamily::Atom atom, int64_t seen, int64_t typical) {
    const int position = static_cast<int>(family_.atoms_.size());
    family_.atoms_.push_back(std::move(atom));
    return family_.atoms_.back().self = {seen, intern({{{position}, 1}}, seen, typical)};
  }

  Extent extent_of(Polynomial terms) {
    const auto constant = terms.extract(Monomial{});
    const int64_t offset = constant ? constant.mapped() : 0;
    if (terms.empty()) return offset;
    int64_t seen = 0;
    double typical = 0;
    for (const auto& [monomial, factor] : terms) {
      int64_t term = factor;
      auto typical_term = static_cast<double>(factor);
      for (const int atom : monomial) {
        const Expression& own = *family_.atoms_[atom].self.expression();
        term = small_product(term, own.seen);
        typical_term *= static_cast<double>(own.typical);
      }
      if (!is_small(seen += term)) throw TooLarge{};
      typical += typical_term;
    }
    // Products of several open extents would otherwise outgrow any tensor.
    constexpr double bound = 0x1p32;
    return {seen + offset, intern(std::move(terms), seen,
                                  static_cast<int64_t>(std::clamp(typical, -bound, bound)))};
  }

  Extent simplified(Expression& expression) {
    if (expression.equalities == family_.equalities_) return expression.simplified;
    Extent result{expression.seen, &expression};
    try {
      result = substituted(expression);
    } catch (const TooLarge&) {  // NOLINT(bugprone-empty-catch): it stays as it is.
    }
    const Expression* found = result.expression();
    if (expression.lowest == expression.highest ||
        (found != nullptr && found->lowest == found->highest)) {
      result = expression.seen;
    }
    expression.equalities = family_.equalities_;
    return expression.simplified = result;
  }

  /// `b` is positive.
  Extent floor_divide(Extent a, Extent b) {
    if (const auto exact = long_division(polynomial_of(a), polynomial_of(b)))
      return extent_of(*exact);
    if (b.expression() != nullptr) return quotient_atom(a, b);
    // The multiples of the divisor come out of the floor, and common factors cancel.
    int64_t divisor = b.seen();
    int64_t common = divisor;
    Polynomial whole;
    Polynomial rest;
    for (const auto& [monomial, factor] : polynomial_of(a)) {
      const int64_t times =
          monomial.empty() || factor % divisor == 0 ? floor_of(factor, divisor) : 0;
      add_term(whole, monomial, times);
      add_term(rest, monomial, factor - times * divisor);
      if (!monomial.empty()) common = std::gcd(common, factor);
    }
    const int64_t constant = rest.contains({}) ? rest[{}] / common : 0;
    rest.erase(Monomial{});
    if (rest.empty()) return extent_of(whole);
    for (auto& [monomial, factor] : rest) factor /= common;
    divisor /= common;
    // floor((floor(n / d) + c) / e) is floor((n + c * d) / (d * e)).
    const Monomial& first = rest.begin()->first;
    const ShapeFamily::Atom& inner = family_.atoms_[first[0]];
    if (rest.size() == 1 && first.size() == 1 && rest.begin()->second == 1 && !inner.symbol &&
        inner.denominator.expression() == nullptr && inner.denominator.seen() <= INT32_MAX &&
        divisor <= INT32_MAX) {
      return extent_of(whole) +
             symbolic::floor_divide(inner.numerator + inner.denominator * constant,
                                    inner.denominator * divisor);
    }
    return extent_of(whole) + quotient_atom(extent_of(rest) + constant, divisor);
  }

  /// Guards that `a` changes from its seen value by no less than `down`, and no more than `up`.
  void bound(Extent a, int64_t down, int64_t up) {
    Expression& expression = *a.expression();
    const int64_t lowest = std::max(expression.lowest, saturating_add(expression.seen, down));
    const int64_t highest = std::min(expression.highest, saturating_add(expression.seen, up));
    if (lowest == expression.lowest && highest == expression.highest) return;
    require_planning();
    expression.lowest = lowest;
    expression.highest = highest;
    if (lowest == highest) learn_equality(expression);
  }

  /// Guards that `a` does not change from its seen value by exactly `change`, which is not 0.
  void exclude(Extent a, int64_t change) {
    Expression& expression = *a.expression();
    const int64_t value = saturating_add(expression.seen, change);
    if (value < expression.lowest || value > expression.highest ||
        std::ranges::count(expression.excluded, value) > 0) {
      return;
    }
    require_planning();
    expression.excluded.push_back(value);
  }

  /// A number that `a` is never below, if the guards show one.
  std::optional<int64_t> least(Extent a) {
    const Expression& whole = *a.expression();
    std::optional<int64_t> guarded;
    if (is_small(whole.lowest)) guarded = whole.lowest - whole.seen + a.seen();
    // Each atom is written as its least value plus a variable that is not negative.
    Polynomial shifted;
    for (const auto& [monomial, factor] : polynomial_of(a)) {
      Polynomial term{{{}, factor}};
      for (const int position : monomial) {
        const std::optional<int64_t> low = least_of(family_.atoms_[position]);
        if (!low) return guarded;
        add_product(term, std::exchange(term, {}), {{{position}, 1}, {{}, *low}});
      }
      add_product(shifted, term, {{{}, 1}});
    }
    const auto falls = [](const auto& term) { return !term.first.empty() && term.second < 0; };
    return std::ranges::any_of(shifted, falls) ? guarded
                                               : std::max(guarded, std::optional(shifted[{}]));
  }

  /// Blames the current node for the symbols that `a` depends on.
  void note_pin(Extent a) {
    std::vector<bool> marks(family_.atoms_.size());
    mark_atoms(*a.expression()->terms, marks);
    for (size_t i = 0; i < marks.size(); ++i) {
      if (marks[i]) blame(family_.atoms_[i]);
    }
  }

 private:
  static std::optional<int64_t> least_of(const ShapeFamily::Atom& atom) {
    const int64_t lowest = atom.self.expression()->lowest;
    const auto guarded = is_small(lowest) ? std::optional(lowest) : std::nullopt;
    const auto top = atom.symbol ? std::nullopt : symbolic::least(atom.numerator);
    if (!top || *top < 0) return guarded;
    const bool is_plain = atom.denominator.expression() == nullptr;
    return std::max(guarded, std::optional(is_plain ? *top / atom.denominator.seen() : 0));
  }

  void blame(ShapeFamily::Atom& atom) const {
    if (atom.symbol && !std::exchange(atom.is_pinned, true)) atom.pinned_by = family_.current_node;
  }

  void require_planning() const {
    if (family_.is_frozen_) throw std::logic_error("an open extent is used without its binding");
  }

  Expression* intern(Polynomial terms, int64_t seen, int64_t typical) {
    if (const auto found = family_.by_terms_.find(terms); found != family_.by_terms_.end())
      return found->second;
    require_planning();
    auto& [key, expression] = *family_.by_terms_.emplace(std::move(terms), nullptr).first;
    family_.expressions_.push_back({&family_, family_.expressions_.size(), &key, seen, typical});
    return expression = &family_.expressions_.back();
  }

  Extent quotient_atom(Extent a, Extent b) {
    const auto index = [](Extent x) {
      return x.expression() != nullptr ? static_cast<int64_t>(x.expression()->index) : -1;
    };
    const std::array key{index(a), a.seen(), index(b), b.seen()};
    if (const auto found = family_.quotients_.find(key); found != family_.quotients_.end())
      return found->second;
    if (family_.atoms_.size() >= most_atoms) throw TooLarge{};
    return family_.quotients_[key] =
               add_atom({.numerator = a, .denominator = b}, floor_of(a.seen(), b.seen()),
                        floor_of(a.typical(), std::max<int64_t>(b.typical(), 1)));
  }

  Extent substituted(Expression& expression) {
    const Polynomial& terms = *expression.terms;
    const ShapeFamily::Atom& first = family_.atoms_[terms.begin()->first[0]];
    if (first.self.expression() == &expression) {
      if (first.replacement) return symbolic::simplified(*first.replacement);
      if (first.symbol) return first.self;
      const Extent a = symbolic::simplified(first.numerator);
      const Extent b = symbolic::simplified(first.denominator);
      if (a.expression() == first.numerator.expression() &&
          b.expression() == first.denominator.expression()) {
        return first.self;
      }
      if (symbolic::are_plain(a, b)) return first.self.seen();
      // While the new quotient is being simplified, it may lead back to this one.
      expression.equalities = family_.equalities_;
      expression.simplified = first.self;
      return symbolic::simplified(floor_divide(a, b));
    }
    Polynomial sum;
    for (const auto& [monomial, factor] : terms) {
      Polynomial term{{{}, factor}};
      for (const int atom : monomial) {
        add_product(term, std::exchange(term, {}),
                    polynomial_of(symbolic::simplified(family_.atoms_[atom].self)));
      }
      add_product(sum, term, {{{}, 1}});
    }
    return extent_of(std::move(sum));
  }

  /// Marks each atom that `terms` depends on.
  void mark_atoms(const Polynomial& terms, std::vector<bool>& marks) const {
    for (const auto& [monomial, factor] : terms) {
      for (const int position : monomial) {
        if (marks[position]) continue;
        marks[position] = true;
        const ShapeFamily::Atom& atom = family_.atoms_[position];
        for (const Extent part : {atom.numerator, atom.denominator, atom.replacement.value_or(0)}) {
          if (part.expression() != nullptr) mark_atoms(*part.expression()->terms, marks);
        }
      }
    }
  }

  /// Solves "expression = its seen value" for the latest atom that allows it, so that later algebra
  /// knows, for example, that two inputs have one length.
  void learn_equality(const Expression& expression) {
    for (auto term = expression.terms->rbegin(); term != expression.terms->rend(); ++term) {
      const auto& [monomial, factor] = *term;
      if (monomial.size() != 1 || family_.atoms_[monomial[0]].replacement) continue;
      Polynomial rest = *expression.terms;
      rest.erase(monomial);
      std::vector<bool> marks(family_.atoms_.size());
      mark_atoms(rest, marks);
      if (marks[monomial[0]]) continue;
      try {
        add_term(rest, {}, -expression.seen);
        const std::optional<Polynomial> solved = long_division(rest, {{{}, -factor}});
        if (!solved) continue;
        family_.atoms_[monomial[0]].replacement = extent_of(*solved);
      } catch (const TooLarge&) {
        continue;
      }
      break;
    }
    ++family_.equalities_;
    for (size_t i = 0; i < family_.atoms_.size(); ++i) {
      if (family_.atoms_[i].symbol && family_.atoms_[i].self.is_fixed()) blame(family_.atoms_[i]);
    }
  }

  ShapeFamily& family_;
};

namespace symbolic {
namespace {

/// Applies `operation` to the simplified operands, or `on_numbers` if both are fixed. A result past
/// the limits pins them.
template <class Operation, class OnNumbers>
Extent apply(Extent a, Extent b, const Operation& operation, const OnNumbers& on_numbers) {
  a = simplified(a);
  b = simplified(b);
  if (!are_plain(a, b)) {
    try {
      return operation(Algebra(a, b), a, b);
    } catch (const TooLarge&) {
      pin(a);
      pin(b);
    }
  }
  return on_numbers(a.seen(), b.seen());
}

/// `a - b` but for its constant, which may be too large.
Extent varying_difference(Extent a, Extent b) {
  const auto bare = [](Extent x) {
    x = simplified(x);
    return x.expression() != nullptr ? Extent(x.expression()->seen, x.expression()) : Extent();
  };
  return simplified(bare(a) - bare(b));
}

/// `b - a` as seen, or the nearest that fits.
int64_t gap(Extent a, Extent b) {
  return a.seen() == INT64_MIN ? INT64_MAX : saturating_add(b.seen(), -a.seen());
}

}  // namespace

Extent simplified(Extent a) {
  Expression* expression = a.expression();
  if (expression == nullptr) return a;
  return {a.seen(), Algebra(*expression->family).simplified(*expression).expression()};
}

Extent add(Extent a, Extent b) {
  const auto sum = [](Algebra algebra, Extent x, Extent y) {
    if (x.expression() == nullptr) std::swap(x, y);
    const int64_t seen = saturating_add(x.seen(), y.seen());
    if (y.expression() == nullptr && is_small(seen)) return Extent(seen, x.expression());
    Polynomial terms = polynomial_of(x);
    add_product(terms, polynomial_of(y), {{{}, 1}});
    return algebra.extent_of(std::move(terms));
  };
  return apply(a, b, sum, checked_add);
}

Extent multiply(Extent a, Extent b) {
  const auto times = [](Algebra algebra, Extent x, Extent y) {
    if (x.expression() == nullptr) std::swap(x, y);
    if (y.expression() == nullptr && y.seen() == 1) return x;
    Polynomial terms;
    add_product(terms, polynomial_of(x), polynomial_of(y));
    return algebra.extent_of(std::move(terms));
  };
  return apply(a, b, times, checked_mul);
}

Extent floor_divide(Extent a, Extent b) {
  if (b <= 0) throw std::logic_error("an extent is divided by a number that is not positive");
  return apply(
      a, b, [](Algebra algebra, Extent x, Extent y) { return algebra.floor_divide(x, y); },
      floor_of);
}

std::optional<Extent> divide_exactly(Extent a, Extent b) try {
  const auto quotient = long_division(polynomial_of(simplified(a)), polynomial_of(simplified(b)));
  return quotient ? std::optional(Algebra(a, b).extent_of(*quotient)) : std::nullopt;
} catch (const TooLarge&) {
  return {};
}

bool same(Extent a, Extent b) { return simplified(a).expression() == simplified(b).expression(); }

bool equal(Extent a, Extent b) {
  // Against a fixed number, the guard falls on the expression that is there already.
  if (a.is_fixed()) std::swap(a, b);
  const Extent difference = varying_difference(a, b);
  if (difference.expression() == nullptr) return a.seen() == b.seen();
  Algebra algebra(difference, difference);
  a.seen() == b.seen() ? algebra.bound(difference, 0, 0) : algebra.exclude(difference, gap(a, b));
  return a.seen() == b.seen();
}

bool less(Extent a, Extent b) {
  const bool result = a.seen() < b.seen();
  const bool is_turned = a.is_fixed();
  const Extent difference = is_turned ? varying_difference(b, a) : varying_difference(a, b);
  if (difference.expression() == nullptr) return result;
  // How far a - b may rise and stay negative, or fall and stay 0 or more.
  const int64_t slack = result ? gap(a, b) - 1 : gap(b, a);
  Algebra algebra(difference, difference);
  result != is_turned ? algebra.bound(difference, INT64_MIN, slack)
                      : algebra.bound(difference, -slack, INT64_MAX);
  return result;
}

void pin(Extent a) {
  a = simplified(a);
  if (a.expression() == nullptr) return;
  Algebra(a, a).bound(a, 0, 0);
  Algebra(a, a).note_pin(a);
}

std::optional<int64_t> least(Extent a) try {
  a = simplified(a);
  return a.expression() == nullptr ? a.seen() : Algebra(a, a).least(a);
} catch (const TooLarge&) {
  return {};
}

int64_t typical(Extent a) {
  a = simplified(a);
  const Expression* expression = a.expression();
  return expression == nullptr ? a.seen() : expression->typical - expression->seen + a.seen();
}

}  // namespace symbolic

int64_t common_factor(Extent a) {
  a = symbolic::simplified(a);
  if (a.expression() == nullptr) return std::abs(a.seen());
  int64_t common = a.seen() - a.expression()->seen;
  for (const auto& [monomial, factor] : *a.expression()->terms) common = std::gcd(common, factor);
  return common;
}

Extent ShapeFamily::add_symbol(std::string name, int64_t seen) {
  return Algebra(*this).add_atom({.symbol = symbol_count_++, .name = std::move(name)}, seen,
                                 typical_symbol);
}

void ShapeFamily::freeze() {
  // Simplifying adds expressions, which must be simplified in turn.
  for (size_t i = 0; i < expressions_.size(); ++i) Algebra(*this).simplified(expressions_[i]);
  is_frozen_ = true;
  for (const Expression& expression : expressions_) {
    const Atom* atom = &atoms_[expression.terms->begin()->first[0]];
    if (atom->self.expression() != &expression) {
      atom = nullptr;
      for (const auto& [monomial, factor] : *expression.terms) {
        code_.insert(code_.end(), {factor, std::ssize(monomial)});
        for (const int each : monomial)
          code_.push_back(static_cast<int64_t>(atoms_[each].self.expression()->index));
      }
    }
    evaluations_.push_back({atom, code_.size(), std::max(expression.lowest, -largest_value),
                            std::min(expression.highest, largest_value), expression.excluded});
  }
}

bool ShapeFamily::bind(std::span<const int64_t> symbols, Binding& binding) const {
  Ints& values = binding.values_;
  values.resize(evaluations_.size());
  size_t at = 0;
  for (size_t index = 0; const auto& [atom, end, lowest, highest, excluded] : evaluations_) {
    int64_t value = 0;
    if (atom != nullptr && atom->symbol) {
      value = symbols[*atom->symbol];
    } else if (atom != nullptr) {
      const int64_t denominator = binding(atom->denominator);
      if (denominator <= 0) return false;
      value = floor_of(binding(atom->numerator), denominator);
    }
    while (at < end) {
      int64_t term = code_[at++];
      for (int64_t left = code_[at++]; left > 0; --left) {
        if (__builtin_mul_overflow(term, values[code_[at++]], &term)) return false;
      }
      if (__builtin_add_overflow(value, term, &value)) return false;
    }
    if (value < lowest || value > highest || std::ranges::count(excluded, value) > 0) return false;
    values[index++] = value;
  }
  return true;
}

std::vector<std::string> ShapeFamily::pins() const {
  std::vector<std::string> sentences;
  for (const Atom& atom : atoms_) {
    // Sizes of 0 and 1 always have plans of their own.
    if (!atom.is_pinned || atom.self.seen() == 0 || atom.self.seen() == 1) continue;
    sentences.push_back(text("{}, which was {}, is pinned by {}", atom.name, atom.self,
                             atom.pinned_by != nullptr ? *atom.pinned_by : "the memory plan"));
  }
  return sentences;
}

int64_t ShapeFamily::bytes() const {
  // An expression has a node in `by_terms_`, and one for each of its few terms.
  constexpr int64_t bytes_in_maps = 256;
  return std::ssize(expressions_) *
         (int64_t{sizeof(Expression) + sizeof(Evaluation)} + bytes_in_maps);
}

}  // namespace fuselet
