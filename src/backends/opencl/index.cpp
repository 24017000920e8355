#include "backends/opencl/index.h"

#include <algorithm>
#include <numeric>

namespace fuselet::opencl {

Index Index::variable(int number, int64_t count) {
  Index index;
  if (count > 1) index.terms_.push_back({number, count, 1});
  return index;
}

Index& Index::operator+=(const Index& other) {
  constant_ += other.constant_;
  for (const Term& term : other.terms_) {
    const auto at = std::ranges::lower_bound(terms_, term.variable, {}, &Term::variable);
    if (at == terms_.end() || at->variable != term.variable) {
      terms_.insert(at, term);
    } else if ((at->factor += term.factor) == 0) {
      terms_.erase(at);
    }
  }
  return *this;
}

Index operator*(Index a, int64_t factor) {
  if (factor == 0) return {};
  a.constant_ *= factor;
  for (Index::Term& term : a.terms_) term.factor *= factor;
  return a;
}

int64_t Index::lowest() const {
  int64_t sum = constant_;
  for (const Term& term : terms_) sum += std::min<int64_t>(term.factor, 0) * (term.count - 1);
  return sum;
}

int64_t Index::highest() const {
  int64_t sum = constant_;
  for (const Term& term : terms_) sum += std::max<int64_t>(term.factor, 0) * (term.count - 1);
  return sum;
}

Index::Parts Index::parts(int64_t divisor) const {
  Parts result{.rest = constant_};
  for (const Term& term : terms_) {
    if (term.factor % divisor == 0) {
      result.whole.terms_.push_back({term.variable, term.count, term.factor / divisor});
    } else {
      result.rest.terms_.push_back(term);
    }
  }
  const int64_t low = result.rest.lowest();
  result.whole.constant_ = low / divisor - (low % divisor < 0 ? 1 : 0);
  result.rest.constant_ -= result.whole.constant_ * divisor;
  return result;
}

int64_t Index::granule(int64_t divisor) const {
  Ints factors;
  for (const Term& term : terms_) factors.push_back(std::abs(term.factor));
  std::ranges::sort(factors, std::greater());
  for (const int64_t factor : factors) {
    divisor = std::gcd(divisor, factor);
    if (divisor == 1 || parts(divisor).rest.highest() < divisor) return divisor;
  }
  return 1;
}

std::string to_text(const Index& index) {
  std::string sum;
  const auto add = [&](int64_t number) {
    if (!sum.empty() || number < 0) sum += number < 0 ? '-' : '+';
  };
  for (const Index::Term& term : index.terms_) {
    add(term.factor);
    sum.append(1, 'v').append(std::to_string(term.variable));
    if (std::abs(term.factor) != 1)
      sum.append(1, '*').append(std::to_string(std::abs(term.factor)));
  }
  if (index.constant_ == 0 && !sum.empty()) return sum;
  add(index.constant_);
  return sum + std::to_string(std::abs(index.constant_));
}

Index flat_index(const Indices& position, const Shape& shape) {
  Index flat;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    flat = std::move(flat) * shape[axis] + position[axis];
  return flat;
}

}  // namespace fuselet::opencl
