#include <gtest/gtest.h>

#include "api/state.h"
#include "backends/cases/cases.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "support/allocations.h"
#include "support/errors.h"

namespace fuselet::test {
namespace {

using Floats = std::vector<float>;
using Locals = std::vector<LocalId>;

Statement node(Locals inputs, LocalId output, Value (*lower)(const Values&)) {
  return {text("node_{}", output), std::move(inputs), {output}, [=](Graph&, const Values& values) {
            return Values{lower(values)};
          }};
}

/// Its inputs are the first locals.
Function function(int inputs, std::vector<Statement> statements, Locals outputs) {
  Function result{std::vector<Local>(16), {}, std::move(outputs), std::move(statements)};
  for (int i = 0; i < inputs; ++i) result.inputs.push_back(i);
  return result;
}

/// The first function is the entry point, and takes floats of any shape.
Model model_of(std::vector<Function> functions, std::optional<size_t> initializer = {}) {
  const size_t variables = initializer ? functions[*initializer].outputs.size() : 0;
  const TensorInfo any{.has_rank = false};
  EntryPoint entry{.inputs = std::vector(functions[0].inputs.size() - variables, any),
                   .outputs = std::vector(functions[0].outputs.size() - variables, any)};
  return Model(std::make_shared<const Model::State>(
      Module{std::move(functions), {entry}, initializer}, native_cpu(), 3));
}

std::vector<TensorView> views(const std::vector<Floats>& inputs) {
  std::vector<TensorView> result;
  for (const Floats& input : inputs)
    result.push_back({.shape = {std::ssize(input)}, .data = input.data()});
  return result;
}

std::vector<Floats> elements(std::span<const TensorView> outputs) {
  std::vector<Floats> result;
  for (const TensorView& output : outputs) {
    const auto* data = static_cast<const float*>(output.data);
    result.emplace_back(data, data + element_count(output.shape));
  }
  return result;
}

/// Also expects that a warm run allocates nothing, which holds while no step falls back.
void expect_run(Session& session, const std::vector<Floats>& inputs,
                const std::vector<Floats>& expected) {
  const std::vector<TensorView> given = views(inputs);
  EXPECT_EQ(elements(session.run(given)), expected);
  std::span<const TensorView> again;
  EXPECT_EQ(allocations_during([&] { again = session.run(given); }), 0);
  EXPECT_EQ(elements(again), expected);
}

Value doubled(const Values& x) { return x[0] * 2; }
Value added(const Values& x) { return x[0] + x[1]; }
Value as_integer(const Values& x) { return x[0].graph().scalar(DataType::int64, x[0].real()); }
Value reversed(const Values& x) { return slice(x[0], 0, x[0].size() - 1, x[0].size(), -1); }

TEST(Allocations, AreCounted) {
  EXPECT_EQ(allocations_during([] { Buffer(8).reserve(9); }), 2);
}

TEST(Executor, TakesAnyShape) {
  Session session = model_of({function(1, {node({0}, 1, doubled)}, {1})}).session();
  expect_run(session, {{1, 2}}, {{2, 4}});
  expect_run(session, {{1, 2, 3}}, {{2, 4, 6}});
  expect_run(session, {{}}, {{}});
  expect_run(session, {{5, 6}}, {{10, 12}});
}

TEST(Executor, BindsToASmallerShapeWithoutAllocating) {
  const auto layers = [](const Values& x) {
    const auto weights = [&](const Shape& shape) {
      return x[0].graph().constant(DataType::float32, shape, Ints(element_count(shape), 1));
    };
    const Window window{{}, {.size = 3, .pad_before = 1, .pad_after = 1}};
    const Value image = reshape(x[0], {1, 1, x[0].size() / 16, 16});
    const Value rows =
        reshape(conv(image, weights({16, 1, 3, 16}), {}, {.window = window}), {-1, 16});
    const Value scores = matmul(rows, transpose(rows, {1, 0}));
    const Value y = matmul(softmax(scores, 1), rows) + reduce(Reduction::mean, rows, {0}, true);
    return reversed({reshape(concat({y, rows}, 1), {-1})});
  };
  Session session = model_of({function(1, {node({0}, 1, layers)}, {1})}).session();
  const Floats zeros(size_t{16} * 300);
  for (const int64_t rows : {300, 299, 17, 2, 100, 300}) {
    const TensorView inputs[] = {{.shape = {16 * rows}, .data = zeros.data()}};
    const int64_t allocations = allocations_during([&] { session.run(inputs); });
    EXPECT_TRUE(session.preparation().plans == 1 ? rows == 300 : allocations == 0) << rows;
  }
}

TEST(Executor, EndsASegmentWhereAShapeDependsOnElements) {
  const auto head = [](const Values& x) { return slice(x[0], 0, 0, x[1].integer()); };
  Session session = model_of({function(2,
                                       {node({0}, 2, doubled), node({1}, 3, doubled),
                                        node({2, 3}, 4, head), node({4}, 5, reversed)},
                                       {5, 2})})
                        .session();
  expect_run(session, {{1, 2, 3, 4}, {1}}, {{4, 2}, {2, 4, 6, 8}});
  expect_run(session, {{1, 2, 3, 4}, {2}}, {{8, 6, 4, 2}, {2, 4, 6, 8}});
  EXPECT_TRUE(fails_with("node_4: ", [&] { session.run(views({{1, 2, 3, 4}, {3}})); }));
  expect_run(session, {{4, 3, 2, 1}, {1}}, {{6, 8}, {8, 6, 4, 2}});
}

TEST(Executor, TakesTheBranchThatAComputedConditionPicks) {
  const auto is_negative = [](const Values& x) {
    return less(reduce(Reduction::sum, x[0], {0}, false), scalar_like(x[0], 0));
  };
  const auto twice = [](const Values& x) { return concat({x[0], x[0]}, 0); };
  Session session =
      model_of(
          {function(
               1, {node({0}, 1, is_negative), {"if", {1, 0}, {2}, If{1, 2}}, node({2}, 3, doubled)},
               {3}),
           function(1, {node({0}, 1, twice)}, {1}), function(1, {}, {0})})
          .session();
  expect_run(session, {{1, -2}}, {{2, -4, 2, -4}});
  expect_run(session, {{3, -2}}, {{6, -4}});
  expect_run(session, {{0, -1}}, {{0, -2, 0, -2}});
}

/// (trips, a, b, step): replaces a and b by b and a + step, and stacks each a.
std::vector<Function> swapping_loop(size_t body) {
  return {function(4,
                   {node({0}, 4, as_integer),
                    {"loop",
                     {4, no_local, 1, 2, 3},
                     {5, 6, 7},
                     Loop{body, 2, {{DataType::float32, {0, 1}}}}}},
                   {5, 6, 7}),
          function(5, {node({2, 4}, 5, added)}, {1, 3, 5, 2})};
}

TEST(Executor, LoopsWithCarriedCapturedAndStackedValues) {
  Session session = model_of(swapping_loop(1)).session();
  expect_run(session, {{3}, {1}, {2}, {10}}, {{12}, {21}, {1, 2, 11}});
  expect_run(session, {{0}, {1}, {2}, {10}}, {{1}, {2}, {}});
  expect_run(session, {{4}, {1}, {2}, {10}}, {{21}, {22}, {1, 2, 11, 12}});
}

TEST(Executor, LoopsWhileAConditionHoldsAndAValueGrows) {
  const auto grown = [](const Values& x) {
    return concat({x[0], slice(x[0], 0, x[0].size() - 1, 1) * 2}, 0);
  };
  const auto is_small = [](const Values& x) {
    return less(reduce(Reduction::max, x[0], {0}, false), scalar_like(x[0], 10));
  };
  Session session =
      model_of(
          {function(1, {node({0}, 1, is_small), {"loop", {no_local, 1, 0}, {2}, Loop{1, 1}}}, {2}),
           function(3, {node({2}, 3, grown), node({3}, 4, is_small)}, {4, 3})})
          .session();
  expect_run(session, {{1}}, {{1, 2, 4, 8, 16}});
  expect_run(session, {{11}}, {{11}});
}

TEST(Executor, InlinesACall) {
  Session session =
      model_of(
          {function(1, {{"a", {0}, {1}, Call{1}}, {"b", {1}, {2}, Call{1}}, node({1, 2}, 3, added)},
                    {3}),
           function(1, {node({0}, 1, doubled)}, {1})})
          .session();
  expect_run(session, {{1, 2}}, {{6, 12}});
  EXPECT_EQ(session.plan().size(), 1U);
}

TEST(Executor, KeepsTheResultsOfOneCallOfALoopThroughTheNext) {
  std::vector<Function> functions = swapping_loop(2);
  functions.insert(functions.begin(), function(4,
                                               {{"a", {0, 1, 2, 3}, {4, 5, 6}, Call{1}},
                                                {"b", {0, 4, 5, 3}, {7, no_local, 8}, Call{1}}},
                                               {4, 6, 7, 8}));
  Session session = model_of(std::move(functions)).session();
  expect_run(session, {{2}, {1}, {2}, {10}}, {{11}, {1, 2}, {21}, {11, 12}});
}

TEST(Session, KeepsItsOwnVariablesUntilReset) {
  const Statement initial{"initial", {}, {0, 1}, [](Graph& graph, const Values&) {
                            return Values{graph.constant(DataType::float32, {1}, Ints{100}),
                                          graph.constant(DataType::float32, {1}, Ints{200})};
                          }};
  // Gives a, and replaces the variables a and b by b and a + x.
  const Model model = model_of(
      {function(3, {node({0, 1}, 3, added)}, {1, 2, 3}), function(0, {initial}, {0, 1})}, 1);
  Session session = model.session();
  const auto next = [](Session& of) { return elements(of.run(views({{1}})))[0][0]; };
  for (const float expected : {100.0F, 200.0F, 101.0F, 201.0F, 102.0F})
    EXPECT_EQ(next(session), expected);
  Session other = model.session();
  EXPECT_EQ(next(other), 100);
  session.reset();
  EXPECT_EQ(next(session), 100);
}

TEST(Session, TakesItsOutputsAsTheNextInputs) {
  // Gives b, a reversed, and a, so that every output is some input's old memory.
  Session session = model_of({function(3, {node({0}, 3, reversed)}, {1, 3, 0})}).session();
  std::vector<Floats> expected{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const std::vector<Floats> start = expected;
  std::vector<TensorView> inputs = views(start);
  for (int run = 0; run < 6; ++run) {
    const std::span<const TensorView> outputs = session.run(inputs);
    expected = {expected[1], {expected[0].rbegin(), expected[0].rend()}, expected[0]};
    ASSERT_EQ(elements(outputs), expected) << "run " << run;
    inputs.assign(outputs.begin(), outputs.end());
  }
}

TEST(Session, WritesToTheCallersBufferIfItIsLargeEnough) {
  Session session = model_of({function(1, {node({0}, 1, doubled)}, {1})}).session();
  Floats memory{0, 0, -1};
  const std::vector<OutputBuffer> buffers{{.data = memory.data(), .bytes = 8}};
  EXPECT_EQ(session.run(views({{1, 2}}), buffers)[0].data, memory.data());
  EXPECT_TRUE(fails_with("needs 12 bytes", [&] { session.run(views({{1, 2, 3}}), buffers); }));
  expect_run(session, {{5, 6}}, {{10, 12}});
  EXPECT_EQ(memory, (Floats{2, 4, -1}));
}

TEST(Session, NamesTheNodeThatFailsDuringARun) {
  const auto picked = [](const Values& x) { return gather(x[0], cast(x[1], DataType::int64), 0); };
  Session session = model_of({function(2, {node({0, 1}, 3, picked)}, {3})}).session();
  EXPECT_TRUE(
      fails_with("node_3: the index 2 is outside", [&] { session.run(views({{5, 6}, {2}})); }));
  EXPECT_EQ(elements(session.run(views({{5, 6}, {-1}})))[0], Floats{6});
}

TEST(Plan, AllocatesNothingOnceWarmInAnyOperatorCase) {
  Workspace workspace(3);
  for (const Cases& cases : {product_cases(), reduction_cases(), elementwise_cases(), typed_cases(),
                             detection_cases(), movement_cases(), aliasing_cases()}) {
    for (const Case& one : cases) {
      for (const DataType dtype : one.dtypes) {
        Example example = Builder::build(one.recipe, dtype, 0);
        std::vector<const std::byte*> inputs;
        for (const Tensor& input : example.inputs) inputs.push_back(input.bytes.data());
        std::vector<Buffer> buffers;
        std::vector<std::byte*> outputs;
        for (const Value output : example.graph->outputs())
          outputs.push_back(buffers.emplace_back(output.type().bytes()).data());
        WeightCache weights;
        const Plan plan(std::move(example.graph), native_cpu(), weights);
        plan.run(inputs, outputs, workspace);
        EXPECT_EQ(allocations_during([&] { plan.run(inputs, outputs, workspace); }), 0) << one.name;
      }
    }
  }
}

}  // namespace
}  // namespace fuselet::test
