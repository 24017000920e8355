// Steps that move elements without looking at them.
#include <cstring>
#include <numeric>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/row_shuffle.h"
#include "backends/cpu/steps/strided_mover.h"
#include "base/odometer.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/view.h"

namespace fuselet::cpu {
namespace {

class StridedCopyStep final : public OpenStep<StridedCopyStep> {
 public:
  StridedCopyStep(StridedMover mover, Extent offset) : mover_(std::move(mover)), offset_(offset) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, mover_, offset_);
    return {};
  }

  void run(const StepContext& context) const override {
    mover_.run(context, context.inputs[0].data + offset_, context.outputs[0].data);
  }

 private:
  StridedMover mover_;
  BoundExtent offset_;
};

/// A strided copy whose outermost loop steps through rows that are each shuffled in the same way.
class ShuffleStep final : public OpenStep<ShuffleStep> {
 public:
  ShuffleStep(RowShuffle shuffle, Extent offset, Extent rows, Extent from_stride, int64_t to_stride)
      : shuffle_(std::move(shuffle)),
        offset_(offset),
        rows_(rows),
        from_stride_(from_stride),
        to_stride_(to_stride) {}

  /// Null where the rows are long, or a plain copy is as quick.
  static std::unique_ptr<Step> make(const StridedCopy& op, int64_t size,
                                    const kernels::Kernels& kernels) {
    constexpr int64_t longest_row = 2048;
    if (op.extents.empty()) return nullptr;
    Extents extents = op.extents;
    Extents strides = op.strides;
    if (extents.size() == 1) {
      // One long loop is cut into rows too.
      int64_t length = 192;
      while (192 % length != 0 || !divide_exactly(extents[0], length)) --length;
      extents = {extents[0] / length, length};
      strides = {strides[0] * length, strides[0]};
    }
    const Extents row(extents.begin() + 1, extents.end());
    const Extents inner(strides.begin() + 1, strides.end());
    if (!row.is_fixed() || !inner.is_fixed() || std::ranges::min(inner.seen()) < 0) return nullptr;
    const int64_t length = element_count(row);
    if (strides[0] < 0 || (inner.back() == 1 && op.extents.back().typical() >= 8) ||
        length > longest_row || extents[0].typical() < 8) {
      return nullptr;
    }
    Ints sources;
    const Ints steps = inner;
    for_each_position(row,
                      [&](const Ints& position) { sources.push_back(offset_of(position, steps)); });
    std::optional<RowShuffle> shuffle = RowShuffle::plan(kernels, sources, size);
    if (!shuffle) return nullptr;
    return std::make_unique<ShuffleStep>(std::move(*shuffle), op.offset * size, extents[0],
                                         strides[0] * size, length * size);
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, offset_, rows_, from_stride_);
    return {};
  }

  void run(const StepContext& context) const override {
    for_ranges(
        context, rows_, 1, cycles_to_move(rows_ * to_stride_),
        [&](int64_t first, int64_t last, int /*thread*/) {
          shuffle_.run({context.inputs[0].data + offset_ + first * from_stride_, from_stride_,
                        context.outputs[0].data + first * to_stride_, to_stride_, last - first});
        });
  }

 private:
  RowShuffle shuffle_;
  BoundExtent offset_;
  BoundExtent rows_;
  BoundExtent from_stride_;
  int64_t to_stride_;
};

class GatherStep final : public OpenStep<GatherStep> {
 public:
  GatherStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        index_type_(node.inputs[1].dtype()),
        count_(node.inputs[1].size()),
        negative_(node.op.as<Gather>()->negative) {
    const Extents& shape = node.inputs[0].shape();
    const int axis = node.op.as<Gather>()->axis;
    outer_ = product(shape, 0, axis);
    extent_ = shape[axis];
    row_bytes_ = product(shape, axis + 1, shape.size()) * element_size(node.inputs[0]);
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, count_, outer_, extent_, row_bytes_);
    return {.shared = count_ * 12};
  }

  void run(const StepContext& context) const override {
    const std::span wide(reinterpret_cast<int64_t*>(context.shared_scratch), count_);
    auto* sources = reinterpret_cast<int32_t*>(context.shared_scratch + count_ * 8);
    read_elements(index_type_, context.inputs[1].data, 1, wide);
    for (int64_t i = 0; i < count_; ++i)
      sources[i] = static_cast<int32_t>(checked_index<int64_t>(wide[i], extent_, negative_));
    const int64_t rows = outer_ * count_;
    for_ranges(
        context, rows, 1, rows + cycles_to_move(rows * row_bytes_),
        [&](int64_t first, int64_t last, int /*thread*/) {
          for_row_parts(first, last, count_, [&](int64_t outer, int64_t top, int64_t bottom) {
            kernels_.pick({context.inputs[0].data + outer * extent_ * row_bytes_, row_bytes_,
                           context.outputs[0].data + (outer * count_ + top) * row_bytes_,
                           row_bytes_, bottom - top, row_bytes_},
                          sources + top);
          });
        });
  }

 private:
  const kernels::Kernels& kernels_;
  DataType index_type_;
  BoundExtent count_;
  NegativeIndex negative_;
  BoundExtent outer_;
  BoundExtent extent_;
  BoundExtent row_bytes_;
};

