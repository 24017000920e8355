// Keeps a heap of each row's best elements. Most of a long row fails against the worst of those.
#include <bit>
#include <cmath>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "base/typed.h"
#include "ops/math/sorting.h"

namespace fuselet::cpu {
namespace {

template <class T>
class TopKStep final : public OpenStep<TopKStep<T>> {
 public:
  TopKStep(const Node& node, const kernels::Kernels& kernels)
      : op_(*node.op.as<TopK>()),
        fold_(kernels.fold_rows[static_cast<int>(op_.greatest ? kernels::Fold::max
                                                              : kernels::Fold::min)]),
        length_(node.inputs[0].extent(-1)),
        rows_(row_count(node.inputs[0])) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, length_, rows_);
    return {op_.count * int64_t{sizeof(Entry)}};
  }

  void run(const StepContext& context) const override {
    for_ranges(context, rows_, 1, rows_ * (length_ + 50 * op_.count),
               [&](int64_t first, int64_t last, int thread) {
                 const std::span best(reinterpret_cast<Entry*>(context.scratch(thread)), op_.count);
                 const size_t index_size = size_of(op_.index_type);
                 for (int64_t row = first; row < last; ++row) {
                   const T* x = reinterpret_cast<const T*>(context.inputs[0].data) + row * length_;
                   select(x, best);
                   T* values = reinterpret_cast<T*>(context.outputs[0].data) + row * op_.count;
                   // The indices take the place of the entries.
                   const std::span indices(reinterpret_cast<int64_t*>(best.data()), best.size());
                   for (size_t i = 0; i < best.size(); ++i)
                     values[i] = x[indices[i] = index_in(best[i])];
                   write_elements(indices, op_.index_type,
                                  context.outputs[1].data + row * op_.count * index_size);
                 }
               });
  }

 private:
  /// A key, and then the index. The better entry is the lesser.
  using Entry = std::conditional_t<sizeof(T) <= 4, int64_t, std::array<int64_t, 2>>;

  [[nodiscard]] Entry entry_of(T x, int64_t index) const {
    using Key = std::conditional_t<sizeof(T) <= 4, int32_t, int64_t>;
    Key key = 0;
    if constexpr (std::is_floating_point_v<T>) {
      const auto magnitude = std::bit_cast<Key>(std::fabs(x));
      key = std::isnan(x) ? std::numeric_limits<Key>::max() : (x < 0 ? -magnitude : magnitude);
    } else {
      key = x;
    }
    if (op_.greatest) key = ~key;
    if constexpr (sizeof(T) <= 4) {
      return key * (int64_t{1} << 32) + index;
    } else {
      return {key, index};
    }
  }
  static int64_t index_in(int64_t entry) { return entry & UINT32_MAX; }
  static int64_t index_in(const std::array<int64_t, 2>& entry) { return entry[1]; }

  /// Whether any of these may be better than `worst`.
  bool may_beat(const T* x, int64_t first, int64_t count, const Entry& worst) const {
    if constexpr (!std::is_same_v<T, float>) return true;
    T extreme = 0;
    fold_({reinterpret_cast<const std::byte*>(x + first), 0, reinterpret_cast<std::byte*>(&extreme),
           0, 1, count},
          1);
    return std::isnan(extreme) || entry_of(extreme, first) < worst;
  }

  void select(const T* x, std::span<Entry> best) const {
    constexpr int64_t chunk = 64;
    for (int64_t i = 0; i < op_.count; ++i) best[i] = entry_of(x[i], i);
    if (op_.count < length_) std::ranges::make_heap(best);
    for (int64_t first = op_.count; first < length_; first += chunk) {
      const int64_t count = std::min(chunk, length_ - first);
      if (!may_beat(x, first, count, best[0])) continue;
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
  std::unique_ptr<Step> step;
  visit_among<float, double, int8_t, uint8_t, int16_t, int32_t, int64_t>(
      node.inputs[0].dtype(),
      [&]<class T>(T) { step = std::make_unique<TopKStep<T>>(node, request.target.kernels); });
  if (!step) return refuse_type(node.inputs[0]);
  if (node.inputs[0].extent(-1) > INT32_MAX) return Refusal{"its axis is too long"};
  return match_node(request, "top_k", std::move(step));
}

}  // namespace fuselet::cpu
