// An extent that may differ between the runs of one plan.
//
// An `Extent` is the number seen while the plan is made, and perhaps an expression over the symbols
// of a `ShapeFamily`. Arithmetic stays symbolic. A comparison is answered from the seen numbers,
// and leaves a guard that later shapes must meet. Converting to a plain integer guards equality,
// which "pins" the extent. So code that treats extents as integers is right, and only plans more
// often.
#pragma once

#include <concepts>
#include <optional>
#include <string>

#include "base/sizes.h"

namespace fuselet {

struct Expression;
class Extent;

namespace symbolic {
Extent simplified(Extent a);
Extent add(Extent a, Extent b);
Extent multiply(Extent a, Extent b);
Extent floor_divide(Extent a, Extent b);
std::optional<Extent> divide_exactly(Extent a, Extent b);
bool same(Extent a, Extent b);
/// These three record a guard.
bool equal(Extent a, Extent b);
bool less(Extent a, Extent b);
void pin(Extent a);
int64_t typical(Extent a);
std::optional<int64_t> least(Extent a);
}  // namespace symbolic

class Extent {
 public:
  constexpr Extent() = default;
  template <std::integral Integer>
  constexpr Extent(Integer fixed)  // NOLINT(google-explicit-constructor)
      : seen_(static_cast<int64_t>(fixed)) {}
  /// The expression, plus the constant that makes it `seen` for the shapes at hand.
  constexpr Extent(int64_t seen, Expression* expression) : seen_(seen), expression_(expression) {}

  /// Pins it.
  operator int64_t() const {  // NOLINT(google-explicit-constructor)
    if (expression_ != nullptr) symbolic::pin(*this);
    return seen_;
  }

  /// Without a guard, so only for messages and for choices that cannot change a result's bits.
  [[nodiscard]] constexpr int64_t seen() const { return seen_; }
  /// Its value for shapes of a usual size. A choice that follows from this needs no guard, and does
  /// not depend on which shapes came first.
  [[nodiscard]] int64_t typical() const {
    return expression_ == nullptr ? seen_ : symbolic::typical(*this);
  }
  /// Whether all shapes that meet the guards so far give the same number.
  [[nodiscard]] bool is_fixed() const {
    return expression_ == nullptr || symbolic::simplified(*this).expression_ == nullptr;
  }
  [[nodiscard]] constexpr Expression* expression() const { return expression_; }

  Extent& operator+=(Extent other);
  Extent& operator-=(Extent other);
  Extent& operator*=(Extent other);
  Extent& operator/=(Extent other);

