#include "ops/movement/scatter.h"

#include <algorithm>
#include <limits>

#include "ops/math/elementwise.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// The extremes are finite, as in TensorFlow.
Value identity_of(Reduction kind, Value like) {
  if (kind != Reduction::max && kind != Reduction::min) {
    return scalar_like(like, kind == Reduction::product ? 1 : 0);
  }
  const DataType dtype = like.dtype();
  if (!is_float(dtype)) {
    return like.graph().constant(
        dtype, {}, Ints{kind == Reduction::max ? lowest_integer(dtype) : highest_integer(dtype)});
  }
  const double largest = largest_finite(dtype);
  return scalar_like(like, kind == Reduction::max ? -largest : largest);
}

}  // namespace

Types Scatter::infer(const Values& inputs) const {
  const Value x = inputs[0];
  const Value updates = inputs[2];
  require(is_integer(inputs[1].dtype()), "the indices {} must be integers", inputs[1]);
  require(!merge || !is_complex(x.dtype()), "arithmetic on {} is not supported", x);
  Extents shape = inputs[1].shape();
  shape.insert(shape.end(), x.shape().begin() + x.axis(0) + 1, x.shape().end());
  require(updates.dtype() == x.dtype() && updates.shape() == shape, "the updates {} must be {}{}",
          updates, x.dtype(), shape);
  return {x.type()};
}

void Scatter::reference(Inputs inputs, Outputs outputs) const {
  const int64_t extent = inputs[0].shape()[0];
  const Ints rows = inputs[1].read<int64_t>();
  const auto for_each_row = [&](const auto* from, auto* to, int64_t length, const auto& apply) {
    for (const int64_t row : rows) {
      if (row >= 0) apply(from, length, to + checked_index(row, extent) * length);
      from += length;
    }
  };
  if (!merge) {
    std::copy_n(inputs[0].data, inputs[0].type->bytes(), outputs[0].data);
    for_each_row(inputs[2].data, outputs[0].data, inputs[0].type->bytes() / extent,
                 std::ranges::copy_n);
    return;
  }
  const DataType dtype = inputs[0].dtype();
  with_wide_type(dtype, [&]<class Wide>(Wide) {
    std::vector<Wide> result = inputs[0].read<Wide>();
    const std::vector<Wide> updates = inputs[2].read<Wide>();
    for_each_row(updates.data(), result.data(), inputs[0].size() / extent,
                 [&](const Wide* from, int64_t length, Wide* to) {
                   for (int64_t i = 0; i < length; ++i) {
                     to[i] = combine(*merge, dtype, to[i], from[i]);
                   }
                 });
    outputs[0].write(result);
  });
}

Value reduce_segments(Reduction kind, Value x, Value ids, int64_t segments) {
  require(segments >= 0, "there cannot be {} segments", segments);
  require(ids.rank() <= x.rank(), "the ids {} have more axes than {}", ids, x);
  Extents shape(x.shape().begin() + ids.rank(), x.shape().end());
  shape.insert(shape.begin(), segments);
  return emit(Scatter{kind}, {broadcast_to(identity_of(kind, x), shape), ids, x});
}

}  // namespace fuselet
