// Steps that move elements without looking at them.
#include <cstring>
#include <numeric>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/row_shuffle.h"
#include "backends/cpu/strided_mover.h"
#include "base/odometer.h"
#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/view.h"

namespace fuselet::cpu {
namespace {

class StridedCopyStep final : public Step {
 public:
  StridedCopyStep(StridedMover mover, int64_t offset) : mover_(std::move(mover)), offset_(offset) {}

  void run(const StepContext& context) const override {
    mover_.run(context, context.inputs[0].data + offset_, context.outputs[0].data);
  }

 private:
  StridedMover mover_;
  int64_t offset_;
};

/// A strided copy whose outermost loop steps through rows that are each shuffled in the same way.
class ShuffleStep final : public Step {
 public:
  ShuffleStep(RowShuffle shuffle, int64_t offset, kernels::Rows rows)
      : shuffle_(std::move(shuffle)), offset_(offset), rows_(rows) {}

  /// Null where the rows are long, or a plain copy is as quick.
  static std::unique_ptr<Step> make(const StridedCopy& op, int64_t size,
                                    const kernels::Kernels& kernels) {
    constexpr int64_t longest_row = 2048;
    if (op.extents.empty() || std::ranges::min(op.strides) < 0 ||
        (op.strides.back() == 1 && op.extents.back() >= 8))
      return nullptr;
    Shape extents = op.extents;
    Ints strides = op.strides;
    // One long loop is cut into rows too.
    int64_t length = extents.size() == 1 ? std::gcd(extents[0], 192) : 1;
    if (extents.size() == 1) {
      extents = {extents[0] / length, length};
      strides = {strides[0] * length, strides[0]};
    }
    length = product(extents, 1, extents.size());
    if (length > longest_row || extents[0] < 8) return nullptr;
    Ints sources;
    const Ints inner(strides.begin() + 1, strides.end());
    for_each_position({extents.begin() + 1, extents.end()},
                      [&](const Ints& position) { sources.push_back(offset_of(position, inner)); });
    std::optional<RowShuffle> shuffle = RowShuffle::plan(kernels, sources, size);
    if (!shuffle) return nullptr;
    return std::make_unique<ShuffleStep>(
        std::move(*shuffle), op.offset * size,
        kernels::Rows{
            .from_stride = strides[0] * size, .to_stride = length * size, .rows = extents[0]});
  }

  void run(const StepContext& context) const override {
    for_ranges(context, rows_.rows, 1, cycles_to_move(rows_.rows * rows_.to_stride),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 shuffle_.run({context.inputs[0].data + offset_ + first * rows_.from_stride,
                               rows_.from_stride, context.outputs[0].data + first * rows_.to_stride,
                               rows_.to_stride, last - first});
               });
  }

 private:
  RowShuffle shuffle_;
  int64_t offset_;
  kernels::Rows rows_;
};

class GatherStep final : public Step {
 public:
  GatherStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        index_type_(node.inputs[1].dtype()),
        count_(node.inputs[1].size()),
        negative_(node.op.as<Gather>()->negative) {
    const Shape& shape = node.inputs[0].shape();
    const int axis = node.op.as<Gather>()->axis;
    outer_ = product(shape, 0, axis);
    extent_ = shape[axis];
    row_bytes_ = product(shape, axis + 1, shape.size()) * element_size(node.inputs[0]);
  }

  Scratch prepare(WeightCache& /*weights*/) override { return {.shared = count_ * 12}; }

  void run(const StepContext& context) const override {
    const std::span wide(reinterpret_cast<int64_t*>(context.shared_scratch), count_);
    auto* sources = reinterpret_cast<int32_t*>(context.shared_scratch + count_ * 8);
    read_elements(index_type_, context.inputs[1].data, 1, wide);
    for (int64_t i = 0; i < count_; ++i)
      sources[i] = static_cast<int32_t>(checked_index(wide[i], extent_, negative_));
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
  int64_t count_;
  NegativeIndex negative_;
  int64_t outer_ = 0;
  int64_t extent_ = 0;
  int64_t row_bytes_ = 0;
};

/// Skips the parts that the memory planner has put in place.
class ConcatStep final : public Step {
 public:
  ConcatStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        rows_(product(node.outputs[0].shape(), 0, node.op.as<Concat>()->axis)),
        row_bytes_(node.outputs[0].type().bytes() / rows_),
        pitch_size_(node.op.as<Concat>()->axis + 1 == node.outputs[0].rank()
                        ? element_size(node.outputs[0])
                        : 0) {
    for (const Value input : node.inputs) part_bytes_.push_back(input.type().bytes() / rows_);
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
  int64_t rows_;
  int64_t row_bytes_;
  /// Bytes in an element, or 0 where the rows are not those of the last axis.
  int64_t pitch_size_;
  Ints part_bytes_;
};

class PadStep final : public Step {
 public:
  PadStep(const Node& node, const kernels::Kernels& kernels)
      : kernels_(kernels),
        size_(element_size(node.inputs[0])),
        elements_(node.outputs[0].size()),
        corner_(offset_of(node.op.as<Pad>()->before, dense_strides(node.outputs[0].shape())) *
                size_),
        mover_(kernels, node.inputs[0].shape(), dense_strides(node.inputs[0].shape()),
               dense_strides(node.outputs[0].shape()), size_) {}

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
  int64_t elements_;
  int64_t corner_;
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
