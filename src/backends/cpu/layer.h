// An operator with its epilogue, able to compute any range of pixels and channels of its output.
// That serves the threads, and fusion across layers too.
#pragma once

#include "backends/cpu/epilogue.h"
#include "backends/cpu/geometry.h"

namespace fuselet::cpu {

class Filters;

class Layer {
 public:
  /// Appends the node, its epilogue and their ports to `match`. The node's first input is not among
  /// those.
  Layer(const Request& request, const OpenGeometry& shape, Epilogue::Kind kind, Match& match);
  Layer(const Layer&) = default;
  Layer& operator=(const Layer&) = delete;
  virtual ~Layer() = default;

  /// Packs the weights, for all shapes.
  virtual void pack(WeightCache& /*weights*/) {}
  /// Sets the geometry and the schedule, and lays out the scratch of one thread.
  void bind(const Binding& binding, ScratchLayout& scratch);
  [[nodiscard]] virtual std::unique_ptr<Layer> copy() const = 0;
  /// Not null if weights must be packed before each run. Such a layer runs alone.
  [[nodiscard]] virtual const Filters* late_filters() const { return nullptr; }
  virtual void compute(const Work& work) const = 0;

  [[nodiscard]] int64_t input_bytes() const {
    return geometry.input_pixels() * geometry.input_channels * input_size;
  }
  /// For an input in planes: one channel of the image that `pixel` lies in.
  [[nodiscard]] Image plane_of(const Image& input, int64_t pixel, int64_t channel) const {
    const int64_t image = pixel / plane_pixels;
    return {input.data + (image * geometry.input_channels + channel) * plane_pixels * input_size,
            input_size, image * plane_pixels};
  }
  /// Each task of channels reads all the input, and each task of pixels all the weights.
  [[nodiscard]] bool divides_by_channels() const { return weight_bytes > input_bytes(); }

  [[nodiscard]] bool input_outgrows_cache() const { return input_bytes() > target.cache_bytes; }

  const CpuTarget& target;
  OpenGeometry open_geometry;
  /// As bound, or else as seen.
  Geometry geometry;
  Epilogue epilogue;
  std::string name;
  /// Bytes in an element.
  int64_t input_size;
  int64_t output_size;
  /// Into which the output channels divide.
  int64_t parts = 1;
  /// Ranges of pixels are best cut at multiples of this.
  int64_t granule = 1;
  /// If not 0, a range that must be computed exactly consists of groups of this many rows.
  int64_t row_granule = 0;
  /// If not 0, each run of this many pixels has weights of its own.
  BoundExtent matrix_rows;
  /// If not 0, the input has its channels first, in planes of this many pixels.
  BoundExtent plane_pixels;
  int64_t cycles = 0;
  int64_t weight_bytes = 0;
  /// Whether the pixels that it sees are the rows of its tensors' last axis.
  bool takes_pitch = true;
  /// Whether its geometry tells which input pixels an output reads.
  bool is_local = true;
  /// Whether each range of parts prepares the same input again.
  bool repeats_work_per_part = false;
  /// Whether it reads each element of a residual once, just before it writes that output.
  bool overwrites_residual = false;
  /// The output may share its buffer with the input, since each row is read before it is written.
  bool overwrites_input = false;

 private:
  /// The part of `bind` that is the layer's own. It adds to `cycles`.
  virtual void schedule(const Binding& binding, ScratchLayout& scratch) = 0;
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
                           Match& match);
/// Null where the direct form would be as quick.
std::unique_ptr<Layer> make_winograd_layer(const Request& request, const OpenGeometry& geometry,
                                           Match& match);
LayerOffer make_float_depthwise_layer(const Request& request, const OpenGeometry& geometry,
                                      Match& match);
LayerOffer make_integer_depthwise_layer(const Request& request, const OpenGeometry& geometry,
                                        Match& match);
LayerOffer make_batched_matmul_layer(const Request& request, Match& match);
LayerOffer make_pool_layer(const Request& request, Match& match);
LayerOffer make_row_layer(const Request& request, Match& match);

inline constexpr int64_t most_planes = 4;
/// For a copy that turns the few planes of a picture into pixels. Null for any other node.
std::unique_ptr<Layer> make_planes_layer(const Request& request, Match& match);

/// The best of those for the request's node. A refusal leaves `match` as it was.
LayerOffer make_layer(const Request& request, Match& match);

}  // namespace fuselet::cpu
