// Matrix products with weights that stay narrow in memory.
#include <cstring>

#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/compact_matrix.h"
#include "backends/cpu/packing/filters.h"
#include "ops/layers/product.h"
#include "ops/quantization/narrow_types.h"

namespace fuselet::cpu {
namespace {

/// Up to so many rows of floats take the weights as they are. For more, expanding them pays.
constexpr int64_t most_direct_rows = 3;
/// `multiply_rounded` starts at multiples of 8 rows, and the GEMM's tiles have 6.
constexpr int64_t row_granule = 24;
/// Smaller weights stay in the cache as floats, where they can be part of a chain.
constexpr int64_t least_narrow_weights = 16 << 10;

class CompactLayer final : public Layer {
 public:
  CompactLayer(const Request& request, CompactMatrix matrix, Value bias, Rounding rounding,
               const Coverage& earlier)
      : Layer(request,
              OpenGeometry::of_rows(row_count(request.node.outputs[0]), matrix.layout().depth,
                                    matrix.channels()),
              Epilogue::Kind::both, earlier),
        matrix_(std::move(matrix)),
        bias_source_(bias ? bias.constant() : nullptr),
        rounds_(rounding != Rounding::never),
        is_whole_(rounding == Rounding::needless) {
    traits_.name =
        text("gemm_{}_{}_{}", matrix_.kind(), rounds_ ? "i8" : "f32", target_.kernels.name);
    traits_.is_local = false;
    traits_.halves_weights = matrix_.layout().bits == 16;
    traits_.repeats_work_per_part = rounds_;
    traits_.overwrites_residual = true;
  }

  [[nodiscard]] int64_t weight_bytes() const override {
    // Each task of rows would expand all the weights again.
    return matrix_.channels() * matrix_.layout().depth * (rounds_ ? matrix_.layout().bits : 32) / 8;
  }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<CompactLayer>(*this);
  }

  void pack(WeightCache& weights) override {
    matrix_.pack(weights);
    const int64_t bytes = (matrix_.channels() + channel_slack) * 4;
    bias_ = weights.get(
        Digest().add("bias").add(bias_source_ ? bias_source_->identity() : 0).add(bytes), [&] {
          Buffer padded(bytes);
          std::memset(padded.data(), 0, bytes);
          if (bias_source_)
            std::memcpy(padded.data(), bias_source_->read_unaligned().get(),
                        matrix_.channels() * 4);
          return std::move(padded).share();
        });
    bias_source_ = nullptr;
  }

  void compute(const Work& work) const override {
    const kernels::CompactKernels& kernels = target_.kernels.compact;
    for (int64_t row = work.first; row < work.last;) {
      const int64_t rows = work.last - row <= last_block_rows() ? work.last - row : block_rows_;
      Image input{work.input.at(row), work.input.stride};
      if (staged_stride_ > 0) {
        const kernels::Rows block{input.data, input.stride, work.scratch + staged_, staged_stride_,
                                  rows};
        rounds_ ? kernels.stage_rounded(block, matrix_.layout(), is_whole_)
                : kernels.stage_floats(block, matrix_.layout());
        input = {work.scratch + staged_, staged_stride_};
      }
      for (int64_t panel = work.first_part; panel < work.last_part; panel += tile_panels_)
        produce(work, input, row, rows, panel, std::min(tile_panels_, work.last_part - panel));
      row += rows;
    }
  }

 private:
  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    const kernels::CompactLayout& layout = matrix_.layout();
    const int64_t rows = geometry_.output_pixels();
    const int64_t width = matrix_.panel_channels();
    expands_ = !rounds_ && rows > most_direct_rows;
    const int64_t group_bytes = layout.group_units * kernels::unit_depth * (rounds_ ? 1 : 4);
    staged_stride_ =
        expands_ ? 0 : layout.blocks * layout.groups * (group_bytes + kernels::group_trailer_bytes);
    const int64_t row_bytes = std::max(staged_stride_, rounds_ ? 1 : layout.depth * 4);
    block_rows_ =
        std::max<int64_t>(target_.cache_bytes / 2 / row_bytes / row_granule, 2) * row_granule;
    // An epilogue's program is slow on short rows, and the streams of a few rows should be long.
    const int64_t tile_channels =
        expands_ ? (epilogue_.has_program() ? 64 : 1) : (rows > 4 ? 128 : 4096);
    tile_panels_ = round_up(ceil_div(tile_channels, width), gemm_panels());
    epilogue_.lay_out(tile_panels_ * width, scratch, row_granule);
    staged_ = scratch.add(round_up(std::min(rows, last_block_rows()), 8) * staged_stride_);
    expanded_ = scratch.add(expands_ ? tile_panels_ * width * layout.depth * 4 : 0);
    const int64_t vectors = matrix_.channels() * layout.depth / target_.kernels.lanes;
    return {.parts = matrix_.panel_count(),
            .granule = row_granule,
            .cycles = vectors * (rows + 1) / (rounds_ ? 6 : 2)};
  }

  /// A small rest is not worth another pass over the weights.
  [[nodiscard]] int64_t last_block_rows() const { return block_rows_ * 7 / 4; }
  /// The panels that make one of the GEMM's.
  [[nodiscard]] int64_t gemm_panels() const {
    return target_.kernels.floats.best_width / kernels::compact_width;
  }

