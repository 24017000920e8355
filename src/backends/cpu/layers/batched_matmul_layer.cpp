// Matrix products whose second operand is packed at run time, one panel at a time.
#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/late_pairs.h"
#include "backends/cpu/packing/panels.h"
#include "backends/cpu/parallel.h"
#include "base/odometer.h"
#include "ops/layers/product.h"
#include "ops/movement/view.h"

namespace fuselet::cpu {
namespace {

/// The second operand, as it lies in a tensor that may have its axes in another order.
struct Matrices {
  Value source;
  /// In elements. Either of the last two strides is 1.
  Extent offset = 0;
  Extents strides;
};

/// Packing absorbs the copy that would arrange the operand, as attention's heads are.
Matrices find_matrices(const Request& request, Coverage& coverage) {
  const Value weights = request.node.inputs[1];
  const auto* copy = made_by<StridedCopy>(weights);
  if (copy != nullptr && weights.sole_user() != nullptr && weights != request.node.inputs[0] &&
      !is_taken(request, *weights.producer())) {
    const std::optional<Extents> strides = copy->strides_of_axes();
    if (strides && (strides->end()[-1] == 1 || strides->end()[-2] == 1)) {
      coverage.nodes.insert(coverage.nodes.begin(), weights.producer());
      return {weights.producer()->inputs[0], copy->offset, *strides};
    }
  }
  return {weights, 0, dense_strides(weights.shape())};
}

class BatchedMatMulLayer final : public Layer {
 public:
  BatchedMatMulLayer(const Request& request, Value x, Value y, const Coverage& earlier)
      : Layer(request, OpenGeometry::of_rows(row_count(y), x.extent(-1), y.extent(-1)),
              Epilogue::Kind::both, earlier),
        weights_port_(coverage_.inputs.size()),
        has_bias_(request.node.inputs[2]) {
    const auto [source, offset, strides] = find_matrices(request, coverage_);
    const bool transposed = request.node.op.as<MatMul>()->transposed_weights;
    const Extents batch = leading_axes(y.shape());
    batch_ = batch;
    x_strides_ = broadcast_strides(leading_axes(x.shape()), batch);
    weights_offset_ = offset;
    depth_stride_ = strides.end()[transposed ? -1 : -2];
    column_stride_ = strides.end()[transposed ? -2 : -1];
    Extents weight_strides = broadcast_strides(leading_axes(request.node.inputs[1].shape()), batch);
    for (int back = 1; back <= std::ssize(batch); ++back) {
      if (weight_strides.end()[-back] != 0) weight_strides.end()[-back] = strides.end()[-2 - back];
    }
    weight_strides_ = weight_strides;
    coverage_.inputs.push_back({source});
    if (has_bias_) coverage_.inputs.push_back({request.node.inputs[2]});
    if (is_integer(x.dtype())) pairs_.emplace(request, coverage_);
    traits_.name = text("batched_gemm_{}_{}", pairs_ ? "i16" : "f32", target_.kernels.name);
    matrix_rows_ = y.extent(-2);
    traits_.is_local = same(row_count(x), row_count(y));
    traits_.overwrites_residual = true;
  }

  [[nodiscard]] int64_t weight_bytes() const override {
    return geometry_.input_channels * geometry_.output_channels * 4;
  }
  [[nodiscard]] int64_t matrix_rows() const override { return matrix_rows_; }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<BatchedMatMulLayer>(*this);
  }

  Schedule choose_schedule(const Binding& binding, ScratchLayout& scratch) override {
    bind_all(binding, matrix_rows_, batch_, x_strides_, weight_strides_, weights_offset_,
             depth_stride_, column_stride_);
    divide_into_panels(target_.kernels, geometry_.output_channels,
                       best_width(products(), matrix_rows_), panels_);
    const int64_t widest = std::ranges::max(panels_, {}, &Panel::row_bytes).row_bytes;
    epilogue_.lay_out(widest / 4, scratch);
    bias_ = scratch.add(widest);
    packed_ = scratch.add(widest * geometry_.input_channels);
    if (pairs_) pairs_->lay_out(geometry_.input_channels, widest / 4, scratch);
    return {
        .parts = std::ssize(panels_),
        .granule = matrix_rows_,
        .cycles = geometry_.output_pixels() * (weight_bytes() / 4) / (2 * target_.kernels.lanes)};
  }

