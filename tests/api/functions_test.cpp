#include <fuselet/functions.h>
#include <fuselet/graph_builder.h>
#include <gtest/gtest.h>

#include <complex>

#include "support/allocations.h"
#include "support/errors.h"
#include "support/guards.h"
#include "support/random.h"

namespace fuselet::functions {
namespace {

using test::fails_with;

/// Mostly what could be right, and now and then what cannot.
class Chance : public test::Random {
 public:
  using Random::Random;

  int64_t size(int64_t least, int64_t most) {
    return one_in(60) ? pick<int64_t>({-1, 0, INT64_MAX, INT64_MIN}) : between(least, most);
  }
  template <class Enum>
  Enum kind(Enum last) {
    return static_cast<Enum>(between(0, static_cast<int>(last) + (one_in(20) ? 1 : 0)));
  }
  int axis() { return static_cast<int>(between(-4, 3)); }

  template <class Op>
  void vary(Op& op) {
    if constexpr (requires { op.stride; }) {
      for (int64_t& stride : op.stride) stride = size(1, 2);
      op.padding.top = size(0, 1);
      op.padding.right = size(0, 1);
    }
    if constexpr (requires { op.dilation; }) op.dilation[1] = size(1, 2);
    if constexpr (requires { op.groups; }) op.groups = one_in(4) ? size(1, 2) : 1;
    if constexpr (requires { op.size; }) op.size[0] = size(1, 4);
    if constexpr (requires { op.layout; }) op.layout = kind(Layout::nchw);
    if constexpr (requires { op.rounding; }) op.rounding = kind(Rounding::ceil);
    if constexpr (requires { op.activation; })
      op.activation.kind = one_in(2) ? kind(Activation::Kind::gelu) : Activation::Kind::none;
    if constexpr (requires { op.axis; }) op.axis = axis();
    if constexpr (requires { op.axes; }) op.axes = {axis(), axis()};
    if constexpr (requires { op.real; })
      std::tie(op.real, op.inverse) = std::pair(one_in(2), one_in(2));
    if constexpr (requires { op.length; }) op.length = size(0, 9);
    if constexpr (requires { op.method; })
      std::tie(op.method, op.border) =
          std::pair(kind(Resize::Method::area), kind(Resize::Border::constant));
    if constexpr (requires { op.order; }) op.order = {one_in(4) ? axis() : 3, 1, 0, -2};
    if constexpr (requires { op.shape; }) op.shape = {size(1, 3), -1};
    if constexpr (requires { op.dtype; }) op.dtype = kind(DataType::complex128);
    if constexpr (requires { op.quantization; })
      op.quantization = {{pick({0.5F, 0.5F, 0.0F})}, {pick({0, 3, 999})}};
    if constexpr (requires { op.step; })
      std::tie(op.start, op.stop, op.step) = std::tuple(size(-4, 4), size(-4, 4), size(-2, 2));
    if constexpr (requires { op.before; }) {
      op.before = {0, size(0, 4), 1, 0};
      op.after = {0, 0, size(0, 4), 1};
      op.mode = kind(Pad::Mode::wrap);
    }
    if constexpr (requires { op.count; }) op.count = size(0, 4);
    if constexpr (requires { op.limit; }) op.limit = size(0, 4);
    if constexpr (requires { op.transpose_b; }) op.transpose_b = one_in(2);
    if constexpr (requires { op.kind = Pooling::l2; }) op.kind = kind(Pooling::l2);
    if constexpr (std::is_same_v<Op, Reduce>) op.kind = kind(Reduce::Kind::argmin);
    if constexpr (std::is_same_v<Op, Elementwise>) op.kind = kind(Elementwise::Kind::select);
  }

  template <size_t index = 0>
  Operation operation(size_t which) {
    if constexpr (index + 1 < std::variant_size_v<Operation>) {
      if (which != index) return operation<index + 1>(which);
    }
    std::variant_alternative_t<index, Operation> op;
    vary(op);
    return op;
  }

  std::vector<Description> inputs(const Operation& op, const void* constant) {
    const bool deep = std::holds_alternative<Conv3d>(op) || std::holds_alternative<Pool3d>(op);
    const bool weighted = op.index() <= 3 || std::holds_alternative<MatMul>(op);
    Description like{one_in(2)
                         ? DataType::float32
                         : pick({DataType::int8, DataType::uint8, kind(DataType::complex128)}),
                     Shape(deep ? 5 : 4, 3)};
    if (is_byte(like.dtype) && !one_in(5)) like.quantization = {{0.1F}, {2}};
    std::vector<Description> all(
        one_in(8) || std::holds_alternative<Elementwise>(op) ? between(0, 3) : (weighted ? 2 : 1),
        like);
    if (std::holds_alternative<DepthwiseConv2d>(op) && all.size() > 1)
      all[1].shape[between(0, 1)] = 1;
    if (std::holds_alternative<Gather>(op)) all = {like, {DataType::int32, {2}}};
    if (std::holds_alternative<WarpAffine>(op)) all = {like, {DataType::float32, {2, 3}}};
    if (std::holds_alternative<NonMaxSuppression>(op))
      all = {{like.dtype, {3, 4}}, {like.dtype, {3}}};
    for (Description& each : all) {
      if (one_in(8))
        each.shape[between(0, std::min<int64_t>(std::ssize(each.shape) - 1, 3))] = size(0, 4);
      if (one_in(30)) each.shape.pop_back();
      if (one_in(4)) each.constant = constant;
    }
    return all;
  }

