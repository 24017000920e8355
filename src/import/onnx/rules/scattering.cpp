// Gathers and scatters whose indices run along several axes.

#include <array>

#include "import/onnx/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

Merge merge_of(const Node& node) {
  return node.choice<Merge>("reduction", {{"none", std::nullopt},
                                          {"add", Reduction::sum},
                                          {"mul", Reduction::product},
                                          {"max", Reduction::max},
                                          {"min", Reduction::min}});
}

Selection elements(const Node& node) {
  require(node[1].rank() == node[0].rank(), "the indices {} must have the rank of {}", node[1],
          node[0]);
  return select_along(node[0], node[1], node.integer("axis", 0), NegativeIndex::counts_from_end);
}

Selection tuples(const Node& node) {
  return select_tuples(node[0], node[1], node.integer("batch_dims", 0),
                       NegativeIndex::counts_from_end);
}

template <Selection (*selection)(const Node&)>
Value gather_rule(const Node& node) {
  return gather(node[0], selection(node));
}

template <Selection (*selection)(const Node&)>
Value scatter_rule(const Node& node) {
  return scatter(node[0], selection(node), node[2], merge_of(node));
}

/// Writes into a cache along its sequence axis, from a start for each entry of the batch.
Value tensor_scatter(const Node& node) {
  const Value cache = node[0];
  const Value update = node[1];
  const int axis = cache.axis(node.integer("axis", -2));
  Extents shape = cache.shape();
  shape[axis] = update.extent(axis);
  require(axis > 0 && update.shape() == shape && shape[axis] <= cache.extent(axis),
          "the update {} does not fit along axis {} of {}", update, axis, cache);
  Value places = iota(node.graph(), shape[axis]);
  if (node[2]) {
    Extents column(axis + 1, 1);
    column[0] = shape[0];
    places = places + reshape(node[2], std::move(column));
  }
  if (node.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    places = compute(ScalarOp::remainder, {places, scalar_like(places, cache.extent(axis))});
  }
  shape.resize(axis + 1);
  return scatter(cache,
                 select_along(cache, broadcast_to(places, shape), axis, NegativeIndex::is_error),
                 update);
}

constexpr auto scattering_table = std::to_array<Rule>({
    {"GatherElements", 2, "axis", gather_rule<elements>},
    {"GatherND", 2, "batch_dims", gather_rule<tuples>},
    {"Scatter", 3, "axis", scatter_rule<elements>},
    {"ScatterElements", 3, "axis reduction", scatter_rule<elements>},
    {"ScatterND", 3, "reduction", scatter_rule<tuples>},
    {"TensorScatter", 3, "axis mode", tensor_scatter},
});

}  // namespace

Rules scattering_rules() { return scattering_table; }

}  // namespace fuselet::onnx
