#include "backends/cpu/layers/work.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/layers/resize.h"

namespace fuselet::cpu {
namespace {

/// One pass for each axis, with the tensors between them in the shared scratch.
class ResizeStep final : public OpenStep<ResizeStep> {
 public:
  ResizeStep(const Node& node, const kernels::Kernels& kernels) : kernels_(kernels) {
    const std::vector<AxisTaps>& axes = node.op.as<Resize>()->axes;
    Extents shape = node.inputs[0].shape();
    for (size_t i = axes.size(); i-- > 0;) {
      const int axis = axes[i].axis;
      const Extent extent = node.outputs[0].extent(axis);
      passes_.push_back({axes[i], product(shape, 0, axis), shape[axis], extent,
                         product(shape, axis + 1, shape.size()) * element_size(node.inputs[0])});
      shape[axis] = extent;
    }
  }

  Scratch bind(const Binding& binding) override {
    ScratchLayout scratch;
    for (Pass& pass : passes_) {
      bind_all(binding, pass.outer, pass.input_extent, pass.output_extent, pass.row_bytes);
      if (pass.taps.recipe) pass.taps.make_tables(pass.input_extent, pass.output_extent);
      if (&pass != &passes_.back())
        pass.offset = scratch.add(checked_mul(pass.outer * pass.output_extent, pass.row_bytes));
    }
    return {.shared = scratch.size};
  }

  void run(const StepContext& context) const override {
    const std::byte* from = context.inputs[0].data;
    for (const Pass& pass : passes_) {
      std::byte* to =
          &pass == &passes_.back() ? context.outputs[0].data : context.shared_scratch + pass.offset;
      const int64_t extent = pass.taps.extent();
      const int64_t rows = pass.outer * extent;
      for_ranges(context, rows, 1, cycles_to_move(rows * (pass.row_bytes + 64)),
                 [&](int64_t first, int64_t last, int /*thread*/) {
                   for_row_parts(
                       first, last, extent, [&](int64_t outer, int64_t top, int64_t bottom) {
                         resample(pass, top,
                                  {from + outer * pass.input_extent * pass.row_bytes,
                                   pass.row_bytes, to + (outer * extent + top) * pass.row_bytes,
                                   pass.row_bytes, bottom - top, pass.row_bytes});
                       });
                 });
      from = to;
    }
  }

 private:
  struct Pass {
    AxisTaps taps;
    BoundExtent outer;
    BoundExtent input_extent;
    BoundExtent output_extent;
    BoundExtent row_bytes;
    /// Of its result in the scratch.
    int64_t offset = 0;
  };

  void resample(const Pass& pass, int64_t top, kernels::Rows rows) const {
    const AxisTaps& taps = pass.taps;
    const int32_t* sources = taps.sources.data() + top * taps.taps;
    if (taps.weights.empty()) return kernels_.pick(rows, sources);
    rows.count /= 4;
    kernels_.blend({rows, taps.taps, sources, taps.weights.data() + top * taps.taps});
  }

  const kernels::Kernels& kernels_;
  std::vector<Pass> passes_;
};

}  // namespace

Offer match_resize(const Request& request) {
  const bool nearest = request.node.op.as<Resize>()->is_nearest();
  if (!nearest && request.node.inputs[0].dtype() != DataType::float32)
    return refuse_type(request.node.inputs[0]);
  return match_node(request,
                    text("resize_{}_{}", nearest ? "nearest" : "f32", request.target.kernels.name),
                    std::make_unique<ResizeStep>(request.node, request.target.kernels));
}

}  // namespace fuselet::cpu
