// The StableHLO operators that are not element-wise, and the two builtins that they brought along.
#include <algorithm>
#include <array>

#include "import/tflite/fields.h"
#include "import/tflite/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/scatter.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

/// An attribute with `each` numbers per axis of `x`, which are `otherwise` if it is left out.
Ints per_axis(Ints given, Value x, int64_t otherwise, int64_t each = 1) {
  if (given.empty()) given.assign(each * x.rank(), otherwise);
  require(std::ssize(given) == each * x.rank(), "{} does not fit the axes of {}", given, x);
  return given;
}

/// Sets the elements `steps` apart along each axis, with `fill` between them.
Value dilate(Value x, const Ints& steps, Value fill) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(steps[axis] > 0, "the dilations {} must be positive", steps);
    if (steps[axis] == 1 || x.extent(axis) <= 1) continue;
    Ints after(x.rank() + 1);
    after[axis + 1] = steps[axis] - 1;
    Shape shape = x.shape();
    shape[axis] = checked_mul(shape[axis], steps[axis]);
    x = reshape(pad(unsqueeze(x, {axis + 1}), Ints(after.size()), after, fill), shape);
    x = slice(x, axis, 0, shape[axis] - steps[axis] + 1);
  }
  return x;
}

Value pad_with(const Operation& op) {
  using Options = schema::HloPadOptionsT;
  const Value x = op[0];
  const Value fill = reshape(op[1], {});
  Ints steps = per_axis(op.option(&Options::between), x, 0);
  for (int64_t& step : steps) step = checked_add(step, 1);
  return pad(dilate(x, steps, fill), per_axis(op.option(&Options::before), x, 0),
             per_axis(op.option(&Options::after), x, 0), fill);
}

/// The reduction that a subgraph of one operator computes. It is none if the subgraph just gives
/// its second input.
std::optional<Merge> merge_of(const Declaration& op, int64_t index) {
  constexpr std::pair<std::string_view, Reduction> kinds[] = {
      {"ADD", Reduction::sum},       {"MUL", Reduction::product}, {"MULTIPLY", Reduction::product},
      {"MAXIMUM", Reduction::max},   {"MINIMUM", Reduction::min}, {"LOGICAL_AND", Reduction::min},
      {"LOGICAL_OR", Reduction::max}};
  const schema::Subgraph& body = entry(op.model->subgraphs(), index, "subgraph");
  const Ints inputs = numbers(body.inputs());
  if (length(body.operators()) == 0 && inputs.size() == 2 &&
      numbers(body.outputs()) == Ints{inputs[1]}) {
    return Merge{};
  }
  if (length(body.operators()) != 1) return std::nullopt;
  const schema::Operator& only = entry(body.operators(), 0, "operator");
  const bool merges_inputs = inputs.size() == 2 &&
                             std::ranges::is_permutation(numbers(only.inputs()), inputs) &&
                             numbers(only.outputs()) == numbers(body.outputs());
  // An option, such as a fused activation, would make it another function.
  if (!merges_inputs || !unknown_field(op.file, only).empty() ||
      !OptionsReader(only).unread().empty()) {
    return std::nullopt;
  }
  const std::string name = operator_name(*op.model, only);
  for (const auto& [known, kind] : kinds) {
    if (name == known || name == text("STABLEHLO_{}", known)) return kind;
  }
  return std::nullopt;
}

/// Each window also takes in `initial`. A window is separable, so one axis is pooled at a time.
Value reduce_windows(Reduction kind, Value x, Value initial, const Ints& sizes, const Ints& strides,
                     const Ints& dilations) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const WindowAxis along{sizes[axis], strides[axis], dilations[axis]};
    if (along == WindowAxis{}) continue;
    Shape shape = x.shape();
    if (along.span() > shape[axis]) {
      x = slice(x, axis, 0, 0);
      continue;
    }
    const Value lines =
        reshape(x, {product(shape, 0, axis), shape[axis], product(shape, axis + 1, shape.size())});
    shape[axis] = along.output_extent(shape[axis]);
    x = reshape(cast(emit(Pool{kind, {along}}, {lines}), x.dtype()), shape);
  }
  if (kind == Reduction::max) return maximum(x, initial);
  if (kind == Reduction::min) return minimum(x, initial);
  return kind == Reduction::sum ? x + initial : x * initial;
}

Value builtin_windows(const Operation& op) {
  constexpr std::array kinds{Reduction::sum, Reduction::product, Reduction::min,
                             Reduction::max, Reduction::min,     Reduction::max};
  const auto function = static_cast<int>(op.option(&schema::ReduceWindowOptionsT::function));
  require(function >= 1 && function <= std::ssize(kinds), "there is no function {}", function);
  const auto operand = [&](size_t which) { return per_axis(op[which].ints(), op[0], 1); };
  return reduce_windows(kinds[function - 1], op[0], reshape(op[1], {}), operand(2), operand(3),
                        operand(4));
}

std::string_view windows_lack(const Declaration& op) {
  const auto merge = merge_of(op, op.option(&schema::HloReduceWindowOptionsT::body));
  return merge && *merge ? "" : "a body other than a sum, product, minimum or maximum";
}