/// Skips the parts that the memory planner has put in place.
class ConcatStep final : public OpenStep<ConcatStep> {
 public:
  ConcatStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        rows_(product(node.outputs[0].shape(), 0, node.op.as<Concat>()->axis)),
        pitch_size_(node.op.as<Concat>()->axis + 1 == node.outputs[0].rank()
                        ? element_size(node.outputs[0])
                        : 0) {
    const auto row_bytes = [&](Value x) {
      return product(x.shape(), node.op.as<Concat>()->axis, x.rank()) * element_size(x);
    };
    row_bytes_ = row_bytes(node.outputs[0]);
    Extents parts;
    for (const Value input : node.inputs) parts.push_back(row_bytes(input));
    part_bytes_ = parts;
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, rows_, row_bytes_, part_bytes_);
    return {};
  }

  [[nodiscard]] bool takes_pitch() const { return pitch_size_ > 0; }

  void run(const StepContext& context) const override {
    for_ranges(context, rows_, 1, cycles_to_move(rows_ * row_bytes_),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 std::byte* to = context.outputs[0].data;
                 for (size_t i = 0; i < part_bytes_.size(); to += part_bytes_[i++]) {
                   const Operand& part = context.inputs[i];
                   const int64_t stride = takes_pitch() ? part.pitch * pitch_size_ : part_bytes_[i];
                   if (part.data != to)
                     kernels_.copy({part.data + first * stride, stride, to + first * row_bytes_,
                                    row_bytes_, last - first, part_bytes_[i]});
                 }
               });
  }

 private:
  const kernels::Kernels& kernels_;
  BoundExtent rows_;
  BoundExtent row_bytes_;
  /// Bytes in an element, or 0 where the rows are not those of the last axis.
  int64_t pitch_size_;
  BoundExtents part_bytes_;
};

class PadStep final : public OpenStep<PadStep> {
 public:
  PadStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        size_(element_size(node.inputs[0])),
        elements_(node.outputs[0].size()),
        mover_(kernels, node.inputs[0].shape(), dense_strides(node.inputs[0].shape()),
               dense_strides(node.outputs[0].shape()), size_) {
    const Extents& before = node.op.as<Pad>()->before;
    const Extents strides = dense_strides(node.outputs[0].shape());
    corner_ = std::inner_product(before.begin(), before.end(), strides.begin(), Extent()) * size_;
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, elements_, corner_, mover_);
    return {};
  }

  void run(const StepContext& context) const override {
    std::array<std::byte, 256> pattern{};
    const int64_t length = std::ssize(pattern);
    kernels_.copy({context.inputs[1].data, 0, pattern.data(), size_, length / size_, size_});
    const int64_t bytes = elements_ * size_;
    for_ranges(context, bytes, length, cycles_to_move(bytes),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 const int64_t whole = (last - first) / length;
                 std::byte* to = context.outputs[0].data + first;
                 kernels_.copy({pattern.data(), 0, to, length, whole, length});
                 std::memcpy(to + whole * length, pattern.data(), (last - first) % length);
               });
    mover_.run(context, context.inputs[0].data, context.outputs[0].data + corner_);
  }

 private:
  const kernels::Kernels& kernels_;
  int64_t size_;
  BoundExtent elements_;
  BoundExtent corner_;
  StridedMover mover_;
};

}  // namespace

Offer match_strided_copy(const Request& request) {
  const StridedCopy& op = *request.node.op.as<StridedCopy>();
  const int64_t size = element_size(request.node.inputs[0]);
  if (auto step = ShuffleStep::make(op, size, request.target.kernels))
    return match_node(request, "shuffle", std::move(step));
  StridedMover mover(request.target.kernels, op.extents, op.strides, dense_strides(op.extents),
                     size);
  const std::string_view name = mover.transposes() ? "transpose" : "strided_copy";
  return match_node(request, name,
                    std::make_unique<StridedCopyStep>(std::move(mover), op.offset * size));
}

Offer match_gather(const Request& request) {
  if (request.node.inputs[0].extent(request.node.op.as<Gather>()->axis) > INT32_MAX)
    return Refusal{"its axis is too long"};
  Match match = match_node(request, "gather",
                           std::make_unique<GatherStep>(request.node, request.target.kernels));
  // An embedding table then stays in the file, of which only the rows in use become resident.
  match.inputs[0].any_alignment = true;
  return match;
}

Offer match_concat(const Request& request) {
  auto step = std::make_unique<ConcatStep>(request.node, request.target.kernels);
  const bool takes_pitch = step->takes_pitch();
  return match_node(request, "concat", std::move(step), takes_pitch);
}

Offer match_pad(const Request& request) {
  return match_node(request, "pad",
                    std::make_unique<PadStep>(request.node, request.target.kernels));
}

}  // namespace fuselet::cpu
