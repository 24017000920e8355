#include "backends/cpu/packing/filters.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/fusion/epilogue.h"
#include "graph/folding.h"
#include "ops/layers/product.h"
#include "ops/movement/view.h"

namespace fuselet::cpu {

const kernels::ProductKernels* short_float_kernels(const CpuTarget& target, int64_t channels) {
  // A word must not reach past its stretch, where stale floats could be NaN.
  if (channels % 2 != 0) return nullptr;
  const kernels::ProductKernels& bfloats = target.kernels.bfloats;
  if (target.fast_math && bfloats.stage != nullptr &&
      (bfloats.beats_floats == nullptr || bfloats.beats_floats(channels / 2)))
    return &bfloats;
  const kernels::ProductKernels& halves = target.kernels.halves;
  return target.half_precision && halves.stage != nullptr ? &halves : nullptr;
}

Filters::Filters(const Request& request, Coverage& coverage, Allowed allowed)
    : node_(&request.node),
      kernels_(request.target.kernels),
      product_kernels_(&kernels_.floats),
      channels_(node_->outputs[0].extent(-1)),
      padded_channels_(round_up(channels_, 16) + channel_slack),
      depth_(node_->inputs[1].size() / channels_),
      size_(cpu::element_size(node_->inputs[1])),
      channels_last_(output_channel_axis(*node_) == node_->inputs[1].rank() - 1),
      zero_points_(node_->inputs[4] ? node_->inputs[4].ints() : Ints{0}) {
  for (const int which : {1, 2}) {
    const Value operand = node_->inputs[which];
    if (!operand || operand.constant()) continue;
    (which == 1 ? weights_ : bias_).port = coverage.inputs.size();
    coverage.inputs.push_back({operand});
  }
  if (!weights_.port) constant_ = find_arrangement();
  const Value x = node_->inputs[0];
  if (is_float(x.dtype())) {
    converts_input_ = allowed.short_floats != nullptr;
    if (converts_input_) product_kernels_ = allowed.short_floats;
    if (converts_input_) element_size_ = 2;
    return;
  }
  is_integer_ = true;
  format_ = byte_format(node_->inputs[1].dtype());
  const Value x_zero = node_->inputs[3];
  const int64_t zero_point = x_zero && x_zero.constant() ? x_zero.integer() : 0;
  const bool bytes = is_8_bit(x.dtype());
  input_ = bytes ? byte_format(x.dtype(), zero_point)
                 : kernels::ByteFormat{.zero_point = static_cast<int>(zero_point)};
  if (x_zero && !x_zero.constant()) {
    zero_point_port_ = coverage.inputs.size();
    coverage.inputs.push_back({x_zero});
  }
  // Less its zero point, a weight fits a signed byte only if that is the middle of its range.
  const int64_t middle = node_->inputs[1].dtype() == DataType::uint8 ? 128 : 0;
  const int64_t offset = middle - zero_points_[0];
  const bool quads = bytes && kernels_.quads.stage != nullptr &&
                     (offset == 0 || (allowed.offset && offset < 128)) &&
                     std::ranges::count(zero_points_, zero_points_[0]) == std::ssize(zero_points_);
  pairs_fit_bytes_ =
      !quads && !is_late() && std::ranges::count(zero_points_, middle) == std::ssize(zero_points_);
  if (quads) offset_ = static_cast<int>(offset);
  product_kernels_ = quads ? &kernels_.quads : &kernels_.pairs;
  if (pairs_fit_bytes_ && bytes) {
    if (allowed.twin_quads && kernels_.twin_quads.stage != nullptr && are_mostly_tiny()) {
      product_kernels_ = &kernels_.twin_quads;
    } else if (allowed.small_quads && kernels_.small_quads.stage != nullptr && are_small()) {
      product_kernels_ = &kernels_.small_quads;
    }
    pairs_fit_bytes_ = product_kernels_ == &kernels_.pairs;
  }
  element_size_ = product_kernels_ == &kernels_.pairs ? 2 : 1;
  if (product_kernels_->signed_input) input_ = {input_.flip ^ 0x80, input_.zero_point - 128};
  converts_input_ = input_.flip != 0 || element_size_ != cpu::element_size(x);
}

std::string_view Filters::kind() const {
  if (product_kernels_ == &kernels_.halves) return "f16";
  if (!is_integer()) return converts_weights() ? "bf16" : "f32";
  if (element_size_ == 2) return "i16";
  if (has_excess()) return "u8s8_twins";
  return product_kernels_->signed_input ? "s8s8" : "u8s8";
}

const Constant* Filters::find_arrangement() {
  const Value weights = node_->inputs[1];
  // The usual transpositions of a file's weights happen while packing, a few channels at a time.
  const Constant* source = weights.constant().get();
  const Evaluation* evaluation = source->evaluation();
  const auto* copy = evaluation != nullptr ? evaluation->op.as<StridedCopy>() : nullptr;
  if (copy == nullptr || copy->offset != 0 || evaluation->input_types[0].dtype != weights.dtype())
    return source;
  const int64_t taps = copy->strides.empty() ? 1 : copy->strides.back().seen();
  const Shape matrix = channels_last_ ? Shape{depth_, channels_} : Shape{channels_, depth_};
  if (copy->extents == matrix && copy->strides == Ints{1, matrix[0]}) {
    channels_last_ = !channels_last_;
  } else if (!channels_last_ && taps > 0 &&
             copy->extents == Shape{channels_, taps, depth_ / taps} &&
             copy->strides == Ints{depth_, 1, taps}) {
    taps_last_ = taps;
  } else {
    return source;
  }
  return evaluation->inputs[0].get();
}

bool Filters::are_small() const {
  if (constant_->work() > 0) return false;
  const SharedBytes weights = constant_->read_unaligned();
  const auto shift = static_cast<uint8_t>(kernels::small_weight + (format_.flip ^ 0x80));
  // GCC's -O2 only vectorises a loop of known length.
  std::array<uint8_t, 256> some{};
  for (int64_t first = 0; first < channels_ * depth_; first += std::ssize(some)) {
    const auto count = std::min<int64_t>(std::ssize(some), channels_ * depth_ - first);
    std::memcpy(some.data(), weights.get() + first, count);
    std::fill(some.begin() + count, some.end(), some[0]);
    uint8_t largest = 0;
    for (const uint8_t weight : some) largest = std::max<uint8_t>(largest, weight + shift);
    if (largest > 2 * kernels::small_weight) return false;
  }
  return true;
}

bool Filters::are_mostly_tiny() const {
  // At this mean magnitude, a normal distribution leaves excess in about a quarter of the twins.
  constexpr int64_t greatest_mean = 18;
  constexpr int64_t stretches = 16;
  if (constant_->work() > 0) return false;
  const SharedBytes weights = constant_->read_unaligned();
  const int64_t total = channels_ * depth_;
  const int64_t length = std::min<int64_t>(total / stretches, 512);
  int64_t sum = 0;
  for (int64_t i = 0; i < stretches; ++i) {
    // GCC's -O2 only vectorises a loop of known length.
    std::array<uint8_t, 512> some;
    some.fill(format_.flip ^ 0x80);
    std::memcpy(some.data(), weights.get() + total / stretches * i, length);
    int part = 0;
    for (const uint8_t weight : some)
      part += std::abs(static_cast<uint8_t>(weight ^ format_.flip) - 128);
    sum += part;
  }
  return sum < greatest_mean * stretches * length;
}

Filters::Reader::Reader(const Filters& filters, const std::byte* weights,
                        std::pmr::memory_resource* memory)
    : filters_(filters), bytes_(weights), turned_(memory), sums_(filters.channels_, memory) {}

const std::byte* Filters::Reader::stored(int64_t channel, int64_t count) {
  const int64_t depth = filters_.depth_;
  if (!filters_.channels_last_ && filters_.taps_last_ == 0)
    return bytes_ + channel * depth * filters_.size_;
  if (channel < first_turned_ || channel + count > last_turned_) {
    first_turned_ = channel;
    last_turned_ = std::min(channel + std::max(count, channels_turned), filters_.channels_);
    const int64_t held = last_turned_ - channel;
    turned_.resize(std::max<int64_t>(std::ssize(turned_), held * depth * filters_.size_));
    const auto transpose =
        filters_.size_ == 1 ? filters_.kernels_.transpose_bytes : filters_.kernels_.transpose_words;
    if (filters_.channels_last_)
      transpose({bytes_ + channel * filters_.size_, filters_.channels_ * filters_.size_,
                 turned_.data(), depth * filters_.size_, depth, held});
    for (int64_t i = 0; filters_.taps_last_ > 0 && i < held; ++i) {
      transpose({bytes_ + (channel + i) * depth * filters_.size_,
                 filters_.taps_last_ * filters_.size_, turned_.data() + i * depth * filters_.size_,
                 depth / filters_.taps_last_ * filters_.size_, depth / filters_.taps_last_,
                 filters_.taps_last_});
    }
  }
  return turned_.data() + (channel - first_turned_) * depth * filters_.size_;
}

void Filters::Reader::pack(int64_t channel, const Panel& panel, std::byte* to) {
  const int64_t depth = filters_.depth_;
  if (filters_.channels_last_)
    return panel.pack_rows(filters_.kernels_, bytes_ + channel * 4, filters_.channels_ * 4, depth,
                           to);
  panel.pack(filters_.kernels_, stored(channel, panel.channels), depth * 4, depth, to);
}

void Filters::Reader::convert(int64_t channel, int64_t first, int64_t count, std::byte* to) {
  kernels::ByteFormat format = filters_.format_;
  format.zero_point +=
      static_cast<int>(filters_.zero_points_[filters_.zero_points_.size() > 1 ? channel : 0]) +
      filters_.offset_;
  sums_[channel] += static_cast<uint32_t>(filters_.offset_ * count);
  sums_[channel] +=
      filters_.kernels().convert(stored(channel, 1) + first * filters_.size_, count, format, to);
}

void Filters::Reader::convert_stretches(int64_t channel, int64_t channels, int64_t length,
                                        int64_t words, std::byte* to) {
  if (words * 4 == length * filters_.element_size_) {
    words *= filters_.depth_ / length;
    length = filters_.depth_;
  }
  for (const int64_t end = channel + channels; channel < end; ++channel) {
    for (int64_t first = 0; first < filters_.depth_; first += length, to += words * 4) {
      if (filters_.converts_weights()) {
        convert(channel, first, length, to);
      } else {
        std::memcpy(to, stored(channel, 1) + first * 4, length * 4);
      }
    }
  }
}

void Filters::Reader::write_header(const std::byte* given, std::byte* to) const {
  std::memset(to, 0, filters_.header_bytes());
  if (given != nullptr) std::memcpy(to, given, filters_.channels_ * 4);
  if (!filters_.is_integer()) return;
  // The kernels multiply the input as it is, so its zero point comes off the bias. All of this
  // wraps, and the final sum is right whenever it fits.
  auto* bias = reinterpret_cast<uint32_t*>(to);
  for (int64_t channel = 0; channel < filters_.channels_; ++channel) {
    bias[channel] -= sums_[channel] * static_cast<uint32_t>(filters_.input_.zero_point);
    bias[filters_.padded_channels_ + channel] = sums_[channel];
  }
}

void Filters::pack(WeightCache& cache, Digest layout, int64_t bytes, Fill fill) {
  const Value bias = node_->inputs[2];
  const auto read_constants = [&] {
    // The end of a read of its own takes a file's pages out of the resident set.
    if (constant_ != nullptr)
      weights_.bytes = source_ && constant_->work() > 0 ? source_ : constant_->read_unaligned();
    if (bias && !bias_.port) bias_.bytes = bias.constant()->read_unaligned();
  };
  if (is_late()) {
    read_constants();
    fill_ = std::move(fill);
    packed_end_ = round_up(header_bytes() + bytes, buffer_alignment);
    spare_bytes_ = bytes + 2 * channels_ * (depth_ * size_ + 2) + 4 * buffer_alignment;
  } else {
    for (const Value operand : {node_->inputs[1], bias, node_->inputs[4]})
      layout.add(operand ? operand.constant()->identity() : 0);
    layout.add(Shape(node_->inputs[1].shape()))
        .add(name_of(node_->inputs[1].dtype()))
        .add(kernels_.name)
        .add(kind());
    layout.add({output_channel_axis(*node_), element_size_, input_.zero_point, bytes});
    packed_ = cache.get_packed(layout, bytes, [&] {
      Buffer buffer(header_bytes() + bytes);
      buffer.populate();
      read_constants();
      Reader reader(*this, weights_.bytes.get(), std::pmr::new_delete_resource());
      fill(reader, buffer.data() + header_bytes());
      reader.write_header(bias_.bytes.get(), buffer.data());
      weights_ = bias_ = {};
      if (!reader.appendix.empty()) {
        Buffer longer(buffer.size() + std::ssize(reader.appendix));
        longer.populate();
        std::ranges::copy(reader.appendix,
                          std::copy_n(buffer.data(), buffer.size(), longer.data()));
        buffer = std::move(longer);
      }
      return buffer;
    });
  }
  node_ = nullptr;
  constant_ = nullptr;
}

void Filters::keep_source(WeightCache& cache) {
  source_ = cache.get(Digest().add("source").add(constant_->identity()),
                      [&] { return constant_->read_unaligned(); });
}

void Filters::lay_out(ScratchLayout& scratch) {
  scratch.shared = packed_end_ + spare_bytes_;
  if (zero_point_port_) bias_scratch_ = scratch.add(padded_channels_ * 4);
}

void Filters::pack_now(const StepContext& context) const {
  const auto data_of = [&](const Source& source) -> const std::byte* {
    return source.port ? context.inputs[*source.port].data : source.bytes.get();
  };
  std::pmr::monotonic_buffer_resource memory(context.shared_scratch + packed_end_, spare_bytes_);
  Reader reader(*this, data_of(weights_), &memory);
  fill_(reader, context.shared_scratch + header_bytes());
  reader.write_header(data_of(bias_), context.shared_scratch);
}

Filters::Start Filters::start(const Work& work) const {
  if (!zero_point_port_) return {header(work), input_};
  Start start{work.scratch + bias_scratch_, input_};
  start.input.zero_point = static_cast<int>(*work.operands[*zero_point_port_].data) ^ input_.flip;
  if (product_kernels_->signed_input)
    start.input.zero_point = (start.input.zero_point ^ 0x80) - 128;
  const auto shift = static_cast<uint32_t>(start.input.zero_point - input_.zero_point);
  const auto* sums = reinterpret_cast<const uint32_t*>(header(work));
  auto* bias = reinterpret_cast<uint32_t*>(work.scratch + bias_scratch_);
  for (int64_t channel = 0; channel < padded_channels_; ++channel) {
    bias[channel] = sums[channel] - shift * sums[padded_channels_ + channel];
  }
  return start;
}

}  // namespace fuselet::cpu
