// Gathers and scatters whose indices run along several axes.

#include <array>

#include "import/onnx/table.h"
#include "ops/math/division.h"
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

Value gather_elements(const Node& node) {
  return emit(GatherElements{node[0].axis(node.integer("axis", 0))}, {node[0], node[1]});
}

/// An element's own value counts beside its updates. The sums are wide, so that they do not
/// overflow.
Value scatter_mean(Value x, const Selection& selection, Value updates) {
  const DataType dtype = x.dtype();
  require(is_float(dtype) || is_integer(dtype), "{} has no mean", x);
  const DataType integers = dtype == DataType::uint64 ? dtype : DataType::int64;
  const DataType wide = is_float(dtype) ? DataType::float64 : integers;
  const Value sums = scatter(cast(x, wide), selection, cast(updates, wide), Reduction::sum);
  const Value one = scalar_like(sums, 1);
  const Value counts = scatter(broadcast_to(one, x.shape()), selection,
                               broadcast_to(one, updates.shape()), Reduction::sum);
  return cast(is_float(dtype) ? sums / counts : floor_divide(sums, counts), dtype);
}

template <Selection (*selection)(const Node&)>
Value scatter_rule(const Node& node) {
  if (node.has("reduction") && node.string("reduction") == "mean")
    return scatter_mean(node[0], selection(node), node[2]);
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
    {"GatherElements", 2, "axis", gather_elements},
    {"GatherND", 2, "batch_dims", [](const Node& n) { return gather(n[0], tuples(n)); }},
    {"Scatter", 3, "axis", scatter_rule<elements>},
    {"ScatterElements", 3, "axis reduction", scatter_rule<elements>},
    {"ScatterND", 3, "reduction", scatter_rule<tuples>},
    {"TensorScatter", 3, "axis mode", tensor_scatter},
});

}  // namespace

Rules scattering_rules() { return scattering_table; }

}  // namespace fuselet::onnx