 private:
  int64_t seen_ = 0;
  Expression* expression_ = nullptr;
};

/// An extent with another, or with an integer.
template <class A, class B>
concept ExtentPair = (std::same_as<A, Extent> && (std::same_as<B, Extent> || std::integral<B>)) ||
                     (std::integral<A> && std::same_as<B, Extent>);

namespace symbolic {
constexpr bool are_plain(Extent a, Extent b) {
  return a.expression() == nullptr && b.expression() == nullptr;
}
}  // namespace symbolic

// Arithmetic throws `Error` on overflow.

template <class A, class B>
  requires ExtentPair<A, B>
Extent operator+(A a, B b) {
  int64_t sum = 0;
  const bool is_plain = symbolic::are_plain(a, b) &&
                        !__builtin_add_overflow(Extent(a).seen(), Extent(b).seen(), &sum);
  return is_plain ? Extent(sum) : symbolic::add(a, b);
}

template <class A, class B>
  requires ExtentPair<A, B>
Extent operator*(A a, B b) {
  int64_t result = 0;
  const bool is_plain = symbolic::are_plain(a, b) &&
                        !__builtin_mul_overflow(Extent(a).seen(), Extent(b).seen(), &result);
  return is_plain ? Extent(result) : symbolic::multiply(a, b);
}

inline Extent operator-(Extent a) { return a * -1; }

template <class A, class B>
  requires ExtentPair<A, B>
Extent operator-(A a, B b) {
  return Extent(a) + -Extent(b);
}

template <class A, class B>
  requires ExtentPair<A, B>
bool operator==(A a, B b) {
  return symbolic::are_plain(a, b) ? Extent(a).seen() == Extent(b).seen() : symbolic::equal(a, b);
}

template <class A, class B>
  requires ExtentPair<A, B>
bool operator!=(A a, B b) {
  return !(a == b);
}

template <class A, class B>
  requires ExtentPair<A, B>
bool operator<(A a, B b) {
  return symbolic::are_plain(a, b) ? Extent(a).seen() < Extent(b).seen() : symbolic::less(a, b);
}

template <class A, class B>
  requires ExtentPair<A, B>
bool operator>(A a, B b) {
  return b < a;
}

template <class A, class B>
  requires ExtentPair<A, B>
bool operator<=(A a, B b) {
  return !(b < a);
}

template <class A, class B>
  requires ExtentPair<A, B>
bool operator>=(A a, B b) {
  return !(a < b);
}

/// Truncates, as on integers. `b` must not be 0.
template <class A, class B>
  requires ExtentPair<A, B>
Extent operator/(A a, B b) {
  if (symbolic::are_plain(a, b) && b != -1) return Extent(a).seen() / Extent(b).seen();
  if (b < 0) return -(Extent(a) / -Extent(b));
  return a < 0 ? -symbolic::floor_divide(-Extent(a), b) : symbolic::floor_divide(a, b);
}

template <class A, class B>
  requires ExtentPair<A, B>
Extent operator%(A a, B b) {
  return a - a / b * b;
}

inline Extent& Extent::operator+=(Extent other) { return *this = *this + other; }
inline Extent& Extent::operator-=(Extent other) { return *this = *this - other; }
inline Extent& Extent::operator*=(Extent other) { return *this = *this * other; }
inline Extent& Extent::operator/=(Extent other) { return *this = *this / other; }

/// For `a` >= 0 and `b` > 0.
template <class A, class B>
  requires ExtentPair<A, B>
Extent ceil_div(A a, B b) {
  return symbolic::are_plain(a, b) ? Extent(ceil_div(Extent(a).seen(), Extent(b).seen()))
                                   : (a + (b - 1)) / b;
}

/// Whether they are equal for all shapes, as far as algebra shows. An optimisation asks this: it
/// leaves no guard, and is not fooled by a length that happens to equal the number of channels.
inline bool same(Extent a, Extent b) {
  if (a.seen() != b.seen()) return false;
  return a.expression() == b.expression() || symbolic::same(a, b);
}
constexpr bool same(int64_t a, int64_t b) { return a == b; }
template <std::integral Integer>
bool same(Extent a, Integer b) {
  return same(a, Extent(b));
}

/// Whether `a <= b` for all shapes that meet the guards so far, as far as algebra shows. It leaves
/// no guard.
inline bool is_surely_at_most(Extent a, Extent b) {
  if (a.seen() > b.seen() || symbolic::are_plain(a, b)) return a.seen() <= b.seen();
  return symbolic::least(b - a).value_or(-1) >= 0;
}

/// The greatest number that algebra shows to divide it for all shapes.
int64_t common_factor(Extent a);

/// `a / b`, if algebra shows that it leaves no remainder for any shapes. It leaves no guard.
inline std::optional<Extent> divide_exactly(Extent a, Extent b) {
  if (b.seen() == 0 || a.seen() % b.seen() != 0) return {};
  if (symbolic::are_plain(a, b)) return a.seen() / b.seen();
  return symbolic::divide_exactly(a, b);
}

/// Not for what converts to an extent, or the order of includes would decide how `text` prints it.
std::string to_text(std::same_as<Extent> auto extent) { return std::to_string(extent.seen()); }

/// A shape, or a list of strides or positions.
class Extents : public std::vector<Extent> {
 public:
  using vector::vector;
  Extents(const Shape& fixed)  // NOLINT(google-explicit-constructor)
      : vector(fixed.begin(), fixed.end()) {}

  /// Pins them all.
  operator Shape() const { return {begin(), end()}; }  // NOLINT(google-explicit-constructor)

  [[nodiscard]] Shape seen() const;
  [[nodiscard]] bool is_fixed() const;
};

/// It leaves guards, as on single extents.
bool operator==(const Extents& a, const Extents& b);
bool same(const Extents& a, const Extents& b);
std::string to_text(const Extents& extents);

Extent product(const Extents& shape, size_t first, size_t last);
/// Throws if an extent is negative, or the product is too large.
Extent element_count(const Extents& shape);
Extents dense_strides(const Extents& shape);

}  // namespace fuselet
