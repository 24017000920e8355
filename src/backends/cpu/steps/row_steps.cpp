// Steps that take each row of the last axis on its own.
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/reduction.h"
#include "ops/layers/normalization.h"

namespace fuselet::cpu {
namespace {

/// Hands ranges of dense rows to `kernel`.
template <class Kernel>
class RowStep final : public OpenStep<RowStep<Kernel>> {
 public:
  RowStep(const Node& node, Extent rows, Extent length, Extent cycles_per_row, Kernel kernel)
      : rows_(rows),
        length_(length),
        input_stride_(length * element_size(node.inputs[0])),
        output_stride_(node.outputs[0].type().bytes() / rows),
        cycles_(rows * cycles_per_row),
        kernel_(std::move(kernel)) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, rows_, length_, input_stride_, output_stride_, cycles_);
    return {};
  }

  void run(const StepContext& context) const override {
    for_ranges(context, rows_, 1, cycles_, [&](int64_t first, int64_t last, int /*thread*/) {
      kernel_(kernels::Rows{context.inputs[0].data + first * input_stride_, input_stride_,
                            context.outputs[0].data + first * output_stride_, output_stride_,
                            last - first, length_});
    });
  }

 private:
  BoundExtent rows_;
  BoundExtent length_;
  BoundExtent input_stride_;
  BoundExtent output_stride_;
  BoundExtent cycles_;
  Kernel kernel_;
};

template <class Kernel>
Match match_rows(const Request& request, std::string_view name, Extent rows, Extent length,
                 Extent cycles_per_row, Kernel kernel) {
  return match_node(request, name,
                    std::make_unique<RowStep<Kernel>>(request.node, rows, length, cycles_per_row,
                                                      std::move(kernel)));
}

template <class Element>
Match match_softmax_by_table(const Request& request) {
  const Value x = request.node.inputs[0];
  const auto kernel = [powers = request.node.op.as<QuantizedSoftmax>()->table(x.dtype())](
                          const kernels::Rows& block) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const std::span q(reinterpret_cast<const Element*>(block.from + row * block.from_stride),
                        block.count);
      auto* to = reinterpret_cast<float*>(block.to + row * block.to_stride);
      const int32_t* power_of = powers.data() + std::ranges::max(q);
      int64_t sum = 0;
      for (const Element element : q) sum += power_of[-element];
      const float share = 1 / static_cast<float>(sum);
      for (const Element element : q) *to++ = static_cast<float>(power_of[-element]) * share;
    }
  };
  return match_rows(request, "softmax_by_table", row_count(x), x.extent(-1), 3 * x.extent(-1),
                    kernel);
}

}  // namespace

Offer match_row_reduction(const Request& request) {
  const Reduction kind = request.node.op.as<Reduce>()->kind;
  const std::optional<ReducedExtents> extents = reduced_extents(request.node);
  if (request.node.inputs[0].dtype() != DataType::float32 || !fold_of(kind) || !extents ||
      extents->inner > 1)
    return Refusal{};
  return match_rows(
      request, text("row_{}_f32_{}", kind, request.target.kernels.name), extents->outer,
      extents->reduced, 10 + extents->reduced / 8,
      [fold = request.target.kernels.fold_rows[*fold_of(kind)], kind](const kernels::Rows& block) {
        fold(block, kind == Reduction::mean ? 1 / static_cast<float>(block.count) : 1);
      });
}

Offer match_quantized_softmax(const Request& request) {
  const Value x = request.node.inputs[0];
  if (x.dtype() == DataType::int8) return match_softmax_by_table<int8_t>(request);
  if (x.dtype() == DataType::uint8) return match_softmax_by_table<uint8_t>(request);
  if (x.dtype() == DataType::int16) return match_softmax_by_table<int16_t>(request);
  if (x.dtype() == DataType::uint16) return match_softmax_by_table<uint16_t>(request);
  return refuse_type(x);
}

}  // namespace fuselet::cpu
