// Softmax, and layer and RMS normalisation: each row of the last axis from itself alone.
#include "backends/cpu/layers/layer.h"
#include "ops/layers/normalization.h"

namespace fuselet::cpu {
namespace {

class RowLayer final : public Layer {
 public:
  using Kernel = void (*)(const kernels::Rows&, float);

  RowLayer(const Request& request, Value x, std::string_view what, Kernel kernel, double parameter,
           const Coverage& earlier)
      : Layer(request, OpenGeometry::of_rows(row_count(x), x.extent(-1), x.extent(-1)),
              Epilogue::Kind::program_only, earlier),
        kernel_(kernel),
        parameter_(static_cast<float>(parameter)) {
    traits_.name = text("{}_f32_{}", what, target_.kernels.name);
    traits_.takes_pitch = false;
    traits_.overwrites_input = true;
  }

  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<RowLayer>(*this);
  }

  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    epilogue_.lay_out(geometry_.output_channels, scratch, 1);
    return {.cycles = geometry_.output_pixels() * (20 + geometry_.output_channels / 2)};
  }

  void compute(const Work& work) const override {
    epilogue_.produce(work, work.first, work.last - work.first, 0, geometry_.output_channels,
                      [&](const kernels::Finish&, std::byte* output, int64_t stride, int64_t offset,
                          int64_t rows) {
                        kernel_({work.input.at(work.first + offset), work.input.stride, output,
                                 stride, rows, geometry_.output_channels},
                                parameter_);
                      });
  }

 private:
  Kernel kernel_;
  float parameter_;
};

}  // namespace

LayerOffer make_row_layer(const Request& request, const Coverage& earlier) {
  const Value x = request.node.inputs[0];
  const kernels::Kernels& kernels = request.target.kernels;
  if (x.dtype() != DataType::float32) return refuse_type(x);
  if (const auto* op = request.node.op.as<Standardize>()) {
    return std::make_unique<RowLayer>(request, x, "standardize", kernels.standardize, op->epsilon,
                                      earlier);
  }
  if (const auto* op = request.node.op.as<RmsNormalize>()) {
    return std::make_unique<RowLayer>(request, x, "rms_normalize", kernels.rms_normalize,
                                      op->epsilon, earlier);
  }
  const double beta = request.node.op.as<Softmax>()->beta;
  if (!(beta > 0)) return Refusal{"its beta is not positive"};
  return std::make_unique<RowLayer>(request, x, "softmax", kernels.softmax, beta, earlier);
}

}  // namespace fuselet::cpu
