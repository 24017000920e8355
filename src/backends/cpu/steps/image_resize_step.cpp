// Interpolates along two neighbouring axes in one pass. Only the input rows that count are
// resampled, each once, into a ring from which the output rows are blended. The conversions before
// and after happen on the way.
#include <algorithm>
#include <utility>

#include "backends/cpu/elementwise/vector_program.h"
#include "backends/cpu/layers/work.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/row_resampler.h"
#include "ops/math/elementwise.h"

namespace fuselet::cpu {
namespace {

/// The kernels of a node that is a function of one tensor alone, if it can join the step.
std::optional<VectorProgram> conversion(const Request& request, const Node* node) {
  const auto* op = node != nullptr ? node->op.as<Elementwise>() : nullptr;
  if (op == nullptr || node->inputs.size() != 1 || is_taken(request, *node)) return {};
  return compile(op->program, 1, request.target.kernels);
}

std::optional<DataType> bytes_behind(Value x) {
  if (computed_by(x) != ScalarOp::cast || !is_8_bit(x.producer()->inputs[0].dtype())) return {};
  return x.producer()->inputs[0].dtype();
}

class ImageResizeStep final : public OpenStep<ImageResizeStep> {
 public:
  ImageResizeStep(const Request& request, const std::vector<AxisTaps>& axes, Value x, Value y)
      : kernels_(request.target.kernels),
        before_(x.sole_user() != nullptr ? conversion(request, x.producer()) : std::nullopt),
        after_(conversion(request, y.sole_user())),
        down_(axes[0]),
        across_(axes[1], x.extent(axes[1].axis), product(x.shape(), axes[1].axis + 1, x.rank()),
                before_ ? bytes_behind(x) : std::nullopt, kernels_),
        input_(before_ ? x.producer()->inputs[0] : x),
        output_(after_ ? y.sole_user()->outputs[0] : y),
        images_(product(x.shape(), 0, down_.axis)),
        input_rows_(x.extent(down_.axis)),
        input_length_(product(x.shape(), down_.axis + 1, x.rank())),
        output_length_(product(y.shape(), down_.axis + 1, y.rank())),
        input_size_(element_size(input_)),
        output_size_(element_size(output_)),
        slot_bytes_(round_up(output_length_ * 4, buffer_alignment) + buffer_alignment) {
    for (auto row = down_.sources.begin(); row != down_.sources.end(); row += down_.taps) {
      const auto [lowest, highest] = std::minmax_element(row, row + down_.taps);
      slots_ = std::max<int64_t>(slots_, *highest - *lowest + 1);
    }
    for (const int32_t source : down_.sources)
      slot_of_.push_back(static_cast<int32_t>(source % slots_));
  }

  void describe(const Node& node, Match& match) const {
    match.kernel =
        text("resize_image_{}_{}", across_.reads_bytes() ? "bytes" : "f32", kernels_.name);
    if (before_) match.nodes.push_back(node.inputs[0].producer());
    match.nodes.push_back(&node);
    if (after_) match.nodes.push_back(output_.producer());
    match.inputs = {{input_}};
    match.outputs = {{output_}};
  }

  Scratch bind(const Binding& binding) override {
    images_.bind(binding);
    ScratchLayout scratch;
    ring_ = scratch.add(checked_mul(slots_, slot_bytes_));
    held_ = scratch.add(slots_ * 8);
    row_ = scratch.add(std::max(before_ ? input_length_ : 0, chunk) * 4);
    registers_ = scratch.add(
        std::max(before_ ? before_->scratch_bytes() : 0, after_ ? after_->scratch_bytes() : 0));
    return {scratch.size};
  }

