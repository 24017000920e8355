// Reads two-dimensional images at computed places, with vectors along the channels.
#include "ops/layers/sampling.h"

#include <cmath>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

/// The two cells of one axis around a coordinate, which are -1 where they stand for zeros.
struct Neighbours {
  std::array<int64_t, 2> cells;
  std::array<float, 2> weights;
};

/// The cell that stands for a whole number outside the image.
int64_t cell_beyond(float cell, int64_t extent, Outside outside) {
  if (outside == Outside::zeros) return -1;
  const float margin = outside == Outside::mirror_at_edges ? 0.5F : 0;
  const float period = 2 * (static_cast<float>(extent - 1) + 2 * margin);
  if (outside != Outside::border && period > 0)
    cell = std::fabs(std::remainder(cell + margin, period)) - margin;
  return cell > 0 ? static_cast<int64_t>(std::min(cell, static_cast<float>(extent - 1))) : 0;
}

[[gnu::noinline]] Neighbours neighbours_at_border(float at, int64_t extent, const Sample& op) {
  const auto last = static_cast<float>(extent - 1);
  if (op.outside == Outside::zeros || op.outside == Outside::border)
    at = std::clamp(at, -3.0F, last + 3);
  const float below = std::floor(at);
  const auto cell = [&](float whole) {
    return whole >= 0 && whole <= last ? static_cast<int64_t>(whole)
                                       : cell_beyond(whole, extent, op.outside);
  };
  return {{cell(below), cell(below + 1)}, {1 - (at - below), at - below}};
}

[[gnu::always_inline]] inline Neighbours neighbours_of(float at, int64_t extent, const Sample& op) {
  if (op.interpolation == Interpolation::nearest) at = std::nearbyint(at);
  if (!(at >= 0 && at < static_cast<float>(extent - 1)))
    return neighbours_at_border(at, extent, op);
  const auto below = static_cast<int64_t>(at);
  const float fraction = at - static_cast<float>(below);
  return {{below, below + 1}, {1 - fraction, fraction}};
}

/// The four pixels around a point, row by row, and their weights.
struct Corners {
  std::array<const float*, 4> pixels;
  std::array<float, 4> weights;
};

/// `Count` is a number, or for the few channels of a picture a constant.
template <class Count>
void blend_corners(std::span<const Corners> points, Count channels, float* __restrict to) {
  for (const auto [pixels, weights] : points) {
    for (int64_t c = 0; c < channels; ++c)
      *to++ = (pixels[0][c] * weights[0] + pixels[1][c] * weights[1]) +
              (pixels[2][c] * weights[2] + pixels[3][c] * weights[3]);
  }
}

class SamplingStep final : public OpenStep<SamplingStep> {
 public:
  explicit SamplingStep(const Node& node)
      : op_(*node.op.as<Sample>()),
        shape_(node.inputs[0].shape()),
        points_(node.inputs[1].size()) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, shape_, points_);
    return {shape_[3] * 4};
  }

  void run(const StepContext& context) const override {
    for_ranges(
        context, points_, 16, points_ * (20 + shape_[3]),
        [&](int64_t first, int64_t last, int thread) {
          const std::span zeros(reinterpret_cast<float*>(context.scratch(thread)), shape_[3]);
          std::ranges::fill(zeros, 0.0F);
          const int64_t each = points_ / shape_[0];
          for_row_parts(first, last, each, [&](int64_t image, int64_t left, int64_t right) {
            sample_image(context, image, image * each + left, image * each + right, zeros.data());
          });
        });
  }

 private:
  void sample_image(const StepContext& context, int64_t image, int64_t first, int64_t last,
                    const float* zeros) const {
    const auto floats = [&](int input) {
      return reinterpret_cast<const float*>(context.inputs[input].data);
    };
    const int64_t height = shape_[1];
    const int64_t width = shape_[2];
    const int64_t channels = shape_[3];
    const float* const pixels = floats(0) + image * height * width * channels;
    const Sample op = op_;
    // While a batch of points is located, its pixels arrive in the cache.
    std::array<Corners, 32> room;
    for (; first < last; first += std::ssize(room)) {
      const std::span batch =
          std::span(room).first(std::min<int64_t>(std::ssize(room), last - first));
      for (int64_t point = first; Corners & corners : batch) {
        const Neighbours y = neighbours_of(floats(1)[point], height, op);
        const Neighbours x = neighbours_of(floats(2)[point++], width, op);
        for (int i = 0; i < 4; ++i) {
          const int64_t row = y.cells[i / 2];
          const int64_t column = x.cells[i % 2];
          corners.pixels[i] =
              (row | column) < 0 ? zeros : pixels + (row * width + column) * channels;
          corners.weights[i] = y.weights[i / 2] * x.weights[i % 2];
          __builtin_prefetch(corners.pixels[i]);
        }
      }
      float* to = reinterpret_cast<float*>(context.outputs[0].data) + first * channels;
      if (op.interpolation == Interpolation::nearest) {
        for (const Corners& corners : batch) to = std::copy_n(corners.pixels[0], channels, to);
      } else if (channels == 3) {
        blend_corners(batch, std::integral_constant<int64_t, 3>(), to);
      } else {
        blend_corners(batch, channels, to);
      }
    }
  }

  Sample op_;
  BoundExtents shape_;
  BoundExtent points_;
};

}  // namespace

Offer match_sample(const Request& request) {
  const Values& inputs = request.node.inputs;
  if (inputs[0].dtype() != DataType::float32) return refuse_type(inputs[0]);
  if (inputs.size() != 3 || request.node.op.as<Sample>()->interpolation == Interpolation::cubic ||
      inputs[1].shape() != inputs[2].shape() || inputs[0].extent(1) > 1 << 24 ||
      inputs[0].extent(2) > 1 << 24)
    return Refusal{"it runs as gathers"};
  return match_node(request, "sample_grid", std::make_unique<SamplingStep>(request.node));
}

}  // namespace fuselet::cpu
