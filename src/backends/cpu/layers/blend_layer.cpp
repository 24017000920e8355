// Products of tiny matrices with long rows, as a pointwise convolution of planes in narrow groups
// is. Each row of the result is a weighted sum of a few rows, which are read where they lie.
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/parallel.h"
#include "base/odometer.h"
#include "ops/layers/product.h"

namespace fuselet::cpu {
namespace {

constexpr std::array<int32_t, 4> rows_in_order{0, 1, 2, 3};

class BlendLayer final : public Layer {
 public:
  BlendLayer(const Request& request, Value x, Value y, const Coverage& earlier)
      : Layer(request, OpenGeometry::of_rows(row_count(y), x.extent(-1), y.extent(-1)),
              Epilogue::Kind::program_only, earlier),
        rows_port_(coverage_.inputs.size()),
        matrix_rows_(y.extent(-2)),
        batch_(leading_axes(y.shape())),
        x_strides_(broadcast_strides(leading_axes(x.shape()), leading_axes(y.shape()))) {
    coverage_.inputs.push_back({request.node.inputs[1]});
    traits_.name = text("blend_rows_f32_{}", target_.kernels.name);
    traits_.is_local = false;
  }

  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<BlendLayer>(*this);
  }

  Schedule choose_schedule(const Binding& binding, ScratchLayout& scratch) override {
    bind_all(binding, batch_, x_strides_);
    epilogue_.lay_out(part_columns, scratch);
    return {.parts = ceil_div(geometry_.output_channels, part_columns),
            .granule = matrix_rows_,
            .cycles = geometry_.output_pixels() * geometry_.output_channels};
  }

  void compute(const Work& work) const override {
    const int64_t depth = geometry_.input_channels;
    const int64_t columns = geometry_.output_channels;
    for_row_parts(
        work.first, work.last, matrix_rows_, [&](int64_t matrix, int64_t top, int64_t bottom) {
          const int64_t first_row = offset_at(matrix, batch_, x_strides_) * matrix_rows_ + top;
          for (int64_t part = work.first_part; part < work.last_part; ++part) {
            const int64_t left = part * part_columns;
            const int64_t width = std::min(part_columns, columns - left);
            const std::byte* from =
                work.operands[rows_port_].data + (matrix * depth * columns + left) * 4;
            const auto blend = [&](const kernels::Finish& /*finish*/, std::byte* output,
                                   int64_t stride, int64_t offset, int64_t rows) {
              for (int64_t row = 0; row < rows; ++row) {
                const std::byte* weights = work.input.at(first_row + offset + row);
                target_.kernels.blend({{from, columns * 4, output + row * stride, 0, 1, width},
                                       depth,
                                       rows_in_order.data(),
                                       reinterpret_cast<const float*>(weights)});
              }
            };
            epilogue_.produce(work, matrix * matrix_rows_ + top, bottom - top, left, width, blend);
          }
        });
  }

 private:
  static constexpr int64_t part_columns = 512;

  size_t rows_port_;
  int64_t matrix_rows_;
  BoundExtents batch_;
  BoundExtents x_strides_;
};

}  // namespace

std::unique_ptr<Layer> make_blend_layer(const Request& request, const Coverage& earlier) {
  const Node& node = request.node;
  const Value x = node.inputs[0];
  const Value y = node.outputs[0];
  const auto is_tiny = [](Extent extent) {
    return extent.is_fixed() && extent.seen() <= std::ssize(rows_in_order);
  };
  const bool fits = x.dtype() == DataType::float32 && !node.inputs[2] &&
                    !node.inputs[1].constant() && !node.op.as<MatMul>()->transposed_weights &&
                    is_tiny(x.extent(-1)) && is_tiny(x.extent(-2)) &&
                    y.extent(-1).typical() >= 64 &&
                    same(leading_axes(node.inputs[1].shape()), leading_axes(y.shape()));
  return fits ? std::make_unique<BlendLayer>(request, x, y, earlier) : nullptr;
}

}  // namespace fuselet::cpu
