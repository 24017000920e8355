#include "backends/cpu/packing/compact_matrix.h"

#include <bit>
#include <cstring>

#include "graph/folding.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::cpu {
namespace {

using kernels::CompactLayout;
using kernels::FloatFormat;

/// Padding would more than double a smaller block.
constexpr int64_t least_block = kernels::unit_depth / 2;

int64_t bytes_of(FloatFormat format) { return format == FloatFormat::float32 ? 4 : 2; }

float read_float(FloatFormat format, const std::byte* from, int64_t index) {
  uint32_t bits = 0;
  std::memcpy(&bits, from + index * bytes_of(format), bytes_of(format));
  if (format != FloatFormat::float16)
    return std::bit_cast<float>(format == FloatFormat::bfloat16 ? bits << 16 : bits);
  float wide = 0;
  widen_floats(DataType::float16, from + index * 2, std::span(&wide, 1));
  return wide;
}

/// Reads a constant from its start to its end. Of one in a file, only a part is resident at a time.
class Passage {
 public:
  explicit Passage(const Constant& constant)
      : constant_(constant), bytes_(constant.read_unaligned()) {}

  const std::byte* from(int64_t offset) {
    if (constant_.work() == 0 && offset >= released_ + part_bytes) {
      // The end of a read takes a file's pages out of the resident set.
      bytes_ = constant_.read_unaligned();
      released_ = offset;
    }
    return bytes_.get() + offset;
  }

  static constexpr int64_t part_bytes = 4 << 20;

 private:
  const Constant& constant_;
  SharedBytes bytes_;
  int64_t released_ = 0;
};

/// Whether all parts of the floats fit `format`.
bool all_fit(const kernels::Kernels& kernels, const Constant& floats, int64_t count,
             FloatFormat format) {
  constexpr int64_t part = Passage::part_bytes / 4;
  Passage passage(floats);
  for (int64_t first = 0; first < count; first += part) {
    if (!kernels.all_fit(passage.from(first * 4), std::min(part, count - first), format))
      return false;
  }
  return true;
}

template <class Fits>
FloatFormat narrowest_format(const Fits& fits) {
  if (fits(FloatFormat::bfloat16)) return FloatFormat::bfloat16;
  return fits(FloatFormat::float16) ? FloatFormat::float16 : FloatFormat::float32;
}

FloatFormat narrowest_format(const kernels::Kernels& kernels, const Constant& floats,
                             int64_t count) {
  if (narrow_source(floats) != nullptr)
    return floats.evaluation()->input_types[0].dtype == DataType::bfloat16 ? FloatFormat::bfloat16
                                                                           : FloatFormat::float16;
  if (floats.narrowest_format() < 0) {
    floats.narrowest_format() = static_cast<int>(narrowest_format(
        [&](FloatFormat format) { return all_fit(kernels, floats, count, format); }));
  }
  return static_cast<FloatFormat>(floats.narrowest_format().load());
}

/// The integers of each channel as the words of a panel hold them, but for their sign.
class WordRows {
 public:
  WordRows(const Constant& integers, int64_t pitch, const CompactLayout& layout)
      : layout_(layout), pitch_(pitch) {
    const auto* op = evaluated_by<WidenIntegers>(integers);
    const bool is_narrow = op != nullptr && op->bits == layout.bits;
    is_as_stored_ = (is_narrow || layout.bits == 8) && pitch >= layout.blocks * layout.block &&
                    layout.block % kernels::unit_depth == 0 && pitch * layout.bits % 8 == 0;
    bytes_.emplace(is_as_stored_ && is_narrow ? *integers.evaluation()->inputs[0] : integers);
  }

  [[nodiscard]] int64_t block_words() const {
    return layout_.groups * layout_.group_units * kernels::unit_depth * layout_.bits / 32;
  }

  /// Valid until the next call.
  kernels::Rows rows(int64_t channel, int64_t count) {
    const int64_t words = layout_.blocks * block_words();
    if (is_as_stored_) {
      const int64_t stride = pitch_ * layout_.bits / 8;
      return {.from = bytes_->from(channel * stride),
              .from_stride = stride,
              .rows = count,
              .count = words};
    }
    narrowed_.assign(count * words, 0);
    for (int64_t row = 0; row < count; ++row) {
      const std::byte* from = bytes_->from((channel + row) * pitch_);
      for (int64_t first = 0; first < layout_.depth; first += layout_.block) {
        uint32_t* to = &narrowed_[row * words + first / layout_.block * block_words()];
        for (int64_t i = 0, end = std::min(layout_.block, layout_.depth - first); i < end; ++i) {
          const uint32_t field =
              std::to_integer<uint32_t>(from[first + i]) & ((1U << layout_.bits) - 1);
          to[i * layout_.bits >> 5] |= field << (i * layout_.bits & 31);
        }
      }
    }
    return {.from = reinterpret_cast<const std::byte*>(narrowed_.data()),
            .from_stride = words * 4,
            .rows = count,
            .count = words};
  }

