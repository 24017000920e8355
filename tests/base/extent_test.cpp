#include <gtest/gtest.h>

#include <random>

#include "base/shape_family.h"

namespace fuselet {
namespace {

/// Does random arithmetic and comparisons, and returns all results. A truth is 0 or 1.
template <class Number>
std::vector<Number> calculate(std::vector<Number> numbers, unsigned seed) {
  std::minstd_rand random(seed);
  const auto any = [&]() -> Number {
    return random() % 3 == 0 ? Number(random() % 7) : numbers[random() % numbers.size()];
  };
  for (int i = 0; i < 8; ++i) {
    const Number a = any();
    const Number b = any();
    const auto small = static_cast<int64_t>(1 + random() % 4);
    switch (random() % 9) {
      case 0:
        numbers.push_back(a + b);
        break;
      case 1:
        numbers.push_back(a - b);
        break;
      case 2:
        numbers.push_back(a * numbers[small % 2]);
        break;
      case 3:
        numbers.push_back(a / small);
        break;
      case 4:
        numbers.push_back(a % small);
        break;
      case 5:
        numbers.push_back(a / numbers[small % 2]);
        break;
      case 6:
        numbers.push_back(std::min(a, b));
        break;
      case 7:
        numbers.push_back(a == b ? 1 : 0);
        break;
      default:
        numbers.push_back(a <= b ? 1 : 0);
    }
  }
  return numbers;
}

TEST(Extents, CalculateAsIntegersDoForAllShapesThatMeetTheGuards) {
  int bound = 0;
  for (unsigned seed = 1; seed <= 300; ++seed) {
    ShapeFamily family;
    const Extents symbols{family.add_symbol("a", 2 + seed % 7),
                          family.add_symbol("b", 2 + seed % 5)};
    const std::vector<Extent> results = calculate<Extent>(symbols, seed);
    family.freeze();
    Binding binding;
    EXPECT_TRUE(family.bind(symbols.seen(), binding)) << seed;
    for (int64_t i = 0; i < 100; ++i) {
      const Ints sizes{2 + i / 10, 2 + i % 10};
      if (!family.bind(sizes, binding)) continue;
      ++bound;
      Ints values;
      binding(Extents(results.begin(), results.end()), values);
      ASSERT_EQ(values, calculate(sizes, seed)) << seed;
    }
  }
  EXPECT_GT(bound, 10'000);
}

TEST(Extents, ArePinnedOnlyAsPlainNumbers) {
  ShapeFamily family;
  const Extent length = family.add_symbol("length", 8);
  const Extent batch = family.add_symbol("batch", 8);
  EXPECT_FALSE(same(length, batch));
  EXPECT_TRUE(same(length * batch * 4 / (2 * batch), length + length));
  const std::string node = "reader";
  family.current_node = &node;
  EXPECT_EQ(static_cast<int64_t>(batch), 8);
  family.freeze();
  Binding binding;
  EXPECT_TRUE(family.bind(Ints{9, 8}, binding));
  EXPECT_FALSE(family.bind(Ints{8, 9}, binding));
  ASSERT_EQ(family.pins().size(), 1U);
  EXPECT_NE(family.pins()[0].find("reader"), std::string::npos);
}

}  // namespace
}  // namespace fuselet
