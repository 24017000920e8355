#include <gtest/gtest.h>

#include "backends/opencl/code/code.h"

namespace fuselet::opencl {
namespace {

TEST(OpenclIndex, SplitsWithoutDivisionsWhereRangesAllow) {
  Code code;
  const Index row = code.index("row", 7);
  const Index quad = code.index("quad", 6);
  const Indices position = code.split(row * 24 + quad * 4 + 3, {7, 24});
  EXPECT_EQ(to_text(position[0]), "v0");
  EXPECT_EQ(to_text(position[1]), "v1*4+3");
}

TEST(OpenclIndex, KeepsALaneOutOfDivisionsAndTests) {
  Code code;
  const Index quad = code.index("quad", 100);
  EXPECT_EQ(code.divide(quad * 4 + 2, 24).remainder - code.divide(quad * 4, 24).remainder,
            Index(2));
  EXPECT_EQ(code.within(quad * 4 - 8, 40), code.within(quad * 4 - 5, 40));
  EXPECT_EQ(code.within(quad, 100), "");
  EXPECT_EQ(code.within(quad + 100, 100), never);
}

TEST(OpenclCode, PrintsEachUsedDefinitionOnce) {
  Code code;
  code.let("float", "unused");
  const Scalar sum = code.let("float", "a + b");
  code.when("ready", [&] { code.line("*out = {} * {};", sum, code.let("float", "a + b")); });
  EXPECT_EQ(code.print(), "  float v1 = a + b;\n  if (ready) {\n    *out = v1 * v1;\n  }\n");
}

}  // namespace
}  // namespace fuselet::opencl
