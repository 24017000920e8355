// Steps that carry a running result along one axis: cumulative sums, and reductions of integers.
#include <algorithm>
#include <array>
#include <functional>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/reduction.h"
#include "ops/math/counting.h"

namespace fuselet::cpu {
namespace {

/// Neighbouring lanes of one [length, stride] matrix of the input.
struct Lanes {
  int64_t matrix;
  int64_t first;
  int64_t count;
  int64_t length;
  int64_t stride;

  /// Where the first lane's element of a row lies in the input.
  [[nodiscard]] int64_t offset(int64_t row) const {
    return (matrix * length + row) * stride + first;
  }
};

/// Their running results stay in the cache.
constexpr int64_t most_lanes = 1024;

/// Sees its input as [outer, length, inner], and hands `kernel` the lanes of the inner axis.
template <class Element, class Kernel>
class RunningStep final : public OpenStep<RunningStep<Element, Kernel>> {
 public:
  RunningStep(const ReducedExtents& extents, Kernel kernel)
      : outer_(extents.outer), length_(extents.reduced), inner_(extents.inner), kernel_(kernel) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, outer_, length_, inner_);
    return {};
  }

  void run(const StepContext& context) const override {
    const auto* const from = reinterpret_cast<const Element*>(context.inputs[0].data);
    auto* const to = reinterpret_cast<Element*>(context.outputs[0].data);
    const int64_t inner = inner_;
    const int64_t blocks = ceil_div(inner, most_lanes);
    for_ranges(context, outer_ * blocks, 1, outer_ * length_ * inner,
               [&](int64_t first, int64_t last, int /*thread*/) {
                 for (int64_t block = first; block < last; ++block) {
                   const int64_t lane = block % blocks * most_lanes;
                   kernel_(from, to,
                           Lanes{block / blocks, lane, std::min(most_lanes, inner - lane), length_,
                                 inner});
                 }
               });
  }

 private:
  BoundExtent outer_;
  BoundExtent length_;
  BoundExtent inner_;
  Kernel kernel_;
};

template <class Element, class Kernel>
Match match_running(const Request& request, std::string_view name, const ReducedExtents& extents,
                    Kernel kernel) {
  return match_node(request, name, std::make_unique<RunningStep<Element, Kernel>>(extents, kernel));
}

/// Floats add up in double precision, and integers as unsigned ones, which wrap.
template <class Element, class Sum>
Match match_sums_of(const Request& request) {
  const CumulativeSum op = *request.node.op.as<CumulativeSum>();
  const Extents& shape = request.node.inputs[0].shape();
  const ReducedExtents extents{product(shape, 0, op.axis), shape[op.axis],
                               product(shape, op.axis + 1, shape.size())};
  return match_running<Element>(
      request, "cumulative_sum", extents,
      [op](const Element* from, Element* to, const Lanes& lanes) {
        const auto start = [&](int64_t turn) {
          return lanes.offset(op.backward ? lanes.length - 1 - turn : turn);
        };
        if (lanes.count == 1) {
          Sum sum = 0;
          for (int64_t turn = 0; turn < lanes.length; ++turn) {
            const Sum before = sum;
            sum += from[start(turn)];
            to[start(turn)] = static_cast<Element>(op.exclusive ? before : sum);
          }
          return;
        }
        std::array<Sum, most_lanes> room;
        const std::span sums = std::span(room).first(lanes.count);
        std::ranges::fill(sums, 0);
        for (int64_t turn = 0; turn < lanes.length; ++turn) {
          if (op.exclusive) std::ranges::copy(sums, to + start(turn));
          std::transform(sums.begin(), sums.end(), from + start(turn), sums.begin(), std::plus());
          if (!op.exclusive) std::ranges::copy(sums, to + start(turn));
        }
      });
}

template <class Element, Reduction kind>
Match match_reduction_of(const Request& request, const ReducedExtents& extents) {
  return match_running<Element>(
      request, text("integer_{}", kind), extents,
      [](const Element* from, Element* to, const Lanes& lanes) {
        const auto join = [](Element a, Element b) {
          return static_cast<Element>(combine<int64_t>(kind, DataType::int64, a, b));
        };
        Element* const results = to + lanes.matrix * lanes.stride + lanes.first;
        if (lanes.count == 1) {
          Element result = from[lanes.offset(0)];
          for (int64_t row = 1; row < lanes.length; ++row)
            result = join(result, from[lanes.offset(row)]);
          *results = result;
          return;
        }
        std::copy_n(from + lanes.offset(0), lanes.count, results);
        for (int64_t row = 1; row < lanes.length; ++row)
          std::transform(results, results + lanes.count, from + lanes.offset(row), results, join);
      });
}

template <class Element>
Match match_reductions_of(const Request& request, const ReducedExtents& extents) {
  using enum Reduction;
  const Reduction kind = request.node.op.as<Reduce>()->kind;
  if (kind == max) return match_reduction_of<Element, max>(request, extents);
  if (kind == min) return match_reduction_of<Element, min>(request, extents);
  if (kind == product) return match_reduction_of<Element, product>(request, extents);
  return match_reduction_of<Element, sum>(request, extents);
}

}  // namespace

Offer match_cumulative_sum(const Request& request) {
  const Value x = request.node.inputs[0];
  if (x.dtype() == DataType::float32) return match_sums_of<float, double>(request);
  if (x.dtype() == DataType::float64) return match_sums_of<double, double>(request);
  if (x.dtype() == DataType::int32) return match_sums_of<uint32_t, uint32_t>(request);
  if (x.dtype() == DataType::int64) return match_sums_of<uint64_t, uint64_t>(request);
  return refuse_type(x);
}

Offer match_integer_reduction(const Request& request) {
  const DataType dtype = request.node.inputs[0].dtype();
  if (dtype != DataType::int32 && dtype != DataType::int64) return Refusal{};
  const std::optional<ReducedExtents> extents = reduced_extents(request.node);
  if (!extents) return Refusal{};
  return dtype == DataType::int32 ? match_reductions_of<int32_t>(request, *extents)
                                  : match_reductions_of<int64_t>(request, *extents);
}

}  // namespace fuselet::cpu
