// Steps that carry a running result along one axis: cumulative sums and products, and the
// reductions that the pooling kernels lack.
#include <array>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/reduction.h"
#include "base/typed.h"
#include "ops/math/counting.h"

namespace fuselet::cpu {
namespace {

/// Neighbouring lanes of one [length, stride] matrix of the input.
struct Lanes {
  const kernels::Kernels* kernels;
  const std::byte* input;
  std::byte* output;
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

using RunningKernel = void (*)(const Lanes&, const Accumulate&);

/// Their running results stay in the cache.
constexpr int64_t most_lanes = 1024;

/// Sees its input as [outer, length, inner], and hands `kernel` the lanes of the inner axis.
class RunningStep final : public OpenStep<RunningStep> {
 public:
  RunningStep(const Request& request, const ReducedExtents& extents, RunningKernel kernel,
              const Accumulate& op = {})
      : kernels_(request.target.kernels),
        outer_(extents.outer),
        length_(extents.reduced),
        inner_(extents.inner),
        kernel_(kernel),
        op_(op) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, outer_, length_, inner_);
    return {};
  }

  void run(const StepContext& context) const override {
    const int64_t inner = inner_;
    for_ranges(
        context, outer_ * inner, inner == 1 ? 1 : 64, outer_ * length_ * inner,
        [&](int64_t first, int64_t last, int /*thread*/) {
          Lanes lanes{
              &kernels_, context.inputs[0].data, context.outputs[0].data, first, 0, 1, length_,
              inner};
          if (inner == 1) {
            for (; lanes.matrix < last; ++lanes.matrix) kernel_(lanes, op_);
            return;
          }
          for_row_parts(first, last, inner, [&](int64_t matrix, int64_t left, int64_t right) {
            lanes.matrix = matrix;
            for (lanes.first = left; lanes.first < right; lanes.first += most_lanes) {
              lanes.count = std::min(most_lanes, right - lanes.first);
              kernel_(lanes, op_);
            }
          });
        });
  }

 private:
  const kernels::Kernels& kernels_;
  BoundExtent outer_;
  BoundExtent length_;
  BoundExtent inner_;
  RunningKernel kernel_;
  Accumulate op_;
};

/// Floats accumulate in double precision.
template <class Element, Reduction kind>
void accumulate_lanes(const Lanes& given, const Accumulate& op) {
  using Total = std::conditional_t<std::is_floating_point_v<Element>, double, Element>;
  const Lanes lanes = given;
  const bool exclusive = op.exclusive;
  const int64_t start = lanes.offset(op.backward ? lanes.length - 1 : 0);
  const int64_t step = op.backward ? -lanes.stride : lanes.stride;
  const Element* const from = reinterpret_cast<const Element*>(lanes.input) + start;
  Element* const to = reinterpret_cast<Element*>(lanes.output) + start;
  const auto advance = [&](Total& total, int64_t at) {
    const Total before = total;
    total = joined<kind, Total>(before, from[at]);
    to[at] = static_cast<Element>(exclusive ? before : total);
  };
  Total only = kind == Reduction::product ? 1 : 0;
  if (lanes.count == 1) {
    for (int64_t turn = 0; turn < lanes.length; ++turn) advance(only, turn * step);
    return;
  }
  if (std::is_same_v<Element, float> && kind == Reduction::sum && !exclusive) {
    alignas(buffer_alignment) std::array<std::byte, 16 * most_lanes> scratch;
    return lanes.kernels->add_up_rows({lanes.input + start * 4, step * 4, lanes.output + start * 4,
                                       step * 4, lanes.length, lanes.count},
                                      scratch.data());
  }
  std::array<Total, most_lanes> totals;
  std::fill_n(totals.begin(), lanes.count, only);
  for (int64_t turn = 0; turn < lanes.length; ++turn) {
    for (int64_t i = 0; i < lanes.count; ++i) advance(totals[i], turn * step + i);
  }
}

/// Floats may not be regrouped by the compiler, so a row has several partial results side by side.
template <class Result, Reduction kind, class Element>
Result reduce_row(const Element* row, int64_t length) {
  Result result = row[0];
  int64_t at = 1;
  if (std::is_floating_point_v<Element> && length >= 4) {
    std::array<Result, 4> parts{row[0], row[1], row[2], row[3]};
    for (at = 4; at + 4 <= length; at += 4) {
      for (int64_t i = 0; i < 4; ++i) parts[i] = joined<kind, Result>(parts[i], row[at + i]);
    }
    result = joined<kind>(joined<kind>(parts[0], parts[2]), joined<kind>(parts[1], parts[3]));
  }
  for (; at < length; ++at) result = joined<kind, Result>(result, row[at]);
  return result;
}

template <class Element, Reduction kind>
void reduce_lanes(const Lanes& lanes, const Accumulate& /*op*/) {
  // As `accumulator_type` has it.
  using Wider = std::conditional_t<sizeof(Element) == 1, int32_t, int64_t>;
  using Result = std::conditional_t<kind == Reduction::sum && sizeof(Element) <= 2, Wider, Element>;
  const Element* const from = reinterpret_cast<const Element*>(lanes.input) + lanes.offset(0);
  const std::span results(
      reinterpret_cast<Result*>(lanes.output) + lanes.matrix * lanes.stride + lanes.first,
      lanes.count);
  if (lanes.stride == 1) {
    results[0] = reduce_row<Result, kind>(from, lanes.length);
  } else {
    const int64_t stride = lanes.stride;
    std::copy_n(from, lanes.count, results.begin());
    const auto join_rows = [&]<int64_t rows>(int64_t first) {
      for (size_t i = 0; i < results.size(); ++i) {
        Result result = results[i];
        for (int64_t row = first; row < first + rows; ++row)
          result = joined<kind, Result>(result, from[row * stride + i]);
        results[i] = result;
      }
    };
    int64_t row = 1;
    // For the commonest type, several rows share one load and one store of the results.
    if constexpr (std::is_same_v<Element, float>) {
      for (; row + 4 <= lanes.length; row += 4) join_rows.template operator()<4>(row);
    }
    for (; row < lanes.length; ++row) join_rows.template operator()<1>(row);
  }
  if (kind != Reduction::mean) return;
  for (Result& result : results) result /= static_cast<Result>(lanes.length);
}

}  // namespace

