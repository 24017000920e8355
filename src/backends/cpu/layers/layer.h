// An operator with its epilogue, able to compute any range of pixels and channels of its output.
// That serves the threads, and fusion across layers too.
#pragma once

#include "backends/cpu/fusion/epilogue.h"
#include "backends/cpu/layers/geometry.h"

namespace fuselet::cpu {

class Filters;

/// What holds for a layer whatever its shapes.
struct LayerTraits {
  /// The kernel's name, without the epilogue.
  std::string name{};
  /// If not 0, a range that must be computed exactly consists of groups of this many rows.
  int64_t row_granule = 0;
  /// Whether the pixels that it sees are the rows of its tensors' last axis.
  bool takes_pitch = true;
  /// Whether its geometry tells which input pixels an output reads.
  bool is_local = true;
  /// Whether each range of parts prepares the same input again.
  bool repeats_work_per_part = false;
  /// The output may share its buffer with a residual, since each element is read before it is
  /// written.
  bool overwrites_residual = false;
  /// The output may share its buffer with the input, since each row is read before it is written.
  bool overwrites_input = false;
  /// Whether its output has the channels first, which ends a chain.
  bool writes_planes = false;
  /// As that of `Match`.
  bool halves_weights = false;
};

/// How a layer's work divides, for one binding.
struct Schedule {
  /// The output channels divide into this many parts.
  int64_t parts = 1;
  /// Ranges of pixels are best cut at multiples of this.
  int64_t granule = 1;
  /// An estimate of the whole work.
  int64_t cycles = 0;
};

class Layer {
 public:
  /// `earlier` is what the step covers before this layer. That must include the layer's input.
  Layer(const Request& request, const OpenGeometry& shape, Epilogue::Kind kind, Coverage earlier);
  Layer(const Layer&) = default;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  /// What the step covers once it has this layer. Call it once, while the graph lives.
  [[nodiscard]] Coverage take_coverage() { return std::move(coverage_); }
  /// Packs the weights, for all shapes.
  virtual void pack(WeightCache& /*weights*/) {}
  /// Sets the geometry and the schedule, and lays out the scratch of one thread.
  void bind(const Binding& binding, ScratchLayout& scratch);
  [[nodiscard]] virtual std::unique_ptr<Layer> copy() const = 0;
  virtual void compute(const Work& work) const = 0;

  [[nodiscard]] const CpuTarget& target() const { return target_; }
  [[nodiscard]] const LayerTraits& traits() const { return traits_; }
  [[nodiscard]] const Epilogue& epilogue() const { return epilogue_; }
  /// For the latest binding, or else for the shapes that the trace saw.
  [[nodiscard]] const Geometry& geometry() const { return geometry_; }
  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  /// Bytes in an element.
  [[nodiscard]] int64_t input_size() const { return input_size_; }
  [[nodiscard]] int64_t output_size() const { return output_size_; }

  /// Not null if weights must be packed before each run. Such a layer runs alone.
  [[nodiscard]] virtual const Filters* late_filters() const { return nullptr; }
  [[nodiscard]] virtual int64_t weight_bytes() const { return 0; }
  /// In a product of two tensors, the pixels that share one matrix of weights. Otherwise 0.
  [[nodiscard]] virtual int64_t matrix_rows() const { return 0; }
  /// If the input or the output has its channels first, the pixels in one of its planes. Otherwise
  /// 0.
  [[nodiscard]] virtual int64_t plane_pixels() const { return 0; }

  [[nodiscard]] int64_t input_bytes() const {
    return geometry_.input_pixels() * geometry_.input_channels * input_size_;
  }
  /// For a tensor in planes: one channel of the image that `pixel` lies in.
  [[nodiscard]] Image plane_of(const Image& input, int64_t pixel, int64_t channel) const {
    const int64_t pixels = plane_pixels();
    const int64_t image = pixel / pixels;
    return {input.data + (image * geometry_.input_channels + channel) * pixels * input_size_,
            input_size_, image * pixels};
  }
  /// Each task of channels reads all the input, and each task of pixels all the weights.
  [[nodiscard]] bool divides_by_channels() const { return weight_bytes() > input_bytes(); }
  [[nodiscard]] bool input_outgrows_cache() const { return input_bytes() > target_.cache_bytes; }

