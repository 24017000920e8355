// The arithmetic that the attention operators share.
#include <cmath>

#include "import/onnx/rules/attention.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {

Value split_heads(Value x, int64_t heads) {
  if (x.rank() == 4) return x;
  require(x.rank() == 3 && heads > 0 && x.extent(2) % heads == 0, "{} does not split into {} heads",
          x, heads);
  return move_axis(reshape(x, {x.extent(0), x.extent(1), heads, x.extent(2) / heads}), 2, 1);
}

Value join_heads(Value x) {
  return reshape(move_axis(x, 1, 2), {x.extent(0), x.extent(2), x.extent(1) * x.extent(3)});
}

Value after_past(Value past, Value x) { return past ? concat({past, x}, 2) : x; }

double score_scale(const Node& node, Value queries) {
  const double scale = node.real("scale", 0);
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(queries.extent(3)));
}

Value per_sequence(Value numbers, Value queries) {
  require(numbers.size() == queries.extent(0), "{} does not fit a batch of {}", numbers,
          queries.extent(0));
  return cast(reshape(numbers, {queries.extent(0), 1, 1, 1}), DataType::int64);
}

Value rotate_pairs(Value x, Value cosines, Value sines, int64_t width, bool interleaved) {
  require(width % 2 == 0 && cosines.rank() == 3 && cosines.shape() == sines.shape() &&
              cosines.extent(2) >= width / 2,
          "the angles {} and {} do not fit {} features", cosines, sines, width);
  const auto for_all_heads = [&](Value angles) {
    return unsqueeze(slice(angles, 2, 0, width / 2), {1});
  };
  return emit(Rotary{width, interleaved}, {x, for_all_heads(cosines), for_all_heads(sines)});
}

}  // namespace fuselet::onnx
