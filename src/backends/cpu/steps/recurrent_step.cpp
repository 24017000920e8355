// The loop of an LSTM or a GRU: in each turn, a GEMM with the recurrent weights and then the gates.
#include <cstring>

#include "backends/cpu/fusion/epilogue.h"
#include "backends/cpu/matchers.h"
#include "backends/cpu/packing/compact_matrix.h"
#include "backends/cpu/packing/panels.h"
#include "backends/cpu/parallel.h"
#include "ops/sequence/usual_cells.h"

namespace fuselet::cpu {
namespace {

int64_t most_rows(Extent batch) { return batch.is_fixed() ? batch.seen() : max_elements; }

/// Its inputs are the sums from the input, the hidden state and, for an LSTM, the cell state.
class RecurrentStep final : public OpenStep<RecurrentStep> {
 public:
  RecurrentStep(const Node& node, const kernels::Kernels& kernels,
                std::optional<CompactMatrix> bytes)
      : kernels_(kernels),
        bytes_(std::move(bytes)),
        is_lstm_(node.op.as<Lstm>() != nullptr),
        is_backward_(is_lstm_ ? node.op.as<Lstm>()->is_backward : node.op.as<Gru>()->is_backward),
        weights_(node.inputs[1].constant()),
        bias_(is_lstm_ ? nullptr : node.inputs[3].constant()),
        turns_(node.inputs[0].extent(0)),
        batch_(node.inputs[0].extent(1)),
        sums_(node.inputs[1].extent(0)),
        units_(node.inputs[1].extent(1)),
        panels_(divide_into_panels(
            kernels, sums_, best_width(kernels.floats, most_rows(node.inputs[0].extent(1))))) {}

  /// The bias comes first, and then the panels.
  void pack(WeightCache& cache) override {
    if (bytes_) bytes_->pack(cache);
    Digest key = Digest().add("recurrent").add(weights_->identity()).add(kernels_.name);
    key.add(bias_ ? bias_->identity() : 0).add({sums_, units_, panels_[0].vectors});
    packed_ = cache.get(key, [&] {
      Buffer buffer(bias_bytes() + (bytes_ ? 0 : bias_bytes() * units_));
      std::memset(buffer.data(), 0, bias_bytes());
      if (bytes_) return std::move(buffer).share();
      if (bias_) std::memcpy(buffer.data(), bias_->read_unaligned().get(), sums_ * 4);
      const SharedBytes weights = weights_->read_unaligned();
      for (const Panel& panel : panels_) {
        panel.pack(kernels_, weights.get() + panel.first_channel * units_ * 4, units_ * 4, units_,
                   buffer.data() + offset_of(panel));
      }
      return std::move(buffer).share();
    });
    weights_ = bias_ = nullptr;
  }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, turns_, batch_);
    return {.shared = batch_ * (bias_bytes() + staged_bytes())};
  }

  void run(const StepContext& context) const override {
    const int64_t row_bytes = units_ * 4;
    const int64_t state_bytes = batch_ * row_bytes;
    std::byte* const state = context.outputs.back().data;
    std::memcpy(state, context.inputs.back().data, state_bytes);
    const std::byte* hidden = context.inputs[1].data;
    for (int64_t done = 0; done < turns_; ++done) {
      context.watchdog->check();
      bytes_ ? multiply_bytes(context, hidden) : multiply(context, hidden, done % 2 == 1);
      const int64_t turn = is_backward_ ? turns_ - 1 - done : done;
      std::byte* const next = context.outputs[0].data + turn * state_bytes;
      for (int64_t row = 0; row < batch_; ++row) {
        (is_lstm_ ? kernels_.lstm_gates : kernels_.gru_gates)(
            {.from_input = context.inputs[0].data + (turn * batch_ + row) * sums_ * 4,
             .from_hidden = context.shared_scratch + row * bias_bytes(),
             .units = units_,
             .state = state + row * row_bytes,
             .hidden = next + row * row_bytes});
      }
      hidden = next;
    }
    if (is_lstm_) std::memcpy(context.outputs[1].data, hidden, state_bytes);
  }

 private:
  /// One row of sums, in whole panels of compact weights.
  [[nodiscard]] int64_t bias_bytes() const { return round_up(sums_ * 4, 2 * buffer_alignment); }
  /// One row of the hidden state, as compact weights take it.
  [[nodiscard]] int64_t staged_bytes() const {
    if (!bytes_) return 0;
    const kernels::CompactLayout& layout = bytes_->layout();
    return layout.groups *
           (layout.group_units * kernels::unit_depth * 4 + kernels::group_trailer_bytes);
  }
  [[nodiscard]] int64_t offset_of(const Panel& panel) const {
    return bias_bytes() + panel.first_channel * units_ * 4;
  }

