// Checks the indices of a gather or a scatter along several axes, and joins them into offsets.
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/movement/indexing.h"

namespace fuselet::cpu {
namespace {

template <class Index>
class OffsetsStep final : public OpenStep<OffsetsStep<Index>> {
 public:
  OffsetsStep(const Offsets& op, Extent count)
      : extents_(op.extents), strides_(op.strides), count_(count), negative_(op.negative) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, extents_, strides_, count_);
    return {};
  }

  void run(const StepContext& context) const override {
    const std::span<const int64_t> extents(extents_);
    const std::span<const int64_t> strides(strides_);
    const int64_t axes = std::ssize(extents);
    const auto* const indices = reinterpret_cast<const Index*>(context.inputs[0].data);
    auto* const offsets = reinterpret_cast<int64_t*>(context.outputs[0].data);
    for_ranges(
        context, count_, 8, 2 * axes * count_, [&](int64_t first, int64_t last, int /*thread*/) {
          for (int64_t row = first; row < last; ++row) {
            int64_t offset = 0;
            for (int64_t axis = 0; axis < axes; ++axis) {
              offset +=
                  checked_index<int64_t>(indices[row * axes + axis], extents[axis], negative_) *
                  strides[axis];
            }
            offsets[row] = offset;
          }
        });
  }

 private:
  BoundExtents extents_;
  BoundExtents strides_;
  BoundExtent count_;
  NegativeIndex negative_;
};

template <class Index>
Match match_offsets_of(const Request& request) {
  const Node& node = request.node;
  return match_node(
      request, "offsets",
      std::make_unique<OffsetsStep<Index>>(*node.op.as<Offsets>(), node.outputs[0].size()));
}

}  // namespace

Offer match_offsets(const Request& request) {
  const Value indices = request.node.inputs[0];
  if (indices.dtype() == DataType::int32) return match_offsets_of<int32_t>(request);
  if (indices.dtype() == DataType::int64) return match_offsets_of<int64_t>(request);
  return refuse_type(indices);
}

}  // namespace fuselet::cpu