 protected:
  const CpuTarget& target_;
  Coverage coverage_;
  Geometry geometry_;
  Epilogue epilogue_;
  int64_t input_size_;
  int64_t output_size_;
  /// Only a constructor sets them.
  LayerTraits traits_;

 private:
  /// The part of `bind` that is the layer's own. The cycles leave out the epilogue.
  virtual Schedule choose_schedule(const Binding& binding, ScratchLayout& scratch) = 0;

  OpenGeometry open_geometry_;
  Schedule schedule_;
};

/// A layer that a copy of its step copies too.
struct OwnedLayer : std::unique_ptr<Layer> {
  OwnedLayer(std::unique_ptr<Layer> layer)  // NOLINT(google-explicit-constructor)
      : unique_ptr(std::move(layer)) {}
  OwnedLayer(const OwnedLayer& other) : unique_ptr(other->copy()) {}
  OwnedLayer(OwnedLayer&&) = default;
  OwnedLayer& operator=(const OwnedLayer&) = delete;
  OwnedLayer& operator=(OwnedLayer&&) = default;
  ~OwnedLayer() = default;
};

using LayerOffer = std::variant<std::unique_ptr<Layer>, Refusal>;

LayerOffer make_gemm_layer(const Request& request, const OpenGeometry& geometry, int64_t groups,
                           const Coverage& earlier);
/// Null where the direct form would be as quick.
std::unique_ptr<Layer> make_winograd_layer(const Request& request, const OpenGeometry& geometry,
                                           const Coverage& earlier);
std::unique_ptr<Layer> make_row_winograd_layer(const Request& request, const OpenGeometry& geometry,
                                               const Coverage& earlier);
LayerOffer make_float_depthwise_layer(const Request& request, const OpenGeometry& geometry,
                                      const Coverage& earlier);
LayerOffer make_integer_depthwise_layer(const Request& request, const OpenGeometry& geometry,
                                        const Coverage& earlier);
LayerOffer make_batched_matmul_layer(const Request& request, const Coverage& earlier);
/// Null unless the node multiplies tiny matrices by long rows.
std::unique_ptr<Layer> make_blend_layer(const Request& request, const Coverage& earlier);
LayerOffer make_block_layer(const Request& request, const Coverage& earlier);
/// Null unless the node has `narrow_weights`.
std::unique_ptr<Layer> make_narrow_float_layer(const Request& request, const Coverage& earlier);
LayerOffer make_pool_layer(const Request& request, const Coverage& earlier);
LayerOffer make_row_layer(const Request& request, const Coverage& earlier);

/// A chain fetches ahead in so many planes of its input.
inline constexpr int64_t most_planes = 4;
/// For a copy that turns planes into pixels, or with `writes_planes` pixels into planes. Null for
/// any other node.
std::unique_ptr<Layer> make_planes_layer(const Request& request, const Coverage& earlier,
                                         bool writes_planes);

/// The cycles of a GEMM that passes over its weights `passes` times. Large weights come from
/// memory.
inline int64_t product_cycles(const CpuTarget& target, int64_t rows, int64_t passes,
                              int64_t bytes) {
  const int64_t arithmetic = rows * (bytes / (8 * target.kernels.lanes));
  const int64_t fetching = bytes > target.cache_bytes ? passes * bytes / 6 : 0;
  return std::max(arithmetic, fetching) + std::min(arithmetic, fetching) / 4;
}

/// The best of those for the request's node.
LayerOffer make_layer(const Request& request, const Coverage& earlier);

}  // namespace fuselet::cpu