  /// Odd turns read the panels backwards, and so start with those that are still in the cache.
  void multiply(const StepContext& context, const std::byte* hidden, bool is_odd_turn) const {
    static constexpr kernels::Index only_stretch = 0;
    const int64_t cycles = std::max<int64_t>(batch_, 2) * sums_ * units_ / (2 * kernels_.lanes);
    for_ranges(context, std::ssize(panels_), 1, cycles, [&](int64_t first, int64_t last, int) {
      kernels::Gemm gemm{.input = hidden,
                         .row_stride = units_ * 4,
                         .rows = batch_,
                         .taps = &only_stretch,
                         .depth = units_,
                         .output_stride = bias_bytes()};
      for (int64_t i = first; i < last; ++i) {
        const Panel& panel = panels_[is_odd_turn ? first + last - 1 - i : i];
        gemm.panel = gemm.upcoming = packed_.get() + offset_of(panel);
        gemm.channels = panel.channels;
        gemm.output = context.shared_scratch + panel.first_channel * 4;
        gemm.finish.bias = packed_.get() + panel.first_channel * 4;
        panel.kernel(kernels_.floats)(gemm);
      }
    });
  }

  void multiply_bytes(const StepContext& context, const std::byte* hidden) const {
    const CompactMatrix& matrix = bytes_.value();
    std::byte* const staged = context.shared_scratch + batch_ * bias_bytes();
    kernels_.compact.stage_floats({hidden, units_ * 4, staged, staged_bytes(), batch_},
                                  matrix.layout());
    const int64_t width = matrix.panel_channels();
    const int64_t cycles = batch_ * sums_ * units_ / kernels_.lanes;
    for_ranges(context, matrix.panel_count(), 4, cycles, [&](int64_t first, int64_t last, int) {
      kernels_.compact.multiply_floats({.layout = &matrix.layout(),
                                        .panels = matrix.panel(first),
                                        .channels = std::min(last * width, sums_) - first * width,
                                        .input = staged,
                                        .row_stride = staged_bytes(),
                                        .rows = batch_,
                                        .output = context.shared_scratch + first * width * 4,
                                        .output_stride = bias_bytes(),
                                        .finish = {.bias = packed_.get()}});
    });
  }

  const kernels::Kernels& kernels_;
  /// Weights that stay bytes. Without them, `packed_` has panels of floats.
  std::optional<CompactMatrix> bytes_;
  bool is_lstm_;
  bool is_backward_;
  /// Until they are packed.
  ConstantPtr weights_;
  ConstantPtr bias_;
  BoundExtent turns_;
  BoundExtent batch_;
  /// Of all gates together.
  int64_t sums_;
  int64_t units_;
  std::vector<Panel> panels_;
  SharedBytes packed_;
};

}  // namespace

Offer match_recurrence(const Request& request) {
  const Node& node = request.node;
  const bool is_lstm = node.op.as<Lstm>() != nullptr;
  if (node.inputs[0].dtype() != DataType::float32) return refuse_type(node.inputs[0]);
  if (!node.inputs[1].constant() || (!is_lstm && !node.inputs[3].constant()))
    return Refusal{"its weights are computed at run time"};
  std::optional<CompactMatrix> bytes;
  if (const int64_t units = node.inputs[1].extent(1); node.inputs.size() > 4) {
    bytes = CompactMatrix::of_blocks(request.target.kernels, {units, units},
                                     {{}, node.inputs[1], node.inputs[4], node.inputs[5]});
    if (!bytes) return Refusal{"its scales are computed at run time"};
  }
  Match match{.nodes = {&node},
              .kernel = text("{}_{}f32_{}", is_lstm ? "lstm" : "gru", bytes ? "q8_" : "",
                             request.target.kernels.name),
              .inputs = {{node.inputs[0]}, {node.inputs[2]}},
              .step = std::make_unique<RecurrentStep>(node, request.target.kernels, bytes)};
  if (is_lstm) match.inputs.push_back({node.inputs[3]});
  for (const Value output : node.outputs) match.outputs.push_back({output});
  return match;
}

}  // namespace fuselet::cpu
