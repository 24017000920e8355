// DequantizePacked: tensors in the block formats of GGUF. Those that index a lattice are refused.
#include <algorithm>

#include "import/onnx/halves.h"
#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::onnx {
namespace {

/// The fields of all blocks, as matrices with a row for each block.
struct PackedBlocks {
  Value bytes;

  [[nodiscard]] Value as(DataType dtype, int64_t at, int64_t count = 1) const {
    const auto size = static_cast<int64_t>(size_of(dtype));
    return reinterpret(slice(bytes, 1, at, count * size), {dtype, {bytes.extent(0), count}});
  }
  [[nodiscard]] Value half(int64_t at) const {
    return cast(as(DataType::float16, at), DataType::float32);
  }
  /// `count` bytes as int8 fields of so many bits. Each `group` of bytes gives the lowest fields of
  /// all its bytes, then the next ones, and so on.
  [[nodiscard]] Value fields(int64_t at, int64_t count, int64_t bits, int64_t group) const {
    const Value packed = slice(bytes, 1, at, count);
    Value all = bit_fields(packed, std::max<int64_t>(bits, 2));
    if (bits == 1)
      all = stack({compute(ScalarOp::remainder, {all, scalar_like(all, 2)}), all / 2}, 2);
    all = transpose(reshape(all, {bytes.extent(0), count / group, group, 8 / bits}), {0, 1, 3, 2});
    return reinterpret(all, {DataType::int8, {bytes.extent(0), count * 8 / bits}});
  }
};

/// An element is its integer times its group's scale, plus its group's offset if there are any.
struct Groups {
  Value integers;
  Value scales;
  Value offsets{};
};

Value as_floats(Value integers) { return cast(integers, DataType::float32); }

Value looked_up(Value nibbles, const Ints& table) {
  return gather(nibbles.graph().constant(DataType::int8, {std::ssize(table)}, table), nibbles, 0);
}
Value nonlinear_levels(Value nibbles) {
  return looked_up(nibbles,
                   {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113});
}
/// Twice the value of each float of 4 bits.
Value doubled_floats(Value nibbles) {
  return looked_up(nibbles, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});
}

/// The scale that `meaning` gives each of `count` bytes.
Value byte_scales(const PackedBlocks& b, int64_t count, double (*meaning)(int)) {
  std::vector<double> table(256);
  for (int byte = 0; byte < 256; ++byte) table[byte] = meaning(byte);
  return gather(b.bytes.graph().constant(DataType::float32, {256}, table),
                b.as(DataType::uint8, 0, count), 0);
}

double halved_e4m3(int byte) {
  if (byte == 127) return 0;
  const int exponent = byte >> 3 & 15;
  return std::ldexp((byte & 7) + (exponent > 0 ? 8 : 0), std::max(exponent, 1) - 11);
}

Value five_bits(const PackedBlocks& b, int64_t at) {
  return b.fields(at + 4, 16, 4, 16) + b.fields(at, 4, 1, 1) * 16;
}

/// Eight scales and eight minima of 6 bits. The last four of each have their top bits in the bytes
/// of the first four.
Groups with_six_bit_scales(const PackedBlocks& b, Value integers) {
  const auto six_bits = [&](int64_t which) {
    const Value first = b.as(DataType::uint8, 4 + 4 * which, 4);
    const Value low = cast(slice(b.fields(12, 4, 4, 4), 1, 4 * which, 4), DataType::uint8);
    return as_floats(concat({first - first / 64 * 64, low + first / 64 * 16}, 1));
  };
  return {integers, b.half(0) * six_bits(0), -(b.half(2) * six_bits(1))};
}

/// Digits of base 3, each byte a fraction of 256 that holds `digits` of them.
Value ternary_digits(const PackedBlocks& b, int64_t at, int64_t count, int digits) {
  Values planes;
  for (Value fraction = b.as(DataType::uint8, at, count); std::ssize(planes) < digits;
       fraction = fraction * 3)
    planes.push_back(cast(cast(fraction, DataType::int16) * 3 / 256 - 1, DataType::int8));
  return concat(planes, 1);
}

struct PackedFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Groups (*read)(const PackedBlocks&);
};