  void produce(const Work& work, const Image& input, int64_t row, int64_t rows, int64_t panel,
               int64_t panels) const {
    const int64_t channel = panel * matrix_.panel_channels();
    const int64_t channels =
        std::min(panels * matrix_.panel_channels(), matrix_.channels() - channel);
    epilogue_.produce(work, row, rows, channel, channels,
                      [&](kernels::Finish finish, std::byte* output, int64_t stride, int64_t offset,
                          int64_t count) {
                        finish.bias = bias_.get() + channel * 4;
                        const kernels::CompactProduct product{&matrix_.layout(),
                                                              matrix_.panel(panel),
                                                              channels,
                                                              input.at(offset),
                                                              input.stride,
                                                              count,
                                                              output,
                                                              stride,
                                                              finish};
                        if (expands_)
                          return multiply_expanded(work, product, row + offset, panel, offset == 0);
                        const kernels::CompactKernels& kernels = target_.kernels.compact;
                        (rounds_ ? kernels.multiply_rounded : kernels.multiply_floats)(product);
                      });
  }

  /// The expanded panels stay in the scratch for the later rows of a block.
  void multiply_expanded(const Work& work, const kernels::CompactProduct& product, int64_t row,
                         int64_t first_panel, bool is_first) const {
    static constexpr kernels::Index only_stretch = 0;
    const kernels::CompactLayout& layout = matrix_.layout();
    const int64_t width = matrix_.panel_channels();
    for (int64_t done = 0; done < product.channels; done += gemm_panels() * width) {
      const int64_t channels = std::min(gemm_panels() * width, product.channels - done);
      const int64_t vectors = ceil_div(channels, target_.kernels.lanes);
      const int64_t panel = first_panel + done / width;
      const int64_t panels = ceil_div(channels, width);
      std::byte* const floats = work.scratch + expanded_ + done * layout.depth * 4;
      // Where the last vector is spare, it lands on the next row's first, which is written later.
      for (int64_t i = panels; is_first && i-- > 0;) {
        target_.kernels.compact.expand(layout, matrix_.panel(panel + i), floats + i * width * 4,
                                       vectors * target_.kernels.lanes * 4);
      }
      kernels::Gemm gemm{.input = product.input,
                         .row_stride = product.row_stride,
                         .rows = product.rows,
                         .taps = &only_stretch,
                         .depth = layout.depth,
                         .panel = floats,
                         .upcoming = matrix_.panel(panel + panels),
                         .upcoming_bytes = is_first ? panels * layout.panel_bytes : 0,
                         .channels = channels,
                         .output = product.output + done * 4,
                         .output_stride = product.output_stride,
                         .finish = epilogue_.finish(work, row, panel * width)};
      gemm.finish.bias = bias_.get() + panel * width * 4;
      target_.kernels.floats.gemm[vectors - 1](gemm);
    }
  }

  CompactMatrix matrix_;
  /// Until it is packed.
  ConstantPtr bias_source_;
  SharedBytes bias_;
  /// Whether the input is rounded to int8, and whether that changes nothing.
  bool rounds_;
  bool is_whole_;
  bool expands_ = false;
  int64_t block_rows_ = 0;
  /// The panels that the epilogue takes at a time.
  int64_t tile_panels_ = 0;
  /// 0 if the kernel reads the input as it is.
  int64_t staged_stride_ = 0;
  /// Offsets in the scratch.
  int64_t staged_ = 0;
  int64_t expanded_ = 0;
};

}  // namespace

LayerOffer make_block_layer(const Request& request, const Coverage& earlier) {
  const BlockMatMul& op = *request.node.op.as<BlockMatMul>();
  const Value bias = request.node.inputs[4];
  auto matrix = CompactMatrix::of_blocks(request.target.kernels, op.weights, request.node.inputs);
  if (!matrix || (bias && !bias.constant()))
    return Refusal{"its weights are computed at run time, or their blocks are tiny"};
  const bool is_overruled = request.target.fast_math && op.rounding == Rounding::never;
  return std::make_unique<CompactLayer>(request, std::move(*matrix), bias,
                                        is_overruled ? Rounding::allowed : op.rounding, earlier);
}

std::optional<CompactMatrix> narrow_weights(const Node& node, const CpuTarget& target) {
  const auto* op = node.op.as<MatMul>();
  if (op == nullptr) return {};
  const Value weights = node.inputs[1];
  if (!weights.constant() || weights.rank() != 2 || weights.size() < least_narrow_weights ||
      (node.inputs[2] && !node.inputs[2].constant())) {
    return {};
  }
  // Many rows gain nothing from narrow weights, so a file of floats is then not searched for them.
  const Extent rows = row_count(node.outputs[0]);
  const ConstantPtr source = transposed_source(weights);
  const bool may_be_few = target.rows_vary || (rows.is_fixed() && rows.seen() <= most_direct_rows);
  if (!may_be_few && narrow_source(source ? *source : *weights.constant()) == nullptr) return {};
  // The kernels for bf16 keep their weights as narrow, and are quicker.
  if (short_float_kernels(target, node.inputs[0].extent(-1)) != nullptr) return {};
  return CompactMatrix::of_floats(target.kernels, weights, op->transposed_weights);
}

std::unique_ptr<Layer> make_narrow_float_layer(const Request& request, const Coverage& earlier) {
  std::optional<CompactMatrix> matrix = narrow_weights(request.node, request.target);
  if (!matrix) return nullptr;
  return std::make_unique<CompactLayer>(request, std::move(*matrix), request.node.inputs[2],
                                        Rounding::never, earlier);
}

}  // namespace fuselet::cpu
