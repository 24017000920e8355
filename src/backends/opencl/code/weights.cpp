#include "backends/opencl/code/weights.h"

#include <cstring>
#include <numeric>

#include "backends/opencl/code/operands.h"
#include "ops/layers/product.h"
#include "ops/quantization/blocks.h"

namespace fuselet::opencl {
namespace {

/// Constant matrices as their tensor holds them.
struct Source {
  ConstantPtr constant;
  int64_t count;
  int64_t rows;
  int64_t columns;
  /// In elements, from one row and from one column to the next.
  int64_t row_stride;
  int64_t column_stride;

  [[nodiscard]] int64_t packed_size(int64_t group) const {
    return count * round_up(rows, group) * round_up(columns, 4);
  }

  [[nodiscard]] Digest key(std::string_view form, int64_t group) const {
    return Digest()
        .add(constant->identity())
        .add(form)
        .add({count, rows, columns, row_stride, column_stride, group});
  }

  /// Calls `put(place, element)` for each. `group` elements of a column lie together, and then
  /// come those of the next column. Blocks of columns keep a transposition within the cache.
  template <class From, class Put>
  void for_each(int64_t group, const Put& put) const {
    constexpr int64_t block = 16;
    const SharedBytes bytes = constant->read_unaligned();
    const int64_t pitch = round_up(columns, 4) * group;
    for (int64_t matrix = 0; matrix < count; ++matrix) {
      const std::byte* from = bytes.get() + matrix * rows * columns * sizeof(From);
      for (int64_t left = 0; left < columns; left += block) {
        const int64_t right = std::min(left + block, columns);
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t start =
              (matrix * ceil_div(rows, group) + row / group) * pitch + row % group;
          for (int64_t column = left; column < right; ++column) {
            From element;
            std::memcpy(&element, from + (row * row_stride + column * column_stride) * sizeof(From),
                        sizeof(From));
            put(start + column * group, element);
          }
        }
      }
    }
  }

  /// `form` names what `convert` does.
  template <class From, class Convert>
  [[nodiscard]] Table table(std::string_view form, int64_t group, Convert convert) const {
    using To = decltype(convert(From{}));
    return {key(form, group), packed_size(group) * int64_t{sizeof(To)},
            [*this, group, convert](std::byte* to) {
              for_each<From>(group, [&](int64_t at, From element) {
                reinterpret_cast<To*>(to)[at] = convert(element);
              });
            }};
  }
};

/// The byte that makes a weight signed.
uint8_t flip_of(Value weights) { return weights.dtype() == DataType::uint8 ? 0x80 : 0; }

Table column_sums(const Source& source, uint8_t flip) {
  const int64_t group = source.rows;
  return {source.key("sums", flip), source.count * round_up(source.columns, 4) * 4,
          [=](std::byte* to) {
            source.for_each<uint8_t>(group, [&](int64_t at, uint8_t weight) {
              reinterpret_cast<int32_t*>(to)[at / group] += static_cast<int8_t>(weight ^ flip);
            });
          }};
}

bool fits_a_table(const Target& target, Value weights) {
  // The padding of a narrow matrix may multiply its size.
  const int64_t least_side = std::min<int64_t>(weights.extent(0), weights.extent(-1));
  const int64_t padded = weights.size().seen() * (least_side < 64 ? 16 : 2);
  return padded <=
         std::min<int64_t>(
             target.limits.buffer_bytes / static_cast<int64_t>(size_of(weights.dtype())), 1 << 30);
}

}  // namespace

bool multiplies_bytes(const Node& node, const Target& target) {
  const Value weights = node.inputs[1];
  if (!is_product(node) || !is_8_bit(node.inputs[0].dtype()) || !is_8_bit(weights.dtype()) ||
      !weights.constant() || node.outputs[0].dtype() != DataType::int32 ||
      !fits_a_table(target, weights))
    return false;
  const Value zero_points = node.inputs[4];
  if (!zero_points) return flip_of(weights) == 0;
  return zero_points.constant() &&
         std::ranges::count(zero_points.ints(), flip_of(weights)) == zero_points.size();
}

WeightMatrices::WeightMatrices(const Writer& writer, const Node& node, Extent count, Order order)
    : node_(node),
      columns_(node.op.as<Conv>() != nullptr ? node.outputs[0].extent(-1) / count
                                             : node.outputs[0].extent(-1)),
      depth_(depth_of(node)),
      is_turned_(!is_product(node) || output_channel_axis(node) != node.inputs[1].rank() - 1),
      packed_type_(node.inputs[1].dtype()) {
  const Value weights = node.inputs[1];
  if (node.op.as<BlockMatMul>() != nullptr) {
    pack_blocks();
  } else if (weights.constant() && (is_8_bit(packed_type_) || size_of(packed_type_) == 4) &&
             fits_a_table(writer.target, weights)) {
    pack(writer.target, count, order);
  }
}

void WeightMatrices::pack(const Target& target, int64_t count, Order order) {
  const Value weights = node_.inputs[1];
  const Source source{weights.constant(),
                      count,
                      depth_,
                      columns_,
                      is_turned_ ? Extent(1) : columns_,
                      is_turned_ ? depth_ : Extent(1)};
  if (order != Order::rows)
    group_ = order == Order::words ? 4 : round_up(depth_, is_float(packed_type_) ? 8 : 16);
  if (target.fast_math && packed_type_ == DataType::float32) {
    packed_type_ = DataType::float16;
    packed_ = source.table<float>("halves", group_, [](float weight) { return Half(weight); });
  } else if (order != Order::rows) {
    const uint8_t flip = flip_of(weights);
    packed_ = source.table<uint8_t>(flip != 0 ? "flipped" : "bytes", group_,
                                    [flip](uint8_t weight) -> uint8_t { return weight ^ flip; });
    extras_ = {column_sums(source, flip)};
  } else if (is_8_bit(packed_type_)) {
    packed_ = source.table<uint8_t>("bytes", 1, [](uint8_t weight) { return weight; });
  } else {
    packed_ = source.table<uint32_t>("words", 1, [](uint32_t weight) { return weight; });
  }
}