Offer match_accumulate(const Request& request) {
  const Value x = request.node.inputs[0];
  const Accumulate& op = *request.node.op.as<Accumulate>();
  RunningKernel kernel = nullptr;
  visit_numbers(x.dtype(), [&]<class T>(T) {
    kernel = op.multiplies ? accumulate_lanes<T, Reduction::product>
                           : accumulate_lanes<T, Reduction::sum>;
  });
  if (kernel == nullptr) return refuse_type(x);
  const ReducedExtents extents{product(x.shape(), 0, op.axis), x.extent(op.axis),
                               product(x.shape(), op.axis + 1, x.rank())};
  return match_node(request, op.multiplies ? "cumulative_product" : "cumulative_sum",
                    std::make_unique<RunningStep>(request, extents, kernel, op));
}

Offer match_typed_reduction(const Request& request) {
  const Value x = request.node.inputs[0];
  const Reduction kind = request.node.op.as<Reduce>()->kind;
  const std::optional<ReducedExtents> extents = reduced_extents(request.node);
  if (!extents) return Refusal{};
  // The pooling kernels are quicker on what they take. But their vectors run along the inner axis,
  // and they read all rows side by side, which is slow where there are many and far apart.
  const bool is_small =
      is_8_bit(x.dtype()) || (is_16_bit(x.dtype()) && extents->reduced <= 1 << 16);
  const bool sums_long_rows = (kind == Reduction::sum || kind == Reduction::mean) &&
                              extents->inner.typical() > 4096 && extents->reduced.typical() > 8;
  if (kind != Reduction::product &&
      (x.dtype() == DataType::float32 ? !sums_long_rows : is_small && extents->inner > 1))
    return Refusal{};
  RunningKernel kernel = nullptr;
  visit_numbers(x.dtype() == DataType::boolean ? DataType::uint8 : x.dtype(), [&]<class T>(T) {
    visit_reduction(kind, [&]<Reduction chosen>() { kernel = reduce_lanes<T, chosen>; });
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == Reduction::mean) kernel = reduce_lanes<T, Reduction::mean>;
    }
  });
  if (kernel == nullptr) return Refusal{};
  return match_node(request, text("{}_{}", kind, x.dtype()),
                    std::make_unique<RunningStep>(request, *extents, kernel));
}

}  // namespace fuselet::cpu