Value windows(const Operation& op) {
  using Options = schema::HloReduceWindowOptionsT;
  const Value initial = reshape(op[1], {});
  const auto attribute = [&](Ints list) { return per_axis(std::move(list), op[0], 1); };
  const Ints padding = per_axis(op.option(&Options::padding), op[0], 0, 2);
  std::array<Ints, 2> sides;
  for (size_t i = 0; i < padding.size(); ++i) sides[i % 2].push_back(padding[i]);
  const Value x = pad(dilate(op[0], attribute(op.option(&Options::input_dilations)), initial),
                      sides[0], sides[1], initial);
  return reduce_windows(merge_of(op.declared(), op.option(&Options::body)).value().value(), x,
                        initial, attribute(op.option(&Options::sizes)),
                        attribute(op.option(&Options::strides)),
                        attribute(op.option(&Options::dilations)));
}

/// Windows of `sizes` in `x`, whose corners the indices give.
struct Windows {
  /// The position of each element in the flattened `x`, with the windows' axes at `window_axes`.
  /// The corners are moved so that all windows fit.
  Value offsets;
  /// True for the windows that fitted without being moved.
  Value fitted;
};

template <class Options>
Windows locate(const Operation& op, const Shape& sizes) {
  const Value x = op[0];
  Value indices = op[1];
  if (op.option(&Options::index_axis) == indices.rank()) indices = unsqueeze(indices, {-1});
  indices = cast(move_axis(indices, op.option(&Options::index_axis), -1), DataType::int64);
  const Ints indexed = op.option(&Options::indexed_axes);
  const Ints collapsed = op.option(&Options::collapsed_axes);
  const Ints window_axes = op.option(&Options::window_axes);
  require(std::ssize(indexed) == indices.extent(-1) && std::ssize(sizes) == x.rank() &&
              window_axes.size() + collapsed.size() == sizes.size(),
          "the windows {} and the indices {} do not fit {}", sizes, indices, x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(sizes[axis] >= 0 && sizes[axis] <= x.extent(axis), "windows of {} do not fit {}", sizes,
            x);
  }
  const Ints strides = dense_strides(x.shape());
  const auto spread = [&](Value corners) { return unsqueeze(squeeze(corners, {-1}), window_axes); };
  Value offsets = spread(reduce(Reduction::sum, indices * 0, {-1}, true));
  Value fitted = x.graph().scalar(DataType::boolean, 1);
  for (int64_t i = 0; i < std::ssize(indexed); ++i) {
    const int axis = x.axis(indexed[i]);
    const Value asked = spread(slice(indices, -1, i, 1));
    const Value corner = clamp(asked, 0, static_cast<double>(x.extent(axis) - sizes[axis]));
    fitted = compute(ScalarOp::bit_and, {fitted, equal(asked, corner)});
    offsets = offsets + corner * static_cast<double>(strides[axis]);
  }
  auto place = window_axes.begin();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(collapsed, axis) > 0) continue;
    require(place != window_axes.end(), "the collapsed axes {} do not fit {}", collapsed, x);
    const Value steps = iota(x.graph(), sizes[axis], offsets.rank() - 1 - offsets.axis(*place++));
    offsets = offsets + steps * static_cast<double>(strides[axis]);
  }
  return {offsets, fitted};
}

Value gather_windows(const Operation& op) {
  using Options = schema::HloGatherOptionsT;
  return gather(reshape(op[0], {op[0].size()}),
                locate<Options>(op, op.option(&Options::sizes)).offsets, 0);
}

std::string_view scatter_lacks(const Declaration& op) {
  return merge_of(op, op.option(&schema::HloScatterOptionsT::body))
             ? ""
             : "a body other than a copy, sum, product, minimum or maximum";
}

/// A window that does not fit is dropped.
Value scatter_windows(const Operation& op) {
  using Options = schema::HloScatterOptionsT;
  Shape sizes;
  for (const int64_t axis : op.option(&Options::window_axes)) sizes.push_back(op[2].extent(axis));
  for (const int64_t axis : op.option(&Options::collapsed_axes)) {
    require(axis >= 0 && axis <= std::ssize(sizes), "the inserted axis {} is out of order", axis);
    sizes.insert(sizes.begin() + axis, 1);
  }
  const auto [offsets, fitted] = locate<Options>(op, sizes);
  const Value flat = emit(
      Scatter{merge_of(op.declared(), op.option(&Options::body)).value()},
      {reshape(op[0], {op[0].size()}), select(fitted, offsets, scalar_like(offsets, -1)), op[2]});
  return reshape(flat, op[0].shape());
}

constexpr Rule stablehlo_table[] = {
    {"DILATE",
     [](const Operation& op) {
       return dilate(op[0], per_axis(op[1].ints(), op[0], 1), reshape(op[2], {}));
     }},
    {"REDUCE_WINDOW", builtin_windows},
    {"STABLEHLO_GATHER", gather_windows},
    {"STABLEHLO_PAD", pad_with},
    {"STABLEHLO_REDUCE_WINDOW", windows, windows_lack},
    {"STABLEHLO_SCATTER", scatter_windows, scatter_lacks},
};

}  // namespace

std::span<const Rule> stablehlo_rules() { return stablehlo_table; }

}  // namespace fuselet::tflite