// Four integers of a column share an element of the table, with their top bits flipped if they are
// signed.
void WeightMatrices::pack_blocks() {
  const Value integers = node_.inputs[1];
  const int bits = node_.op.as<BlockMatMul>()->weights.bits <= 4 ? 4 : 8;
  const int flip = integers.dtype() == DataType::int8 ? 1 << (bits - 1) : 0;
  const Source source{integers.constant(), 1, depth_, columns_, 1, integers.extent(1)};
  packed_type_ = bits == 4 ? DataType::uint16 : DataType::uint32;
  packed_ = {
      source.key("blocks", bits + flip), source.packed_size(4) * bits / 8, [=](std::byte* to) {
        source.for_each<uint8_t>(4, [&](int64_t at, uint8_t integer) {
          to[at * bits / 8] |=
              static_cast<std::byte>(((integer ^ flip) & ((1 << bits) - 1)) << at * bits % 8);
        });
      }};
  for (const Value each : {node_.inputs[2], node_.inputs[3]}) {
    if (each.size() == 1) continue;
    const Source parameters{each.constant(), 1, each.extent(1), columns_, 1, each.extent(1)};
    extras_.push_back(parameters.table<uint32_t>("words", 1, [](uint32_t word) { return word; }));
  }
}

Scalar WeightMatrices::block_factor(Writer& writer, const Index& row, const Index& column,
                                    const Guard& guard) const {
  Code& code = writer.code;
  const int bits = packed_type_ == DataType::uint16 ? 4 : 8;
  const int64_t pitch = round_up(columns_, 4);
  const auto [quad, lane] = code.divide(row, 4);
  const Scalar word = writer.read(*packed_, packed_type_, quad * pitch + column, guard);
  const Index block =
      code.divide(row, node_.op.as<BlockMatMul>()->weights.block).quotient * pitch + column;
  const auto parameter = [&](int input, size_t extra) {
    return node_.inputs[input].size() == 1
               ? writer.read(node_.inputs[input], 0)
               : writer.read(extras_[extra], DataType::float32, block, guard);
  };
  // An integer in the low bits of 2^23 becomes a float without a conversion, which is slow.
  const float offset = 0x1p23F + (node_.inputs[1].dtype() == DataType::int8 ? 1 << (bits - 1) : 0);
  const Scalar weight =
      code.let("float", spell("(as_float(0x4b000000 | {} >> {} & {}) - {} - {}) * {}", word,
                              "(" + to_text(lane * bits) + ")", (1 << bits) - 1, literal(offset),
                              parameter(3, extras_.size() - 1), parameter(2, 0)));
  return code.choose("float", guard, weight, "0.0f");
}

Index WeightMatrices::place_of(const Index& matrix, const Index& row, const Index& column) const {
  return matrix * (depth_ * columns_) +
         (is_turned_ ? column * depth_ + row : row * columns_ + column);
}

Scalar WeightMatrices::factor(Writer& writer, const Index& matrix, const Index& row,
                              const Index& column, const Guard& guard) const {
  if (node_.op.as<BlockMatMul>() != nullptr) return block_factor(writer, row, column, guard);
  const Guard exists = writer.code.within(column, columns_, guard);
  Scalar element =
      packed_ ? writer.read(*packed_, packed_type_,
                            (matrix * depth_ + row) * round_up(columns_, 4) + column, guard)
              : writer.read_or_zero(node_.inputs[1], place_of(matrix, row, column), exists);
  if (is_float(packed_type_)) return element;
  const Value zero_points = node_.inputs[4];
  Scalar zero_point = "0";
  if (zero_points) {
    const Index channel = node_.op.as<Conv>() != nullptr ? matrix * columns_ + column : column;
    zero_point = same(zero_points.size(), 1) ? writer.read(zero_points, 0)
                                             : writer.read(zero_points, channel, exists);
  }
  return centred(writer, node_, element, zero_point, guard);
}

Scalar WeightMatrices::word(Writer& writer, const Index& matrix, const Index& row,
                            const Index& column, const Guard& guard) const {
  return writer.read(*packed_, DataType::uint32,
                     (matrix * ceil_div(depth_, 4) + row) * round_up(columns_, 4) + column, guard);
}

std::optional<Writer::Words> WeightMatrices::chunk(Writer& writer, const Index& matrix,
                                                   const Index& column, const Index& number,
                                                   const Guard& guard) const {
  if (!packed_ || !is_product(node_)) return {};
  const int64_t chunks = group_ * static_cast<int64_t>(size_of(packed_type_)) / 16;
  return Writer::Words{writer.pointer_to(*packed_, DataType::uint32),
                       ((matrix * round_up(columns_, 4) + column) * chunks + number) * 4,
                       writer.code.within(number, chunks, guard)};
}

Scalar WeightMatrices::without_zero_point(Writer& writer, const Scalar& sum, const Index& matrix,
                                          const Index& column, const Guard& guard) const {
  if (!has_zero_point(node_)) return sum;
  const Scalar total =
      writer.read(extras_[0], DataType::uint32, matrix * round_up(columns_, 4) + column, guard);
  return writer.code.let("uint",
                         spell("{} - (uint){} * {}", sum, writer.read(node_.inputs[3], 0), total));
}

}  // namespace fuselet::opencl
