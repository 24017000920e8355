// Transforms one signal at a time, for signals too few to fill the lanes or too long for the cache.
// The signal is a matrix. Its columns are transformed, then twisted, and then its rows are.
#include <algorithm>
#include <complex>
#include <cstring>
#include <numbers>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/fourier_plan.h"

namespace fuselet::cpu {
namespace {

class LongFourierStep final : public OpenStep<LongFourierStep> {
 public:
  LongFourierStep(const Node& node, int64_t rows, const kernels::Kernels& kernels)
      : kernels_(kernels),
        op_(*node.op.as<Fourier>()),
        rows_(rows),
        columns_(op_.length / rows),
        down_({.length = rows_, .inverse = op_.inverse}, false, kernels.fourier_floats),
        across_({.length = columns_, .inverse = op_.inverse}, false, kernels.fourier_floats),
        parts_(node.inputs[0].extent(-1)),
        samples_(node.inputs[0].extent(-2)),
        bins_(node.outputs[0].extent(-2)),
        signals_(product(node.outputs[0].shape(), 0, node.outputs[0].rank() - 2)),
        point_bytes_(kernels.lanes * 8),
        buffer_bytes_(std::max(down_.most_points(), across_.most_points()) * point_bytes_) {}

  void pack(WeightCache& weights) override {
    const int64_t lanes = kernels_.lanes;
    twists_ = weights.get(Digest().add("twists").add({rows_, columns_, lanes, op_.inverse}), [&] {
      Buffer buffer(ceil_div(columns_, lanes) * rows_ * point_bytes_);
      for (int64_t column = 0; column < round_up(columns_, lanes); ++column) {
        const std::complex step =
            std::polar(1.0, (op_.inverse ? 2 : -2) * std::numbers::pi *
                                static_cast<double>(column) / static_cast<double>(op_.length));
        float* to = buffer.as<float>() + column / lanes * rows_ * 2 * lanes + column % lanes;
        std::complex twist = 1.0;
        for (int64_t row = 0; row < rows_; ++row, twist *= step, to += 2 * lanes) {
          to[0] = static_cast<float>(twist.real());
          to[lanes] = static_cast<float>(twist.imag());
        }
      }
      return std::move(buffer).share();
    });
  }

  Scratch bind(const Binding& binding) override {
    signals_.bind(binding);
    return {2 * buffer_bytes_, ceil_div(rows_, kernels_.lanes) * columns_ * point_bytes_};
  }

  void run(const StepContext& context) const override {
    const int64_t lanes = kernels_.lanes;
    const auto in_vectors = [&](int64_t count, const auto& body) {
      for_ranges(context, count, lanes, op_.length * 16 / lanes,
                 [&](int64_t first, int64_t last, int thread) {
                   for (; first < last; first += lanes)
                     body(first, std::min(lanes, last - first), context.scratch(thread));
                 });
    };
    for (int64_t signal = 0; signal < signals_; ++signal) {
      const std::byte* input = context.inputs[0].data + signal * samples_ * parts_ * 4;
      std::byte* output = context.outputs[0].data + signal * bins_ * 8;
      in_vectors(columns_, [&](int64_t first, int64_t count, std::byte* scratch) {
        transform_columns(input, first, count, context.shared_scratch, scratch);
      });
      in_vectors(rows_, [&](int64_t first, int64_t count, std::byte* scratch) {
        std::byte* points = context.shared_scratch + first / lanes * columns_ * point_bytes_;
        // A convolution with a chirp needs more room than the points have there.
        if (across_.most_points() > columns_)
          points = static_cast<std::byte*>(
              std::memcpy(scratch + buffer_bytes_, points, columns_ * point_bytes_));
        const std::byte* bins = across_.run(points, scratch);
        for_present(
            bins_, rows_, columns_, first, count, [&](int64_t top, int64_t rows, int64_t some) {
              kernels_.join_points({bins + top * point_bytes_, point_bytes_,
                                    output + (top * rows_ + first) * 8, rows_ * 8, rows, some});
            });
      });
    }
  }

 private:
  /// Calls `body(top, rows, count)` for those of `count` columns from `first` that lie within the
  /// first `elements` of a matrix.
  template <class Body>
  static void for_present(int64_t elements, int64_t width, int64_t height, int64_t first,
                          int64_t count, const Body& body) {
    const int64_t whole = std::min(elements / width, height);
    body(0, whole, count);
    if (whole < height && elements % width > first)
      body(whole, 1, std::min(count, elements % width - first));
  }

  void transform_columns(const std::byte* input, int64_t first, int64_t count, std::byte* halfway,
                         std::byte* scratch) const {
    const int64_t lanes = kernels_.lanes;
    if (samples_ < op_.length) std::memset(scratch, 0, rows_ * point_bytes_);
    for_present(samples_, columns_, rows_, first, count,
                [&](int64_t top, int64_t rows, int64_t some) {
                  kernels_.split_points(
                      {input + (top * columns_ + first) * parts_ * 4, columns_ * parts_ * 4,
                       scratch + top * point_bytes_, point_bytes_, rows, some},
                      parts_ == 1);
                });
    std::byte* bins = down_.run(scratch, scratch + buffer_bytes_);
    kernels_.multiply_points(bins, twists_.get() + first / lanes * rows_ * point_bytes_, rows_);
    for (int64_t top = 0; top < rows_; top += lanes) {
      std::byte* to = halfway + (top / lanes * columns_ + first) * point_bytes_;
      if (top + lanes > rows_) std::memset(to, 0, count * point_bytes_);
      for (const int64_t part : {int64_t{0}, lanes * 4}) {
        kernels_.transpose_words({bins + top * point_bytes_ + part, point_bytes_, to + part,
                                  point_bytes_, std::min(lanes, rows_ - top), count});
      }
    }
  }

  const kernels::Kernels& kernels_;
  Fourier op_;
  int64_t rows_;
  int64_t columns_;
  FourierPlan<float> down_;
  FourierPlan<float> across_;
  /// Of a sample: 1 or 2.
  int64_t parts_;
  int64_t samples_;
  int64_t bins_;
  BoundExtent signals_;
  int64_t point_bytes_;
  int64_t buffer_bytes_;
  /// For each vector of columns, a point for each row.
  SharedBytes twists_;
};

}  // namespace

Offer match_long_fourier(const Request& request) {
  const Node& node = request.node;
  const kernels::Kernels& kernels = request.target.kernels;
  const int64_t length = node.op.as<Fourier>()->length;
  const Extent signals = product(node.outputs[0].shape(), 0, node.outputs[0].rank() - 2);
  auto rows = static_cast<int64_t>(std::sqrt(length));
  while (length % rows != 0) --rows;
  const bool outgrows_cache =
      length * kernels.lanes * 16 > 2 * std::max<int64_t>(request.target.cache_bytes, 256 << 10);
  if (node.inputs[0].dtype() != DataType::float32 || rows < 8 ||
      length / rows > FourierPlan<float>::longest ||
      (signals * 3 > kernels.lanes && !outgrows_cache)) {
    return Refusal{"its signals are better side by side"};
  }
  return match_node(request, text("long_fourier_f32_{}", kernels.name),
                    std::make_unique<LongFourierStep>(node, rows, kernels));
}

}  // namespace fuselet::cpu