 private:
  static bool is_byte(DataType dtype) {
    return dtype == DataType::int8 || dtype == DataType::uint8;
  }
};

TEST(Function, IsAcceptedByValidateExactlyWhereItConfiguresAndRuns) {
  const std::vector<std::complex<double>> zeros(1024);
  std::array<int, std::variant_size_v<Operation>> accepted{};
  int refused = 0;
  for (size_t seed = 0; seed < 150 * accepted.size(); ++seed) {
    Chance chance(seed);
    const Operation operation = chance.operation(seed % accepted.size());
    const std::vector<Description> inputs = chance.inputs(operation, zeros.data());
    const Options options{.output = chance.one_in(8) ? Quantization{{0.3F}, {1}} : Quantization{},
                          .threads = 1,
                          .strict = chance.one_in(2)};
    const Status status = validate(operation, inputs, options);
    std::string reason;
    try {
      Function function(operation, inputs, options);
      const Description& output = function.output();
      const test::GuardedBytes bytes(element_count(output.shape) *
                                     static_cast<int64_t>(size_of(output.dtype)));
      const std::vector<const void*> given(
          std::ranges::count(inputs, nullptr, &Description::constant), zeros.data());
      function.run(given, bytes.data());
      ASSERT_TRUE(bytes.guards_are_intact()) << "seed " << seed;
      ++accepted[operation.index()];
    } catch (const Error& error) {
      reason = error.what();
      ++refused;
    }
    ASSERT_EQ(status.reason, reason) << "seed " << seed;
  }
  EXPECT_GE(std::ranges::min(accepted), 5);
  EXPECT_GE(refused, 500);
}

TEST(Function, CopiesConstantWeightsAndReadsOthersInEachRunWithoutAllocating) {
  std::vector<float> weights{1, 2, 3, 4};
  const std::vector<float> x{1, 0, 0, 0, 1, 0};
  const Description image{.shape = {1, 2, 3, 1}};
  const Conv2d op{.activation = {Activation::Kind::relu6}};
  Function fixed(op, {image, {.shape = {1, 2, 2, 1}, .constant = weights.data()}},
                 {.threads = 2, .strict = true});
  Function late(op, {image, {.shape = {1, 2, 2, 1}}}, {.threads = 2, .strict = true});
  EXPECT_EQ(fixed.output().shape, (Shape{1, 1, 2, 1}));

  weights = {5, 0, -1, 4};
  std::vector<float> y(2);
  EXPECT_EQ(test::allocations_during([&] { fixed.run({x.data()}, y.data()); }), 0);
  EXPECT_EQ(y, (std::vector<float>{5, 3}));
  EXPECT_EQ(test::allocations_during([&] { late.run({x.data(), weights.data()}, y.data()); }), 0);
  EXPECT_EQ(y, (std::vector<float>{6, 0}));
}

TEST(Function, NamesWhatIsWrong) {
  EXPECT_EQ(
      validate(Conv2d{}, {{.shape = {1, 5, 5, 3}}, {.shape = {8, 3, 3, 4}}}).reason,
      "Conv2d: weights have 4 input channels, but input \"input 0\" float32[1, 5, 5, 3] has 3");
  EXPECT_FALSE(validate(Softmax{}, {{.shape = {4}}}, {.backend = "abacus"}));
  Function softmax(Softmax{}, {{.shape = {4}}});
  std::array<float, 8> memory{};
  EXPECT_TRUE(fails_with("takes 1 inputs", [&] { softmax.run({}, memory.data()); }));
  EXPECT_TRUE(fails_with("the output is null", [&] { softmax.run({memory.data()}, nullptr); }));
}

TEST(GraphBuilder, ReportsAMistakeAtOnceAndGoesOn) {
  GraphBuilder graph;
  const auto x = graph.input("x", {.shape = {2, 3}});
  EXPECT_TRUE(fails_with("named \"x\" already", [&] { graph.input("x", {}); }));
  EXPECT_TRUE(fails_with("node 0 (MatMul)", [&] { graph.add(MatMul{}, {x, x}); }));
  EXPECT_TRUE(fails_with("not of this builder", [&] { GraphBuilder().output("y", x); }));
  EXPECT_TRUE(fails_with("no output", [&] { (void)graph.build(); }));

  const auto product = graph.add(MatMul{.transpose_b = true}, {x, x});
  EXPECT_EQ(graph.describe(product).shape, (Shape{2, 2}));
  graph.output("y", graph.add(Elementwise{Elementwise::Kind::negate}, {product}));
  graph.output("same", x);
  const Model model = graph.build({.strict = true});
  EXPECT_EQ(model.plan().size(), 1);
  const std::vector<float> elements{1, 2, 3, 4, 5, 6};
  const TensorView input{.name = "x", .shape = {2, 3}, .data = elements.data()};
  Session session = model.session();
  const auto outputs = session.run({&input, 1});
  const auto* y = static_cast<const float*>(outputs[0].data);
  EXPECT_EQ(std::vector(y, y + 4), (std::vector<float>{-14, -32, -32, -77}));
  EXPECT_EQ(static_cast<const float*>(outputs[1].data)[5], 6);
}

}  // namespace
}  // namespace fuselet::functions
