#include <gtest/gtest.h>

#include "graph/verifier.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "support/errors.h"
#include "support/printer.h"

namespace fuselet::test {
namespace {

const TensorType pair{DataType::float32, {2}};

TEST(Graph, FoldsConstantsDropsDeadNodesAndPrintsTheRest) {
  Graph graph;
  const Value x = graph.add_input(pair);
  const Value folded = graph.constant(DataType::float32, {2}, Ints{1, 2}) * 3;
  clamp(x, 0, 1);
  graph.finish({concat({x + folded, x}, 0)});
  EXPECT_EQ(folded.ints(), (Ints{3, 6}));
  EXPECT_EQ(to_text(graph),
            "inputs %0: float32[2]\n"
            "%1: float32[2] = Elementwise{add(x0, x1)}(%0, float32[2])\n"
            "%2: float32[4] = Concat{0}(%1, %0)\n"
            "outputs %2\n");
  EXPECT_NO_THROW(verify(graph));
}

TEST(Graph, RefusesANodeWhoseOperandsDoNotFit) {
  Graph graph;
  EXPECT_TRUE(fails_with("do not broadcast", [&] {
    graph.add_input(pair) + graph.add_input({DataType::float32, {3}});
  }));
}

TEST(Graph, ValuesOfOneShapeKeepTheirOwnElementTypeAndQuantization) {
  const TensorTypes types{pair,
                          {DataType::int8, {2}},
                          {DataType::int8, {2}, {{0.5}, {0}}},
                          {DataType::int8, {2}, {{0.25}, {0}}},
                          {DataType::int8, {2}, {{0.25}, {1}}},
                          pair};
  Graph graph;
  for (const TensorType& type : types) graph.add_input(type);
  for (size_t i = 0; i < types.size(); ++i) EXPECT_EQ(graph.inputs()[i].type().seen(), types[i]);
}

TEST(Verifier, RefusesAValueOfAnotherGraph) {
  Graph graph;
  Graph other;
  graph.add_input(pair);
  graph.finish({other.add_input(pair)});
  EXPECT_THROW(verify(graph), std::logic_error);
}

/// y = f(x), where f is a statement that the caller supplies.
Module module_of(Statement statement) {
  return {.functions = {{{{"x"}, {"y"}}, {0}, {1}, {std::move(statement)}}},
          .entry_points = {{.inputs = {{"x"}}, .outputs = {{"y"}}}}};
}

TEST(Verifier, NamesWhatIsWrongWithAModule) {
  EXPECT_NO_THROW(verify(module_of({"f", {0}, {1}})));
  const std::vector<std::pair<Statement, std::string>> faults{
      {{"f", {7}, {1}}, "f: there is no tensor 7"},
      {{"f", {1}, {1}}, "\"y\" is read, but nothing has written it"},
      {{"f", {0}, {1, 0}}, "\"x\" is written twice"},
      {{"f", {0}, {1}, Call{3}}, "there is no subgraph 3"},
      {{"f", {0}, {1}, Call{0}}, "call themselves"},
      {{"f", {0, 0}, {1}, Call{0}}, "is called with 2 and 1"},
      {{"f", {}, {1}, If{}}, "f: the condition is missing"},
      {{"f", {0}, {1}, Loop{.carried = 1}}, "do not fit its body"}};
  for (const auto& fault : faults) {
    EXPECT_TRUE(fails_with(fault.second, [&] { verify(module_of(fault.first)); }));
  }
}

}  // namespace
}  // namespace fuselet::test
