// The steps that prepare tokens for attention: their rotary embedding, and their place in a cache.
#include <cstring>

#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/strided_input.h"
#include "base/odometer.h"
#include "kernels/attention.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"

namespace fuselet::cpu {
namespace {

class RotaryStep final : public OpenStep<RotaryStep> {
 public:
  RotaryStep(const Request& request, Match& match)
      : kernels_(request.target.kernels),
        op_(*request.node.op.as<Rotary>()),
        pairs_share_angles_(request.node.inputs[1].extent(3) != op_.width),
        shape_(request.node.inputs[0].shape()),
        x_(request, request.node.inputs[0], match),
        angle_strides_(
            broadcast_strides(request.node.inputs[1].shape(), request.node.inputs[1].shape())) {
    match.inputs.insert(match.inputs.end(), {{request.node.inputs[1]}, {request.node.inputs[2]}});
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, shape_, x_, angle_strides_);
    return {};
  }

  void run(const StepContext& context) const override {
    const int64_t rows = shape_[0] * shape_[1] * shape_[2];
    const int64_t row_bytes = shape_[3] * 4;
    const auto turn = [&](int64_t head, int64_t first, int64_t last) {
      const int64_t i = head / shape_[1];
      const int64_t j = head % shape_[1];
      const int64_t angles =
          (i * angle_strides_[0] + j * angle_strides_[1] + first * angle_strides_[2]) * 4;
      kernels_.attention.rotate({{x_.at(context, i, j, first), x_.stride(2),
                                  context.outputs[0].data + (head * shape_[2] + first) * row_bytes,
                                  row_bytes, last - first, shape_[3]},
                                 context.inputs[1].data + angles,
                                 context.inputs[2].data + angles,
                                 angle_strides_[2] * 4,
                                 op_.width,
                                 op_.is_interleaved,
                                 pairs_share_angles_});
    };
    for_ranges(
        context, rows, 1, cycles_to_move(2 * rows * row_bytes),
        [&](int64_t first, int64_t last, int) { for_row_parts(first, last, shape_[2], turn); });
  }

 private:
  const kernels::Kernels& kernels_;
  Rotary op_;
  bool pairs_share_angles_;
  BoundExtents shape_;
  StridedInput x_;
  BoundExtents angle_strides_;
};

/// Its inputs are the past, if there is one, the starts and the fresh tokens.
class AppendStep final : public OpenStep<AppendStep> {
 public:
  AppendStep(const Request& request, Match& match) : kernels_(request.target.kernels) {
    const AppendTokens& op = *request.node.op.as<AppendTokens>();
    const Value fresh = request.node.inputs[0];
    const Value past = request.node.inputs[2];
    is_cache_ = op.is_cache;
    if (past) match.inputs.push_back({.value = past, .in_place = is_cache_, .is_updated = true});
    starts_port_ = match.inputs.size();
    match.inputs.push_back({request.node.inputs[1]});
    has_one_start_ = request.node.inputs[1].size() == 1;
    fresh_ = {request, fresh, match};
    shape_ = fresh.shape();
    held_ = past ? past.extent(2) : Extent();
    length_ = op.length;
    element_size_ = element_size(request.node.outputs[0]);
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, fresh_, shape_, held_, length_);
    return {};
  }

  void run(const StepContext& context) const override {
    const auto* starts = reinterpret_cast<const int64_t*>(context.inputs[starts_port_].data);
    const int64_t tokens = shape_[2];
    for (const int64_t start : std::span(starts, has_one_start_ ? 1 : shape_[0])) {
      require(start >= 0 && start <= held_ && start + tokens <= length_,
              "{} new tokens from position {} do not fit a past of {} and a total of {}", tokens,
              start, int64_t{held_}, int64_t{length_});
    }
    const int64_t heads = shape_[0] * shape_[1];
    const int64_t row_bytes = shape_[3] * element_size_;
    const bool is_in_place = context.inputs[0].data == context.outputs[0].data;
    // A decoder's cache needs no undoing, since its length is set last.
    for (int64_t head = 0; context.undo != nullptr && !is_cache_ && head < heads; ++head) {
      const int64_t row = head * length_ + starts[has_one_start_ ? 0 : head / shape_[1]];
      context.undo->save(
          {context.outputs[0].data + row * row_bytes, static_cast<size_t>(tokens * row_bytes)});
    }
    const int64_t cycles =
        cycles_to_move(2 * heads * (is_in_place ? tokens : int64_t{length_}) * row_bytes);
    for_ranges(context, heads, 1, cycles, [&](int64_t first, int64_t last, int) {
      for (int64_t head = first; head < last; ++head) {
        const int64_t start = starts[has_one_start_ ? 0 : head / shape_[1]];
        std::byte* const to = context.outputs[0].data + head * length_ * row_bytes;
        if (!is_in_place && held_ > 0) {
          std::memcpy(to, context.inputs[0].data + head * held_ * row_bytes,
                      (is_cache_ ? int64_t{held_} : start) * row_bytes);
        }
        kernels_.narrow_floats(
            {fresh_.at(context, head / shape_[1], head % shape_[1], 0), fresh_.stride(2),
             to + start * row_bytes, row_bytes, tokens, shape_[3]},
            element_size_ == 2 ? kernels::FloatFormat::float16 : kernels::FloatFormat::float32);
        if (!is_cache_ && !is_in_place)
          std::memset(to + (start + tokens) * row_bytes, 0, (length_ - start - tokens) * row_bytes);
      }
    });
  }

 private:
  const kernels::Kernels& kernels_;
  bool is_cache_;
  size_t starts_port_;
  bool has_one_start_;
  StridedInput fresh_;
  /// Of the fresh tokens.
  BoundExtents shape_;
  /// The tokens of the past, and of the result.
  BoundExtent held_;
  BoundExtent length_;
  int64_t element_size_;
};

}  // namespace

Offer match_rotary(const Request& request) {
  const Value y = request.node.outputs[0];
  if (y.dtype() != DataType::float32) return refuse_type(y);
  Match match{.nodes = {&request.node},
              .kernel = text("rotary_f32_{}", request.target.kernels.name),
              .outputs = {{y}}};
  match.step = std::make_unique<RotaryStep>(request, match);
  return match;
}

Offer match_append_tokens(const Request& request) {
  const Value fresh = request.node.inputs[0];
  const Value y = request.node.outputs[0];
  if (fresh.dtype() != DataType::float32) return refuse_type(fresh);
  if (y.dtype() != DataType::float32 && y.dtype() != DataType::float16) return refuse_type(y);
  if (fresh.rank() != 4 || request.node.op.as<AppendTokens>()->axis != 2)
    return Refusal{"its tokens are not the third of four axes"};
  Match match{.nodes = {&request.node}, .kernel = "append_tokens", .outputs = {{y}}};
  match.step = std::make_unique<AppendStep>(request, match);
  return match;
}

}  // namespace fuselet::cpu
