#include "backends/opencl/code/index.h"

#include <algorithm>
#include <numeric>

#include "base/shape_family.h"

namespace fuselet::opencl {
namespace {

/// Appends `factor` times `name` to a sum, where an empty name stands for 1.
void add_term(std::string& sum, int64_t factor, const std::string& name) {
  if (!sum.empty() || factor < 0) sum += factor < 0 ? '-' : '+';
  sum += name;
  if (name.empty() || std::abs(factor) != 1)
    sum.append(name.empty() ? "" : "*").append(std::to_string(std::abs(factor)));
}

void add_extent(std::string& sum, Extent extent) {
  extent = symbolic::simplified(extent);
  int64_t constant = extent.seen();
  if (const Expression* expression = extent.expression()) {
    constant -= expression->seen;
    for (const auto& [monomial, factor] : *expression->terms) {
      std::string name;
      for (const int atom : monomial) name += text("{}${}", name.empty() ? "" : "*", atom);
      add_term(sum, factor, name);
    }
  }
  if (constant != 0 || sum.empty()) add_term(sum, constant, {});
}

bool is_negative(Extent factor) { return !is_surely_at_most(0, factor) && factor < 0; }

}  // namespace

Index Index::variable(int number, Extent count) {
  Index index;
  if (!is_surely_at_most(count, 1)) index.terms_.push_back({number, count, 1});
  return index;
}

Index& Index::operator+=(const Index& other) {
  constant_ += other.constant_;
  for (const Term& term : other.terms_) {
    const auto at = std::ranges::lower_bound(terms_, term.variable, {}, &Term::variable);
    if (at == terms_.end() || at->variable != term.variable) {
      terms_.insert(at, term);
    } else if (same(at->factor += term.factor, 0)) {
      terms_.erase(at);
    }
  }
  return *this;
}

Index operator*(Index a, Extent factor) {
  if (same(factor, 0)) return {};
  a.constant_ *= factor;
  for (Index::Term& term : a.terms_) term.factor *= factor;
  return a;
}

bool Index::operator==(const Index& other) const {
  return same(constant_, other.constant_) &&
         std::ranges::equal(terms_, other.terms_, [](const Term& a, const Term& b) {
           return a.variable == b.variable && same(a.factor, b.factor);
         });
}

Extent Index::lowest() const {
  Extent sum = constant_;
  for (const Term& term : terms_) {
    if (is_negative(term.factor)) sum += term.factor * (term.count - 1);
  }
  return sum;
}

Extent Index::highest() const {
  Extent sum = constant_;
  for (const Term& term : terms_) {
    if (!is_negative(term.factor)) sum += term.factor * (term.count - 1);
  }
  return sum;
}

Index::Parts Index::parts(Extent divisor) const {
  Parts result{.rest = constant_};
  for (const Term& term : terms_) {
    if (const std::optional<Extent> times = divide_exactly(term.factor, divisor)) {
      result.whole.terms_.push_back({term.variable, term.count, *times});
    } else {
      result.rest.terms_.push_back(term);
    }
  }
  const Extent low = result.rest.lowest();
  if (divisor.is_fixed() || !is_surely_at_most(0, low) || divide_exactly(low, divisor))
    result.whole.constant_ = symbolic::floor_divide(low, divisor);
  result.rest.constant_ -= result.whole.constant_ * divisor;
  return result;
}

int64_t Index::granule(Extent divisor) const {
  Ints factors;
  for (const Term& term : terms_) factors.push_back(common_factor(term.factor));
  std::ranges::sort(factors, std::greater());
  int64_t common = common_factor(divisor);
  for (const int64_t factor : factors) {
    common = std::gcd(common, factor);
    if (common == 1 || parts(common).rest.is_surely_below(common)) return common;
  }
  return 1;
}

std::string to_text(const Index& index) {
  std::string sum;
  for (const Index::Term& term : index.terms_) {
    const std::string name = "v" + std::to_string(term.variable);
    term.factor.is_fixed() ? add_term(sum, term.factor.seen(), name)
                           : add_term(sum, 1, name + "*" + expression_of(term.factor));
  }
  add_extent(sum, index.constant_);
  return sum;
}

std::string expression_of(Extent extent) {
  std::string sum;
  add_extent(sum, extent);
  return extent.is_fixed() && extent.seen() >= 0 ? sum : "(" + sum + ")";
}

Index flat_index(const Indices& position, const Extents& shape) {
  Index flat;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    flat = std::move(flat) * shape[axis] + position[axis];
  return flat;
}

}  // namespace fuselet::opencl
