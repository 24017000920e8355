// MediaPipe's pooling that notes where each maximum was, and the unpooling that puts it back there.
#include "import/tflite/rules/windows.h"
#include "import/tflite/table.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

/// The custom options start with the bytes of this struct.
struct PoolParameters {
  /// 1 for "same", and 2 for "valid".
  int32_t padding;
  int32_t stride_w;
  int32_t stride_h;
  int32_t size_w;
  int32_t size_h;
  int32_t activation;
};

PoolParameters parameters_of(const Operation& op) {
  const auto parameters = op.custom_options().leading<PoolParameters>();
  // Four more integers are room for the padding that LiteRT works out.
  op.custom_options().ignore_bytes(4 * sizeof(int32_t));
  return parameters;
}

/// A position counts the window's cells row by row, and is a float that is 0.1 too high.
Values pool_with_positions(const Operation& op) {
  constexpr int64_t most_cells = 1024;
  constexpr int64_t nodes_for_a_cell = 4;
  const PoolParameters given = parameters_of(op);
  require(given.padding == 1 || given.padding == 2, "there is no padding scheme {}", given.padding);
  Window window = padded({{.size = given.size_h, .stride = given.stride_h},
                          {.size = given.size_w, .stride = given.stride_w}},
                         static_cast<schema::Padding>(given.padding - 1), op[0]);
  for (const int axis : {0, 1}) window[axis] = window[axis].over(op[0].extent(axis + 1));
  const Value most = emit(Pool{Reduction::max, window}, {op[0]});
  const int64_t cells = window[0].size * window[1].size;
  require(cells <= most_cells, "a window of {} cells is past the limit of {}", cells, most_cells);
  op[0].graph().count_unrolled(cells, nodes_for_a_cell);
  const Value x =
      pad(op[0], {0, window[0].pad_before, window[1].pad_before, 0},
          {0, window[0].pad_after, window[1].pad_after, 0}, scalar_like(most, -infinity));
  Value position = broadcast_to(scalar_like(x, 0.1), most.shape());
  for (int64_t cell = cells; cell-- > 0;) {
    const Value rows = slice(x, 1, cell / given.size_w, most.extent(1), given.stride_h);
    const Value taps = slice(rows, 2, cell % given.size_w, most.extent(2), given.stride_w);
    position = select(equal(taps, most), scalar_like(x, static_cast<double>(cell) + 0.1), position);
  }
  return {op.activate(most, static_cast<schema::Activation>(given.activation)), position};
}

Value unpool(const Operation& op) {
  const PoolParameters given = parameters_of(op);
  const Value x = op[0];
  require(x.rank() == 4 && op[1].shape() == x.shape(),
          "{} and the positions {} must be alike images", x, op[1]);
  const Shape window{given.size_h, 1, given.size_w, 1};
  const Value cells = reshape(cast(iota(op.graph(), element_count(window)), op[1].dtype()), window);
  const Value here = equal(unsqueeze(compute(ScalarOp::floor, {op[1]}), {2, 4}), cells);
  return reshape(
      select(here, unsqueeze(x, {2, 4}), scalar_like(x, 0)),
      {x.extent(0), x.extent(1) * given.size_h, x.extent(2) * given.size_w, x.extent(3)});
}

std::string_view unpool_lacks(const Declaration& op) {
  const auto given =
      CustomOptionsReader(custom_bytes(op.file, *op.table)).leading<PoolParameters>();
  // TensorFlow Addons' operator of the same name takes integers, which count through the image.
  if (!is_float(op.input(1).dtype)) return "integer positions";
  if (given.activation != 0) return "a fused activation";
  const bool tiles = given.stride_h == given.size_h && given.stride_w == given.size_w;
  return tiles ? "" : "strides other than its window";
}

constexpr Rule argmax_pool_table[] = {
    {"CUSTOM:MaxPoolingWithArgmax2D", pool_with_positions},
    {"CUSTOM:MaxUnpooling2D", unpool, unpool_lacks},
};

}  // namespace

std::span<const Rule> argmax_pool_rules() { return argmax_pool_table; }

}  // namespace fuselet::tflite