using B = const PackedBlocks&;
constexpr auto packed_formats = std::to_array<PackedFormat>({
    {"gguf:iq4_nl", 32, 18,
     [](B b) { return Groups{nonlinear_levels(b.fields(2, 16, 4, 16)), b.half(0)}; }},
    {"gguf:iq4_xs", 256, 136,
     [](B b) {
       const Value scales = b.fields(4, 4, 4, 1) + b.fields(2, 2, 2, 1) * 16 - 32;
       return Groups{nonlinear_levels(b.fields(8, 128, 4, 16)), b.half(0) * as_floats(scales)};
     }},
    {"gguf:mxfp4", 32, 17,
     [](B b) {
       return Groups{doubled_floats(b.fields(1, 16, 4, 16)),
                     byte_scales(b, 1, [](int byte) { return std::ldexp(1.0, byte - 128); })};
     }},
    {"gguf:nvfp4", 64, 36,
     [](B b) {
       return Groups{doubled_floats(b.fields(4, 32, 4, 8)), byte_scales(b, 4, halved_e4m3)};
     }},
    {"gguf:q1_0", 128, 18, [](B b) { return Groups{b.fields(2, 16, 1, 1) * 2 - 1, b.half(0)}; }},
    {"gguf:q2_0", 64, 18, [](B b) { return Groups{b.fields(2, 16, 2, 1) - 1, b.half(0)}; }},
    {"gguf:q2_k", 256, 84,
     [](B b) {
       const Value factors = as_floats(b.fields(0, 16, 4, 16));
       return Groups{b.fields(16, 64, 2, 32), b.half(80) * slice(factors, 1, 0, 16),
                     -(b.half(82) * slice(factors, 1, 16, 16))};
     }},
    {"gguf:q3_k", 256, 110,
     [](B b) {
       const Value scales = b.fields(96, 8, 4, 8) + b.fields(104, 4, 2, 4) * 16 - 32;
       return Groups{b.fields(32, 64, 2, 32) + b.fields(0, 32, 1, 32) * 4 - 4,
                     b.half(108) * as_floats(scales)};
     }},
    {"gguf:q4_0", 32, 18, [](B b) { return Groups{b.fields(2, 16, 4, 16) - 8, b.half(0)}; }},
    {"gguf:q4_1", 32, 20, [](B b) { return Groups{b.fields(4, 16, 4, 16), b.half(0), b.half(2)}; }},
    {"gguf:q4_k", 256, 144, [](B b) { return with_six_bit_scales(b, b.fields(16, 128, 4, 32)); }},
    {"gguf:q5_0", 32, 22, [](B b) { return Groups{five_bits(b, 2) - 16, b.half(0)}; }},
    {"gguf:q5_1", 32, 24, [](B b) { return Groups{five_bits(b, 4), b.half(0), b.half(2)}; }},
    {"gguf:q5_k", 256, 176,
     [](B b) {
       return with_six_bit_scales(b, b.fields(48, 128, 4, 32) + b.fields(16, 32, 1, 32) * 16);
     }},
    {"gguf:q6_k", 256, 210,
     [](B b) {
       return Groups{b.fields(0, 128, 4, 64) + b.fields(128, 64, 2, 32) * 16 - 32,
                     b.half(208) * as_floats(b.as(DataType::int8, 192, 16))};
     }},
    {"gguf:q8_0", 32, 34, [](B b) { return Groups{b.as(DataType::int8, 2, 32), b.half(0)}; }},
    {"gguf:q8_1", 32, 36, [](B b) { return Groups{b.as(DataType::int8, 4, 32), b.half(0)}; }},
    {"gguf:q8_k", 256, 292,
     [](B b) { return Groups{b.as(DataType::int8, 4, 256), b.as(DataType::float32, 0)}; }},
    {"gguf:tq1_0", 256, 54,
     [](B b) {
       return Groups{concat({ternary_digits(b, 0, 32, 5), ternary_digits(b, 32, 16, 5),
                             ternary_digits(b, 48, 4, 4)},
                            1),
                     b.half(52)};
     }},
    {"gguf:tq2_0", 256, 66, [](B b) { return Groups{b.fields(0, 64, 2, 32) - 1, b.half(64)}; }},
});

Value dequantize_packed(const Node& node) {
  const Value x = node[0];
  const Shape& shape = node.ints("shape");
  const auto* format =
      std::ranges::find(packed_formats, node.string("format"), &PackedFormat::name);
  require(format != packed_formats.end(), "the format \"{}\" is not supported",
          node.string("format"));
  const DataType dtype = element_type(node.integer("output_dtype", 1));
  require(is_float(dtype), "output_dtype must be a type of floats, not {}", dtype);
  require(!shape.empty() && shape.back() % format->elements == 0,
          "the shape {} must end in whole blocks of {}", shape, format->elements);
  const int64_t blocks = element_count(shape) / format->elements;
  require(x.dtype() == DataType::uint8 && x.shape() == Extents{blocks * format->bytes},
          "{} must be a vector of {} bytes", x, blocks * format->bytes);
  if (blocks == 0) return node.graph().constant(dtype, shape, Ints{});

  const auto [integers, scales, offsets] = format->read({reshape(x, {blocks, format->bytes})});
  const int64_t group = format->elements / scales.extent(1);
  if (x.constant() && !offsets) {
    // Products and gathers can then keep the integers.
    DequantizeBlocks op{Shape(shape.size(), 1)};
    op.block.back() = group;
    return narrowed(emit(op, {reshape(integers, shape), reshape(scales, op.grid(shape)), {}}),
                    dtype);
  }
  Value y = as_floats(reshape(integers, {-1, group})) * reshape(scales, {-1, 1});
  if (offsets) y = y + reshape(offsets, {-1, 1});
  return narrowed(reshape(y, shape), dtype);
}

constexpr auto packed_block_table = std::to_array<Rule>({
    {"DequantizePacked", 1, "format output_dtype shape", dequantize_packed},
});

}  // namespace

Rules packed_block_rules() { return packed_block_table; }

}  // namespace fuselet::onnx