 private:
  CompactLayout layout_;
  int64_t pitch_;
  bool is_as_stored_;
  std::optional<Passage> bytes_;
  std::vector<uint32_t> narrowed_;
};

}  // namespace

std::optional<CompactMatrix> CompactMatrix::of_blocks(const kernels::Kernels& kernels,
                                                      const BlockRows& rows, const Values& inputs) {
  const int64_t block = std::min(rows.block, rows.depth);
  if (block < least_block || !inputs[1].constant() || !inputs[2].constant() ||
      !inputs[3].constant())
    return {};
  CompactMatrix matrix(kernels, inputs[1].extent(0));
  const int64_t units = ceil_div(block, kernels::unit_depth);
  matrix.layout_ = {.bits = rows.bits,
                    .zero_points_vary = inputs[3].size() > 1,
                    .depth = rows.depth,
                    .blocks = ceil_div(rows.depth, block),
                    .block = block,
                    .groups = units % 2 == 0 ? units / 2 : units,
                    .group_units = units % 2 == 0 ? 2 : 1};
  matrix.elements_ = inputs[1].constant();
  matrix.scales_ = inputs[2].constant();
  if (matrix.layout_.zero_points_vary) {
    matrix.zero_points_ = inputs[3].constant();
  } else {
    matrix.layout_.zero_point = static_cast<float>(inputs[3].real());
  }
  matrix.pitch_ = inputs[1].extent(1);
  matrix.is_signed_ = inputs[1].dtype() == DataType::int8;
  return matrix;
}

std::optional<CompactMatrix> CompactMatrix::of_floats(const kernels::Kernels& kernels, Value matrix,
                                                      bool has_channels_first) {
  if (!matrix.constant() || matrix.rank() != 2 || matrix.dtype() != DataType::float32) return {};
  CompactMatrix compact(kernels, matrix.extent(has_channels_first ? 0 : 1));
  const ConstantPtr transposed = transposed_source(matrix);
  compact.elements_ = transposed ? transposed : matrix.constant();
  compact.has_channels_first_ = has_channels_first != (transposed != nullptr);
  compact.layout_ = {.format = narrowest_format(kernels, *compact.elements_, matrix.size()),
                     .depth = matrix.extent(has_channels_first ? 1 : 0)};
  return compact.layout_.format != FloatFormat::float32 ? std::optional(compact) : std::nullopt;
}

std::string CompactMatrix::kind() const {
  if (layout_.bits < 16) return text("q{}", layout_.bits);
  return layout_.format == FloatFormat::float16 ? "f16" : "bf16";
}

Digest CompactMatrix::key() const {
  Digest key = Digest().add("compact").add(kernels_->name);
  for (const ConstantPtr& source : {elements_, scales_, zero_points_})
    key.add(source ? source->identity() : 0);
  return key.add(std::bit_cast<uint32_t>(layout_.zero_point))
      .add({channels_, layout_.depth, layout_.block, layout_.bits, pitch_, int64_t{is_signed_},
            int64_t{has_channels_first_}});
}

void CompactMatrix::pack(WeightCache& cache) {
  packed_ = cache.get_packed(key(), channels_ * layout_.depth * layout_.bits / 8,
                             [&] { return layout_.bits == 16 ? pack_floats() : pack_blocks(); });
  std::memcpy(&layout_, packed_.get(), sizeof layout_);
  elements_ = scales_ = zero_points_ = nullptr;
}

Buffer CompactMatrix::with_room(const CompactLayout& layout) const {
  Buffer packed(header_bytes + checked_mul(panel_count(), layout.panel_bytes));
  packed.populate();
  std::memset(packed.data(), 0, header_bytes);
  std::memcpy(packed.data(), &layout, sizeof layout);
  // The last panel may have channels to spare.
  std::memset(packed.data() + packed.size() - layout.panel_bytes, 0, layout.panel_bytes);
  return packed;
}

Buffer CompactMatrix::pack_floats() const {
  const int64_t width = panel_channels();
  const int64_t depth = layout_.depth;
  CompactLayout layout = layout_;
  layout.panel_bytes = depth * width * 2;
  Buffer packed = with_room(layout);
  const Constant* narrow = narrow_source(*elements_);
  Passage source(narrow != nullptr ? *narrow : *elements_);
  const int64_t size = narrow != nullptr ? 2 : 4;
  std::vector<std::byte> turned(has_channels_first_ ? depth * width * size : 0);
  for (int64_t first = 0; first < channels_; first += width) {
    const int64_t count = std::min(width, channels_ - first);
    kernels::Rows rows{source.from(first * size),
                       channels_ * size,
                       packed.data() + header_bytes + first * depth * 2,
                       width * 2,
                       depth,
                       count};
    if (has_channels_first_) {
      const std::byte* from = source.from(first * depth * size);
      if (size == 4)
        kernels_->transpose_words({from, depth * 4, turned.data(), width * 4, count, depth});
      for (int64_t channel = 0; size == 2 && channel < count; ++channel) {
        for (int64_t k = 0; k < depth; ++k, from += 2)
          std::memcpy(&turned[(k * width + channel) * 2], from, 2);
      }
      rows.from = turned.data();
      rows.from_stride = width * size;
    }
    if (size == 4) {
      kernels_->narrow_floats(rows, layout.format);
    } else {
      rows.count *= 2;
      kernels_->copy(rows);
    }
  }
  return packed;
}

