// Keeps a heap of each row's best floats. Most of a long row fails against the worst of those.
#include <bit>
#include <cmath>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/math/sorting.h"

namespace fuselet::cpu {
namespace {

class TopKStep final : public OpenStep<TopKStep> {
 public:
  TopKStep(const Node& node, const kernels::Kernels& kernels)
      : op_(*node.op.as<TopK>()),
        fold_(kernels.fold_rows[static_cast<int>(op_.greatest ? kernels::Fold::max
                                                              : kernels::Fold::min)]),
        length_(node.inputs[0].extent(-1)),
        rows_(row_count(node.inputs[0])) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, length_, rows_);
    return {op_.count * 8};
  }

  void run(const StepContext& context) const override {
    for_ranges(
        context, rows_, 1, rows_ * (length_ + 50 * op_.count),
        [&](int64_t first, int64_t last, int thread) {
          const std::span best(reinterpret_cast<int64_t*>(context.scratch(thread)), op_.count);
          for (int64_t row = first; row < last; ++row) {
            const float* x = reinterpret_cast<const float*>(context.inputs[0].data) + row * length_;
            select(x, best);
            float* values = reinterpret_cast<float*>(context.outputs[0].data) + row * op_.count;
            for (int64_t& entry : best) *values++ = x[entry &= UINT32_MAX];
            write_elements(best, op_.index_type,
                           context.outputs[1].data + row * op_.count * size_of(op_.index_type));
          }
        });
  }

 private:
  /// The better entry is the lesser. Its low half is the index.
  [[nodiscard]] int64_t entry_of(float x, int64_t index) const {
    const auto magnitude = std::bit_cast<int32_t>(std::fabs(x));
    const int64_t key = std::isnan(x) ? INT32_MAX : (x < 0 ? -magnitude : magnitude);
    return (op_.greatest ? -key : key) * (int64_t{1} << 32) + index;
  }

  void select(const float* x, std::span<int64_t> best) const {
    constexpr int64_t chunk = 64;
    for (int64_t i = 0; i < op_.count; ++i) best[i] = entry_of(x[i], i);
    std::ranges::make_heap(best);
    for (int64_t first = op_.count; first < length_; first += chunk) {
      const int64_t count = std::min(chunk, length_ - first);
      float extreme = 0;
      fold_({reinterpret_cast<const std::byte*>(x + first), 0,
             reinterpret_cast<std::byte*>(&extreme), 0, 1, count},
            1);
      if (!std::isnan(extreme) && entry_of(extreme, first) > best[0]) continue;
      for (int64_t i = first; i < first + count; ++i) {
        if (entry_of(x[i], i) > best[0]) continue;
        std::ranges::pop_heap(best);
        best.back() = entry_of(x[i], i);
        std::ranges::push_heap(best);
      }
    }
    std::ranges::sort(best);
  }

  TopK op_;
  void (*fold_)(const kernels::Rows&, float);
  BoundExtent length_;
  BoundExtent rows_;
};

}  // namespace

Offer match_top_k(const Request& request) {
  const Node& node = request.node;
  if (node.inputs[0].dtype() != DataType::float32) return refuse_type(node.inputs[0]);
  if (node.inputs[0].extent(-1) > INT32_MAX) return Refusal{"its axis is too long"};
  Match match =
      match_node(request, "top_k", std::make_unique<TopKStep>(node, request.target.kernels));
  match.outputs.push_back({node.outputs[1]});
  return match;
}

}  // namespace fuselet::cpu