  void run(const StepContext& context) const override {
    const int64_t rows = images_ * down_.extent();
    for_ranges(context, rows, 1, rows * output_length_ * down_.taps / 4,
               [&](int64_t first, int64_t last, int thread) {
                 std::byte* scratch = context.scratch(thread);
                 std::fill_n(reinterpret_cast<int64_t*>(scratch + held_), slots_, -1);
                 for_row_parts(
                     first, last, down_.extent(), [&](int64_t image, int64_t top, int64_t bottom) {
                       for (int64_t y = top; y < bottom; ++y) {
                         fill_ring(context.inputs[0].data, image, y, scratch);
                         blend_row(y,
                                   context.outputs[0].data +
                                       (image * down_.extent() + y) * output_length_ * output_size_,
                                   scratch);
                       }
                     });
               });
  }

 private:
  /// Elements that stay in the first-level cache for their conversion.
  static constexpr int64_t chunk = 2048;

  void fill_ring(const std::byte* input, int64_t image, int64_t y, std::byte* scratch) const {
    const int64_t row_bytes = input_length_ * input_size_;
    for (int64_t entry = y * down_.taps; entry < (y + 1) * down_.taps; ++entry) {
      const int64_t row = image * input_rows_ + down_.sources[entry];
      if (std::exchange(reinterpret_cast<int64_t*>(scratch + held_)[slot_of_[entry]], row) == row)
        continue;
      const std::byte* from = input + row * row_bytes;
      const int64_t next =
          down_.sources[std::min<int64_t>(entry + down_.taps, std::ssize(down_.sources) - 1)];
      int64_t upcoming = (next - down_.sources[entry]) * row_bytes;
      if (before_ && !across_.reads_bytes()) {
        const kernels::MapOperand lane{from};
        before_->run({&lane, 1}, scratch + row_, 0, 1, input_length_, scratch + registers_);
        from = scratch + row_;
        upcoming = 0;
      }
      across_.run(from, upcoming, scratch + ring_ + slot_of_[entry] * slot_bytes_);
    }
  }

  void blend_row(int64_t y, std::byte* to, std::byte* scratch) const {
    for (int64_t first = 0; first < output_length_; first += chunk) {
      const int64_t count = std::min(chunk, output_length_ - first);
      std::byte* output = to + first * output_size_;
      kernels_.blend({{scratch + ring_ + first * 4, slot_bytes_, after_ ? scratch + row_ : output,
                       0, 1, count},
                      down_.taps,
                      &slot_of_[y * down_.taps],
                      &down_.weights[y * down_.taps]});
      const kernels::MapOperand lane{scratch + row_};
      if (after_) after_->run({&lane, 1}, output, 0, 1, count, scratch + registers_);
    }
  }

  const kernels::Kernels& kernels_;
  std::optional<VectorProgram> before_;
  std::optional<VectorProgram> after_;
  AxisTaps down_;
  RowResampler across_;
  /// Valid while the graph is.
  Value input_;
  Value output_;
  BoundExtent images_;
  int64_t input_rows_;
  /// Of a row, in elements.
  int64_t input_length_;
  int64_t output_length_;
  int64_t input_size_;
  int64_t output_size_;
  int64_t slot_bytes_;
  int64_t slots_ = 1;
  /// For each entry of `down_`.
  std::vector<int32_t> slot_of_;
  /// Offsets in the scratch.
  int64_t ring_ = 0;
  int64_t held_ = 0;
  int64_t row_ = 0;
  int64_t registers_ = 0;
};

}  // namespace

Offer match_image_resize(const Request& request) {
  const Node& node = request.node;
  const std::vector<AxisTaps>& axes = node.op.as<Resize>()->axes;
  if (node.inputs[0].dtype() != DataType::float32 || node.outputs[0].size() == 0 ||
      axes.size() != 2 || axes[1].axis != axes[0].axis + 1 || axes[0].weights.empty() ||
      axes[1].weights.empty() || !node.inputs[0].extent(-1).is_fixed()) {
    return Refusal{"it interpolates no image"};
  }
  auto step = std::make_unique<ImageResizeStep>(request, axes, node.inputs[0], node.outputs[0]);
  Match match;
  step->describe(node, match);
  match.step = std::move(step);
  return match;
}

}  // namespace fuselet::cpu
