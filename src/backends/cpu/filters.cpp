#include "backends/cpu/filters.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/tail.h"
#include "ops/product.h"

namespace fuselet::cpu {

Filters::Filters(const Request& request, Match& match, bool takes_offset)
    : node_(&request.node),
      kernels_(request.target.kernels),
      product_kernels_(&kernels_.floats),
      channels_(node_->outputs[0].extent(-1)),
      padded_channels_(round_up(channels_, 16) + channel_slack),
      depth_(node_->inputs[1].size() / channels_) {
  const Value x = node_->inputs[0];
  if (is_float(x.dtype())) return;
  const Value x_zero = node_->inputs[3];
  input_ = byte_format(x.dtype(), x_zero && x_zero.constant() ? x_zero.integer() : 0);
  if (x_zero && !x_zero.constant()) {
    zero_point_port_ = match.inputs.size();
    match.inputs.push_back({x_zero});
  }
  // Less its zero point, a weight fits a signed byte only if that is the middle of its range.
  const int64_t middle = node_->inputs[1].dtype() == DataType::uint8 ? 128 : 0;
  const Ints zero_points = node_->inputs[4] ? node_->inputs[4].ints() : Ints{0};
  const int64_t offset = middle - zero_points[0];
  const bool quads = kernels_.quads.stage != nullptr &&
                     (offset == 0 || (takes_offset && offset < 128)) &&
                     std::ranges::count(zero_points, zero_points[0]) == std::ssize(zero_points);
  if (quads) offset_ = static_cast<int>(offset);
  product_kernels_ = quads ? &kernels_.quads : &kernels_.pairs;
  element_size_ = quads ? 1 : 2;
}

std::string_view Filters::kind() const {
  if (!is_integer()) return "f32";
  return element_size_ == 1 ? "u8s8" : "i16";
}

Filters::Reader::Reader(const Filters& filters)
    : filters_(filters),
      bytes_(filters.node_->inputs[1].constant()->read()),
      sums_(filters.channels_) {
  const Node& node = *filters.node_;
  const Value weights = node.inputs[1];
  if (filters.is_integer()) format_ = byte_format(weights.dtype());
  zero_points_ = node.inputs[4] ? node.inputs[4].ints() : Ints{0};
  if (output_channel_axis(node) != weights.rank() - 1) return;
  const int64_t size = cpu::element_size(weights);
  Buffer turned(weights.type().bytes());
  const auto transpose =
      size == 1 ? filters.kernels_.transpose_bytes : filters.kernels_.transpose_words;
  transpose({bytes_.get(), filters.channels_ * size, turned.data(), filters.depth_ * size,
             filters.depth_, filters.channels_});
  bytes_ = std::move(turned).share();
}

const std::byte* Filters::Reader::stored(int64_t channel) const {
  return bytes_.get() + channel * filters_.depth_ * (filters_.is_integer() ? 1 : 4);
}

void Filters::Reader::convert(int64_t channel, int64_t first, int64_t count, std::byte* to) {
  kernels::ByteFormat format = format_;
  format.zero_point +=
      static_cast<int>(zero_points_[zero_points_.size() > 1 ? channel : 0]) + filters_.offset_;
  sums_[channel] += static_cast<uint32_t>(filters_.offset_ * count);
  sums_[channel] += filters_.kernels().centre(stored(channel) + first, count, format, to);
}

void Filters::Reader::write_header(std::byte* to) const {
  std::memset(to, 0, filters_.header_bytes());
  if (const Value bias = filters_.node_->inputs[2])
    std::memcpy(to, bias.constant()->read().get(), bias.type().bytes());
  if (!filters_.is_integer()) return;
  // The kernels multiply the input as it is, so its zero point comes off the bias. All of this
  // wraps, and the final sum is right whenever it fits.
  auto* bias = reinterpret_cast<uint32_t*>(to);
  for (int64_t channel = 0; channel < filters_.channels_; ++channel) {
    bias[channel] -= sums_[channel] * static_cast<uint32_t>(filters_.input_.zero_point);
    bias[filters_.padded_channels_ + channel] = sums_[channel];
  }
}

void Filters::pack(WeightCache& cache, ScratchLayout& scratch, Digest layout, int64_t bytes,
                   FunctionRef<void(Reader&, std::byte*)> fill) {
  for (const Value operand : {node_->inputs[1], node_->inputs[2], node_->inputs[4]}) {
    layout.add(operand ? operand.constant()->identity() : 0);
  }
  layout.add(node_->inputs[1].shape()).add(name_of(node_->inputs[1].dtype())).add(kernels_.name);
  layout.add({output_channel_axis(*node_), element_size_, input_.zero_point, bytes});
  packed_ = cache.get(layout, [&] {
    Buffer buffer(header_bytes() + bytes);
    Reader reader(*this);
    fill(reader, buffer.data() + header_bytes());
    reader.write_header(buffer.data());
    return std::move(buffer).share();
  });
  node_ = nullptr;
  if (zero_point_port_) bias_scratch_ = scratch.add(padded_channels_ * 4);
}

Filters::Start Filters::start(const Work& work) const {
  if (!zero_point_port_) return {packed_.get(), input_};
  Start start{work.scratch + bias_scratch_, input_};
  start.input.zero_point = static_cast<int>(*work.operands[*zero_point_port_].data) ^ input_.flip;
  const auto shift = static_cast<uint32_t>(start.input.zero_point - input_.zero_point);
  const auto* header = reinterpret_cast<const uint32_t*>(packed_.get());
  auto* bias = reinterpret_cast<uint32_t*>(work.scratch + bias_scratch_);
  for (int64_t channel = 0; channel < padded_channels_; ++channel) {
    bias[channel] = header[channel] - shift * header[padded_channels_ + channel];
  }
  return start;
}

}  // namespace fuselet::cpu
