// Matrix products whose second operand is packed at run time, one panel at a time.
#include <cstring>

#include "backends/cpu/layer.h"
#include "backends/cpu/panels.h"
#include "backends/cpu/parallel.h"
#include "base/odometer.h"
#include "ops/product.h"

namespace fuselet::cpu {
namespace {

Shape leading_axes(Value matrices) {
  return {matrices.shape().begin(), matrices.shape().end() - 2};
}

class BatchedMatMulLayer final : public Layer {
 public:
  BatchedMatMulLayer(const Request& request, Value x, Value y, Match& match)
      : Layer(request, Geometry::of_rows(y.size() / y.extent(-1), x.extent(-1), y.extent(-1)),
              Tail::Kind::both, match),
        transposed_(request.node.op.as<MatMul>()->transposed_weights),
        rows_(y.extent(-2)),
        batch_(leading_axes(y)),
        x_strides_(broadcast_strides(leading_axes(x), batch_)),
        weight_strides_(broadcast_strides(leading_axes(request.node.inputs[1]), batch_)),
        panels_(divide_into_panels(target.kernels, y.extent(-1), rows_)),
        weights_port_(match.inputs.size()) {
    match.inputs.push_back({request.node.inputs[1], true});
    has_bias_ = static_cast<bool>(request.node.inputs[2]);
    if (has_bias_) match.inputs.push_back({request.node.inputs[2]});
    name = text("batched_gemm_f32_{}", target.kernels.name);
    parts = std::ssize(panels_);
    granule = rows_;
    is_local = false;
    cycles += y.size() * x.extent(-1) / (2 * target.kernels.lanes);
    overwrites_residual = true;
  }

  void prepare(WeightCache& /*weights*/, ScratchLayout& scratch) override {
    const int64_t widest = std::ranges::max(panels_, {}, &Panel::row_bytes).row_bytes;
    tail.prepare(widest / 4, scratch);
    bias_ = scratch.add(widest);
    packed_ = scratch.add(widest * geometry.input_channels);
  }

  void compute(const Work& work) const override {
    static constexpr kernels::Index only_run = 0;
    for_row_parts(work.first, work.last, rows_, [&](int64_t matrix, int64_t top, int64_t bottom) {
      const int64_t first_row = offset_at(matrix, batch_, x_strides_) * rows_ + top;
      for (int64_t part = work.first_part; part < work.last_part; ++part) {
        const Panel& panel = panels_[part];
        pack(work, offset_at(matrix, batch_, weight_strides_), panel);
        tail.produce(work, matrix * rows_ + top, bottom - top, panel.first_channel, panel.channels,
                     [&](kernels::Finish finish, std::byte* output, int64_t stride, int64_t row,
                         int64_t rows) {
                       finish.bias = work.scratch + bias_;
                       panel.kernel(target.kernels.floats)({.input = work.input.at(first_row + row),
                                                            .row_stride = work.input.stride,
                                                            .rows = rows,
                                                            .taps = &only_run,
                                                            .depth = geometry.input_channels,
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
  void pack(const Work& work, int64_t matrix, const Panel& panel) const {
    std::memset(work.scratch + bias_, 0, panel.row_bytes);
    if (has_bias_) {
      std::memcpy(work.scratch + bias_,
                  work.operands[weights_port_ + 1].data + panel.first_channel * 4,
                  panel.channels * 4);
    }
    const int64_t depth = geometry.input_channels;
    const int64_t stride = work.operands[weights_port_].pitch * 4;
    const std::byte* from = work.operands[weights_port_].data +
                            matrix * (transposed_ ? geometry.output_channels : depth) * stride;
    std::byte* to = work.scratch + packed_;
    if (transposed_)
      return panel.pack(target.kernels, from + panel.first_channel * stride, stride, depth, to);
    panel.pack_rows(target.kernels, from + panel.first_channel * 4, stride, depth, to);
  }

  bool transposed_;
  bool has_bias_ = false;
  int64_t rows_;
  Shape batch_;
  /// In matrices.
  Ints x_strides_;
  Ints weight_strides_;
  std::vector<Panel> panels_;
  size_t weights_port_;
  /// Offsets in the scratch.
  int64_t bias_ = 0;
  int64_t packed_ = 0;
};

}  // namespace

LayerOffer make_batched_matmul_layer(const Request& request, Match& match) {
  const Value x = request.node.inputs[0];
  if (x.dtype() != DataType::float32)
    return Refusal{
        text("a product of {} matrices has a kernel only for constant 8-bit weights", x.dtype())};
  return std::make_unique<BatchedMatMulLayer>(request, x, request.node.outputs[0], match);
}

}  // namespace fuselet::cpu
