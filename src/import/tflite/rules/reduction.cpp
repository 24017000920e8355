// Reductions over whole axes, and the normalisations that are built on them.
#include "import/tflite/table.h"
#include "ops/layers/normalization.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"

namespace fuselet::tflite {
namespace {

Value reduce_as(const Operation& op, Reduction kind, Value x) {
  Ints axes = op[1].ints();
  // LiteRT leaves a scalar as it is, whatever the axes.
  if (x.rank() == 0) axes.clear();
  return reduce(kind, x, axes, op.option(&schema::ReducerOptionsT::keep_axes));
}

template <Reduction kind>
Value arithmetic(const Operation& op) {
  return reduce_as(op, kind, op.real(0));
}

/// Quantisation keeps the order of numbers, so these work on stored elements.
template <Reduction kind>
Value extreme(const Operation& op) {
  return reduce_as(op, kind, op.like_output(0));
}

/// The mean of integers that are not quantised truncates.
Value mean(const Operation& op) {
  const Value x = op.real(0);
  if (is_float(x.dtype())) return reduce_as(op, Reduction::mean, x);
  const Value sum = reduce_as(op, Reduction::sum, cast(x, DataType::int64));
  const int64_t count = x.size() / std::max<int64_t>(sum.size(), 1);
  return cast(sum / static_cast<double>(count), x.dtype());
}

Value l2_normalization(const Operation& op) {
  return op.activate(l2_normalize(op.real(0), -1), op.option(&schema::L2NormOptionsT::activation));
}

Value local_response_normalization(const Operation& op) {
  using Options = schema::LocalResponseOptionsT;
  return local_response_normalize(op.real(0), op.option(&Options::radius),
                                  op.option(&Options::bias), op.option(&Options::alpha),
                                  op.option(&Options::beta));
}

template <Reduction kind>
Value position(const Operation& op) {
  const int64_t axis = op[1].integer();
  return cast(squeeze(position_of(kind, op[0], axis, false), {axis}), op.output().dtype);
}

constexpr Rule reduction_table[] = {
    {"ARG_MAX", position<Reduction::max>},
    {"ARG_MIN", position<Reduction::min>},
    {"L2_NORMALIZATION", l2_normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", local_response_normalization},
    {"LOG_SOFTMAX", [](const Operation& op) { return log_softmax(op.real(0), -1); }},
    {"MEAN", mean},
    {"REDUCE_ALL", extreme<Reduction::min>},
    {"REDUCE_ANY", extreme<Reduction::max>},
    {"REDUCE_MAX", extreme<Reduction::max>},
    {"REDUCE_MIN", extreme<Reduction::min>},
    {"REDUCE_PROD", arithmetic<Reduction::product>},
    {"SOFTMAX",
     [](const Operation& op) {
       return softmax(op.real(0), -1, op.option(&schema::SoftmaxOptionsT::beta));
     }},
    {"SUM", arithmetic<Reduction::sum>},
};

}  // namespace

std::span<const Rule> reduction_rules() { return reduction_table; }

}  // namespace fuselet::tflite