Buffer CompactMatrix::pack_blocks() const {
  const int64_t width = panel_channels();
  const int64_t blocks = layout_.blocks;
  CompactLayout layout = layout_;
  // Flipping its top bit makes a signed integer an unsigned one that is higher by so much.
  const uint32_t shift = is_signed_ ? 1U << (layout.bits - 1) : 0;
  const uint32_t flip = shift * (0xffffffffU / ((1U << layout.bits) - 1));
  const SharedBytes scales = scales_->read_unaligned();
  std::vector<float> zero_points(zero_points_ ? channels_ * blocks : 0);
  if (zero_points_)
    std::memcpy(zero_points.data(), zero_points_->read().get(), zero_points.size() * 4);
  for (float& zero_point : zero_points) zero_point += static_cast<float>(shift);
  const auto* zero_point_bytes = reinterpret_cast<const std::byte*>(zero_points.data());
  layout.zero_point += static_cast<float>(shift);
  const auto format_of = [&](const std::byte* floats, int64_t count) {
    return narrowest_format(
        [&](FloatFormat format) { return kernels_->all_fit(floats, count, format); });
  };
  layout.format = format_of(scales.get(), channels_ * blocks);
  layout.zero_point_format = format_of(zero_point_bytes, std::ssize(zero_points));
  layout.zero_points_offset = width * bytes_of(layout.format);
  layout.words_offset =
      layout.zero_points_offset + (zero_points_ ? width * bytes_of(layout.zero_point_format) : 0);
  WordRows integers(*elements_, pitch_, layout);
  const int64_t word_bytes = integers.block_words() * width * 4;
  const int64_t block_bytes = layout.words_offset + word_bytes;
  layout.panel_bytes = blocks * block_bytes;

  Buffer packed = with_room(layout);
  std::vector<uint32_t> turned(blocks * word_bytes / 4);
  auto* const turned_bytes = reinterpret_cast<std::byte*>(turned.data());
  for (int64_t first = 0; first < channels_; first += width) {
    const int64_t count = std::min(width, channels_ - first);
    std::byte* const to = packed.data() + header_bytes + first / width * layout.panel_bytes;
    const auto put_floats = [&](const std::byte* from, FloatFormat format, int64_t offset) {
      kernels_->transpose_words(
          {from + first * blocks * 4, blocks * 4, turned_bytes, width * 4, count, blocks});
      kernels_->narrow_floats({turned_bytes, width * 4, to + offset, block_bytes, blocks, count},
                              format);
    };
    put_floats(scales.get(), layout.format, 0);
    if (zero_points_)
      put_floats(zero_point_bytes, layout.zero_point_format, layout.zero_points_offset);
    kernels::Rows words = integers.rows(first, count);
    words.to = turned_bytes;
    words.to_stride = width * 4;
    kernels_->transpose_words(words);
    if (flip != 0) {
      for (uint32_t& word : turned) word ^= flip;
    }
    kernels_->copy(
        {turned_bytes, word_bytes, to + layout.words_offset, block_bytes, blocks, word_bytes});
  }
  return packed;
}

void CompactMatrix::read_channel(int64_t channel, float* to) const {
  const int64_t width = panel_channels();
  const int64_t lane = channel % width;
  const std::byte* from = panel(channel / width);
  if (layout_.bits == 16) {
    for (int64_t k = 0; k < layout_.depth; ++k)
      to[k] = read_float(layout_.format, from, k * width + lane);
    return;
  }
  for (int64_t first = 0; first < layout_.depth; first += layout_.block) {
    const float scale = read_float(layout_.format, from, lane);
    const float zero_point =
        layout_.zero_points_vary
            ? read_float(layout_.zero_point_format, from + layout_.zero_points_offset, lane)
            : layout_.zero_point;
    const auto* words = reinterpret_cast<const uint32_t*>(from + layout_.words_offset) + lane;
    for (int64_t i = 0, end = std::min(layout_.block, layout_.depth - first); i < end; ++i) {
      const uint32_t word = words[(i * layout_.bits >> 5) * width] >> (i * layout_.bits & 31);
      *to++ = (static_cast<float>(word & ((1U << layout_.bits) - 1)) - zero_point) * scale;
    }
    from += layout_.panel_bytes / layout_.blocks;
  }
}

}  // namespace fuselet::cpu
