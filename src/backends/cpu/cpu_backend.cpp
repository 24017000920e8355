#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/matchers.h"
#include "ops/detection/detection.h"
#include "ops/detection/regions.h"
#include "ops/detection/suppression.h"
#include "ops/layers/frame.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/layers/sampling.h"
#include "ops/math/counting.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/random.h"
#include "ops/math/reduce.h"
#include "ops/math/sorting.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/scatter.h"
#include "ops/movement/tensor_list.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/quantization/dynamic_range.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"
#include "ops/sequence/fixed_point_lstm.h"
#include "ops/sequence/usual_cells.h"
#include "ops/signal/fourier.h"
#include "ops/signal/fourier_conv.h"

namespace fuselet {
namespace cpu {
namespace {

struct Matcher {
  std::string_view op;
  Offer (*match)(const Request&);
};

/// An operator's matchers are tried in order, and the last refusal is the one reported.
constexpr auto matchers = std::to_array<Matcher>({
    {Conv::name, match_layers},
    {MatMul::name, match_layers},
    {BlockMatMul::name, match_layers},
    {Pool::name, match_layers},
    {Reduce::name, match_typed_reduction},
    {Reduce::name, match_row_reduction},
    {Reduce::name, match_layers},
    {Elementwise::name, match_elementwise},
    {Softmax::name, match_layers},
    {Standardize::name, match_layers},
    {RmsNormalize::name, match_layers},
    {Attention::name, match_attention},
    {Rotary::name, match_rotary},
    {AppendTokens::name, match_append_tokens},
    {RangeParameters::name, match_range_parameters},
    {QuantizedSoftmax::name, match_quantized_softmax},
    {Fourier::name, match_dealt_fourier},
    {Fourier::name, match_long_fourier},
    {Fourier::name, match_fourier},
    {Lstm::name, match_recurrence},
    {Gru::name, match_recurrence},
    {Distinct::name, match_distinct},
    {TopK::name, match_top_k},
    {NonMaxSuppression::name, match_suppression},
    {Resize::name, match_image_resize},
    {Resize::name, match_resize},
    {StridedCopy::name, match_strided_copy},
    {BlockGather::name, match_block_gather},
    {Gather::name, match_narrow_gather},
    {Gather::name, match_gather},
    {GatherElements::name, match_gather_elements},
    {Concat::name, match_concat},
    {JoinList::name, match_join_list},
    {Pad::name, match_pad},
    {Scatter::name, match_scatter},
    {ExtentList::name, match_extent_list},
    {Iota::name, match_iota},
    {Accumulate::name, match_accumulate},
    {FindExtreme::name, match_find_extreme},
    {Detect::name, match_detection},
    {Sample::name, match_sample},
    {SampleFrame::name, match_frame},
    {RoiAlign::name, match_regions},
    {RoiPool::name, match_regions},
    {QuantizedLstm::name, match_quantized_lstm},
    {FindTrue::name, match_find_true},
    {Offsets::name, match_offsets},
    {RandomUniform::name, match_random},
});

class CpuBackend final : public HostBackend {
 public:
  explicit CpuBackend(const CpuTarget& target) : target_(target) {}

  [[nodiscard]] std::string_view name() const override { return "cpu"; }

  [[nodiscard]] Offer match(const Node& node, const std::vector<bool>& taken) const override {
    if (reads_nothing(node)) {
      return Refusal{"an input is empty"};
    }
    Offer offer = Refusal{text("there is no kernel for {}", node.op->name())};
    for (const Matcher& matcher : matchers) {
      if (matcher.op == node.op->name()) offer = matcher.match({node, taken, target_});
      if (std::holds_alternative<Match>(offer)) break;
    }
    return offer;
  }

  [[nodiscard]] std::shared_ptr<const HostBackend> for_loops() const override {
    CpuTarget target = target_;
    target.is_in_loop = true;
    return make_cpu_backend(target);
  }

  [[nodiscard]] bool prefers_fourier(const Node& node) const override {
    constexpr int64_t fewest_taps = 64;
    constexpr double largest_spectrum = 32 << 20;
    // Every output of a block shares the rounding error of the block's largest input.
    if (!target_.fast_math || node.op.as<Conv>() == nullptr || node.inputs[1].size() == 0)
      return false;
    const Value weights = node.inputs[1];
    const int64_t depth = weights.size() / weights.extent(0);
    const auto work =
        depth / weights.extent(-1) >= fewest_taps ? fourier_conv_work(node) : std::nullopt;
    if (!work || work->spectrum_bytes > largest_spectrum) return false;
    // In cycles, fitted to timings. Direct sums run in vectors of output channels, of which a
    // depthwise one wastes the spare lanes, or else along the window.
    const int64_t lanes = target_.kernels.lanes;
    const int64_t channels = weights.extent(0);
    const bool is_depthwise = weights.extent(-1) == 1 && node.inputs[0].extent(-1) > 1;
    const auto vectors = static_cast<double>(ceil_div(channels, lanes));
    const double along_window = 3.3 * static_cast<double>(channels) / static_cast<double>(lanes);
    const double per_tap = is_depthwise ? 2 * vectors : std::min(1.1 * vectors, along_window);
    const int64_t pixels = node.outputs[0].size() / channels;
    return work->butterflies * (1.2 + 8 / static_cast<double>(lanes)) + work->products * 18 <
           static_cast<double>(pixels) * static_cast<double>(depth) * per_tap;
  }

 private:
  CpuTarget target_;
};

}  // namespace

bool reads_nothing(const Node& node) {
  return std::ranges::any_of(node.inputs, [](Value input) { return input && input.size() == 0; });
}

Match match_node(const Request& request, std::string_view kernel, std::unique_ptr<Step> step,
                 bool inputs_take_pitch, bool output_takes_pitch) {
  Match match{.nodes = {&request.node},
              .kernel = std::string(kernel),

              .step = std::move(step)};
  for (const Value input : request.node.inputs) {
    if (input) match.inputs.push_back({input, inputs_take_pitch});
  }
  for (const Value output : request.node.outputs)
    match.outputs.push_back({output, output_takes_pitch});
  return match;
}

}  // namespace cpu

std::unique_ptr<HostBackend> make_cpu_backend(const CpuTarget& target) {
  return std::make_unique<cpu::CpuBackend>(target);
}

}  // namespace fuselet
