// Gathers single elements along one axis, straight from their indices.
#include <utility>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/movement/indexing.h"

namespace fuselet::cpu {
namespace {

/// Takes the indices in rows of their last axis.
template <class Element, class Index>
class GatherElementsStep final : public OpenStep<GatherElementsStep<Element, Index>> {
 public:
  explicit GatherElementsStep(const Node& node) {
    const int axis = node.op.as<GatherElements>()->axis;
    Extents rows = node.inputs[1].shape();
    Extents strides = dense_strides(node.inputs[0].shape());
    extent_ = node.inputs[0].extent(axis);
    index_stride_ = std::exchange(strides[axis], 0);
    size_ = node.inputs[1].size();
    columns_ = rows.back();
    column_stride_ = strides.back();
    rows.pop_back();
    strides.pop_back();
    rows_ = rows;
    row_strides_ = strides;
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, rows_, row_strides_, size_, columns_, column_stride_, extent_, index_stride_);
    return {};
  }

  void run(const StepContext& context) const override {
    for_ranges(context, size_, 64, 2 * size_, [&](int64_t first, int64_t last, int /*thread*/) {
      for_row_parts(first, last, columns_, [&](int64_t row, int64_t left, int64_t right) {
        gather_row(context, row, left, right);
      });
    });
  }

 private:
  void gather_row(const StepContext& context, int64_t row, int64_t left, int64_t right) const {
    const auto* const from = reinterpret_cast<const Element*>(context.inputs[0].data) +
                             offset_at(row, rows_, row_strides_);
    const auto* const indices =
        reinterpret_cast<const Index*>(context.inputs[1].data) + row * columns_;
    auto* const to = reinterpret_cast<Element*>(context.outputs[0].data) + row * columns_;
    const int64_t extent = extent_;
    const int64_t index_stride = index_stride_;
    const int64_t column_stride = column_stride_;
    for (int64_t column = left; column < right; ++column) {
      const auto index = checked_index<int64_t>(indices[column], extent);
      to[column] = from[index * index_stride + column * column_stride];
    }
  }

  BoundExtents rows_;
  /// All strides are those of x, and 0 along the gathered axis but for `index_stride_`.
  BoundExtents row_strides_;
  BoundExtent size_;
  BoundExtent columns_;
  BoundExtent column_stride_;
  BoundExtent extent_;
  BoundExtent index_stride_;
};

template <class Element>
Offer match_elements_of(const Request& request) {
  const Node& node = request.node;
  std::unique_ptr<Step> step;
  if (node.inputs[1].dtype() == DataType::int32)
    step = std::make_unique<GatherElementsStep<Element, int32_t>>(node);
  if (node.inputs[1].dtype() == DataType::int64)
    step = std::make_unique<GatherElementsStep<Element, int64_t>>(node);
  if (!step) return refuse_type(node.inputs[1]);
  return match_node(request, "gather_elements", std::move(step));
}

}  // namespace

Offer match_gather_elements(const Request& request) {
  const int64_t size = element_size(request.node.inputs[0]);
  if (size == 1) return match_elements_of<uint8_t>(request);
  if (size == 2) return match_elements_of<uint16_t>(request);
  if (size == 4) return match_elements_of<uint32_t>(request);
  if (size == 8) return match_elements_of<uint64_t>(request);
  return refuse_type(request.node.inputs[0]);
}

}  // namespace fuselet::cpu
