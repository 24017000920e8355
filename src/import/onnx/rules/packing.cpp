// Pack and Unpack, between small codes and the words that hold their bits.

#include <array>
#include <bit>

#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet::onnx {
namespace {

/// Numbers of `digits` digits in the base `radix`, with the least significant digit first. Both
/// conversions work on int64, along the last axis.
struct Numeral {
  int64_t radix = 2;
  int64_t digits = 1;

  [[nodiscard]] Value place_values(Graph& graph) const {
    Ints powers(digits, 1);
    for (int64_t i = 1; i < digits; ++i) powers[i] = powers[i - 1] * radix;
    return graph.constant(DataType::int64, {digits}, powers);
  }

  [[nodiscard]] Value to_digits(Value numbers) const {
    Extents shape = numbers.shape();
    shape.back() = shape.back() * digits;
    const Value shifted = unsqueeze(numbers, {-1}) / place_values(numbers.graph());
    return reshape(compute(ScalarOp::remainder, {shifted, scalar_like(shifted, Extent(radix))}),
                   shape);
  }

  /// The last number is filled up with zeros.
  [[nodiscard]] Value from_digits(Value x) const {
    Extents shape = x.shape();
    shape.back() = ceil_div(x.extent(-1), digits);
    Extents after(x.rank());
    after.back() = shape.back() * digits - x.extent(-1);
    shape.emplace_back(digits);
    const Value grouped = reshape(pad(x, Extents(x.rank()), std::move(after)), shape);
    return reduce(Reduction::sum, grouped * place_values(x.graph()), {-1}, false);
  }

  /// The bits that one such number takes.
  [[nodiscard]] Numeral in_bits() const {
    int64_t count = 1;
    for (int64_t i = 0; i < digits; ++i) count = checked_mul(count, radix);
    return {2, static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count - 1)))};
  }
};

/// How the codes form groups.
Numeral group_of(const Node& node) {
  if (node.has("bits")) {
    const int64_t bits = node.integer("bits");
    require(bits >= 1 && bits <= 8, "bits = {} must be from 1 to 8", bits);
    return {int64_t{1} << bits, 1};
  }
  const Numeral group{node.integer("radix"), node.integer("group_size")};
  require(group.radix >= 2 && group.radix <= 256 && group.digits >= 1,
          "radix = {} must be from 2 to 256, and group_size = {} positive", group.radix,
          group.digits);
  return group;
}

Numeral word_of(DataType dtype) {
  require(dtype == DataType::uint8 || dtype == DataType::uint32,
          "the words must be uint8 or uint32, not {}", dtype);
  return {2, dtype == DataType::uint8 ? 8 : 32};
}

Value pack_codes(const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  const Numeral group = group_of(node);
  const Numeral group_bits = group.in_bits();
  const DataType dtype =
      node.has("output_type") ? element_type(node.integer("output_type")) : DataType::uint8;
  const Value groups = group.from_digits(cast(move_axis(node[0], axis, -1), DataType::int64));
  return move_axis(cast(word_of(dtype).from_digits(group_bits.to_digits(groups)), dtype), -1, axis);
}

Value unpack_codes(const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  const Numeral group = group_of(node);
  const Numeral group_bits = group.in_bits();
  const Numeral word = word_of(node[0].dtype());
  const Extent count = node[1].element();
  const Extent bit_count = ceil_div(count, group.digits) * group_bits.digits;
  require(count >= 0 && ceil_div(bit_count, word.digits) == node[0].extent(axis),
          "axis {} of {} does not hold {} codes", axis, node[0], count);
  const Value bits = word.to_digits(cast(move_axis(node[0], axis, -1), DataType::int64));
  const Value codes = group.to_digits(group_bits.from_digits(slice(bits, -1, 0, bit_count)));
  return move_axis(cast(slice(codes, -1, 0, count), DataType::uint8), -1, axis);
}

constexpr auto packing_table = std::to_array<Rule>({
    {"Pack", 1, "axis bits group_size output_type radix", pack_codes},
    {"Unpack", 2, "axis bits group_size radix", unpack_codes},
});

}  // namespace

Rules packing_rules() { return packing_table; }

}  // namespace fuselet::onnx