  void compute(const Work& work) const override {
    static constexpr kernels::Index only_stretch = 0;
    for_row_parts(
        work.first, work.last, matrix_rows_, [&](int64_t matrix, int64_t top, int64_t bottom) {
          const int64_t first_row = offset_at(matrix, batch_, x_strides_) * matrix_rows_ + top;
          for (int64_t part = work.first_part; part < work.last_part; ++part) {
            const Panel& panel = panels_[part];
            pack_panel(work, offset_at(matrix, batch_, weight_strides_), panel);
            epilogue_.produce(work, matrix * matrix_rows_ + top, bottom - top, panel.first_channel,
                              panel.channels,
                              [&](kernels::Finish finish, std::byte* output, int64_t stride,
                                  int64_t row, int64_t rows) {
                                finish.bias = work.scratch + bias_;
                                multiply(work, panel,
                                         {.input = work.input.at(first_row + row),
                                          .row_stride = work.input.stride,
                                          .rows = rows,
                                          .taps = &only_stretch,
                                          .depth = geometry_.input_channels,
                                          .panel = work.scratch + packed_,
                                          .channels = panel.channels,
                                          .output = output,
                                          .output_stride = stride,
                                          .finish = finish});
                              });
          }
        });
  }

 private:
  [[nodiscard]] const kernels::ProductKernels& products() const {
    return pairs_ ? target_.kernels.pairs : target_.kernels.floats;
  }

  void multiply(const Work& work, const Panel& panel, const kernels::Gemm& whole) const {
    if (!pairs_) return panel.kernel(products())(whole);
    for (int64_t top = 0; top < whole.rows; top += LatePairs::most_rows) {
      kernels::Gemm gemm = whole;
      gemm.input += top * whole.row_stride;
      gemm.output += top * whole.output_stride;
      gemm.rows = std::min(LatePairs::most_rows, whole.rows - top);
      pairs_->stage(work, gemm);
      panel.kernel(products())(gemm);
    }
  }

  void pack_panel(const Work& work, int64_t offset, const Panel& panel) const {
    std::memset(work.scratch + bias_, 0, panel.row_bytes);
    if (has_bias_) {
      std::memcpy(work.scratch + bias_,
                  work.operands[weights_port_ + 1].data + panel.first_channel * 4,
                  panel.channels * 4);
    }
    const int64_t depth = geometry_.input_channels;
    const std::byte* from =
        work.operands[weights_port_].data +
        (weights_offset_ + offset + panel.first_channel * column_stride_) * input_size_;
    std::byte* to = work.scratch + packed_;
    if (pairs_)
      return pairs_->pack(work, panel, from, depth_stride_, column_stride_, to,
                          work.scratch + bias_);
    if (column_stride_ != 1)
      return panel.pack(target_.kernels, from, column_stride_ * 4, depth, to);
    panel.pack_rows(target_.kernels, from, depth_stride_ * 4, depth, to);
  }

  BoundExtents batch_;
  /// In matrices.
  BoundExtents x_strides_;
  /// These four in elements.
  BoundExtents weight_strides_;
  BoundExtent weights_offset_;
  BoundExtent depth_stride_;
  BoundExtent column_stride_;
  std::vector<Panel> panels_;
  size_t weights_port_;
  bool has_bias_;
  /// Only for integers.
  std::optional<LatePairs> pairs_;
  BoundExtent matrix_rows_;
  /// Offsets in the scratch.
  int64_t bias_ = 0;
  int64_t packed_ = 0;
};

}  // namespace

LayerOffer make_batched_matmul_layer(const Request& request, const Coverage& earlier) {
  const Value x = request.node.inputs[0];
  if (x.dtype() == DataType::int16)
    return Refusal{text("a product of {} has a kernel only for one matrix of weights", x.dtype())};
  return std::make_unique<BatchedMatMulLayer>(request, x, request.node.outputs[0], earlier);
}

}  // namespace fuselet::cpu
