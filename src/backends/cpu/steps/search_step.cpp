// ArgMax and ArgMin, in one pass.
#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/math/positions.h"

namespace fuselet::cpu {
namespace {

/// Sees its input as [outer, length, inner].
class SearchStep final : public OpenStep<SearchStep> {
 public:
  SearchStep(const Node& node, void (*kernel)(const kernels::Search&))
      : op_(*node.op.as<FindExtreme>()),
        kernel_(kernel),
        size_(element_size(node.inputs[0])),
        lists_(node.outputs[0].size()),
        length_(node.inputs[0].extent(op_.axis)),
        inner_(product(node.inputs[0].shape(), op_.axis + 1, node.inputs[0].rank())) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, lists_, length_, inner_);
    return {};
  }

  void run(const StepContext& context) const override {
    const bool is_last_axis = inner_ == 1;
    // The lists that one call can take.
    const int64_t group = is_last_axis ? lists_ : inner_;
    const int64_t list_stride = is_last_axis ? length_ * size_ : size_;
    for_ranges(context, lists_, is_last_axis ? 1 : 16, lists_ * (4 + length_ / 2),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 for_row_parts(first, last, group, [&](int64_t outer, int64_t left, int64_t right) {
                   kernel_({.from = context.inputs[0].data + outer * group * length_ * size_ +
                                    left * list_stride,
                            .length = length_,
                            .count = right - left,
                            .element_stride = inner_ * size_,
                            .list_stride = list_stride,
                            .least = op_.kind == Reduction::min,
                            .last_of_equals = op_.last_of_equals,
                            .to = reinterpret_cast<int64_t*>(context.outputs[0].data) +
                                  outer * group + left});
                 });
               });
  }

 private:
  FindExtreme op_;
  void (*kernel_)(const kernels::Search&);
  int64_t size_;
  BoundExtent lists_;
  BoundExtent length_;
  BoundExtent inner_;
};

}  // namespace

Offer match_find_extreme(const Request& request) {
  const Value x = request.node.inputs[0];
  // In the order of `kernels::Searched`.
  constexpr std::array types{DataType::float32, DataType::int32, DataType::int8, DataType::uint8};
  const auto* type = std::ranges::find(types, x.dtype());
  if (type == types.end()) return refuse_type(x);
  const FindExtreme& op = *request.node.op.as<FindExtreme>();
  if (x.extent(op.axis) > INT32_MAX) return Refusal{"its axis is too long"};
  return match_node(request, text("arg{}_{}_{}", op.kind, x.dtype(), request.target.kernels.name),
                    std::make_unique<SearchStep>(
                        request.node, request.target.kernels.search[type - types.begin()]));
}

}  // namespace fuselet::cpu
