// Convolution and matrix products with constant weights, as an indirect GEMM.
#include <cstring>

#include "backends/cpu/fusion/prologue.h"
#include "backends/cpu/layers/layer.h"
#include "backends/cpu/packing/excess.h"
#include "backends/cpu/packing/panels.h"
#include "backends/cpu/packing/staging.h"
#include "backends/cpu/parallel.h"
#include "ops/layers/product.h"

namespace fuselet::cpu {
namespace {

constexpr int64_t most_rows_on_bytes = 4;

class GemmLayer final : public Layer {
 public:
  GemmLayer(const Request& request, const OpenGeometry& open, int64_t groups,
            const Coverage& earlier)
      : Layer(request, open, Epilogue::Kind::both, earlier),
        filters_(request, coverage_,
                 {.offset = open.output_channels / groups > target_.kernels.lanes,
                  .short_floats = short_float_kernels(target_, open.input_channels / groups),
                  .small_quads = true,
                  .twin_quads = groups == 1 && geometry_.is_pointwise() &&
                                open.input_channels % 8 == 0 &&
                                open.output_channels >= target_.kernels.lanes}),
        groups_(groups),
        group_inputs_(open.input_channels / groups),
        group_outputs_(open.output_channels / groups) {
    const int64_t size = filters_.element_size();
    const int64_t channel_bytes = geometry_.taps() * group_inputs_ * size;
    // Weights that outgrow the cache are read from memory for each block, so blocks must be large.
    const bool streams =
        channel_bytes * round_up(group_outputs_, target_.kernels.lanes) > target_.cache_bytes / 2;
    const bool has_few_rows = packs_for_few_rows(open, streams);
    panels_ = divide_into_panels(
        target_.kernels, group_outputs_,
        has_few_rows ? filters_.kernels().widest : filters_.kernels().best_width);
    budget_ = target_.cache_bytes / (streams ? 2 : 4);
    const int64_t fitting = budget_ / (group_inputs_ * size);
    block_pixels_ = streams
                        ? std::max<int64_t>(fitting, 48)
                        : std::max<int64_t>(std::min(fitting, filters_.kernels().best_rows), 96);
    // Two panels should fit the cache beside the input, as the next is fetched during this one.
    if (panels_[0].vectors == 4 && !has_few_rows &&
        channel_bytes * panels_[0].channels > target_.cache_bytes / 4) {
      panels_ = divide_into_panels(target_.kernels, group_outputs_, 3);
    }
    if (!streams && panels_.size() == 1)
      block_pixels_ = std::max<int64_t>(96, (16 << 10) / (group_inputs_ * size));
    if (geometry_.is_pointwise() && groups == 1) prologue_ = Prologue::find(request, coverage_);
    if (prologue_) {
      prologue_bytes_ = geometry_.input_channels * input_size_;
      input_size_ = element_size(coverage_.inputs[0].value);
      block_pixels_ = std::min(block_pixels_, std::max<int64_t>(budget_ / prologue_bytes_, 48));
    }
    if (!geometry_.is_pointwise() || filters_.converts_input() || group_inputs_ * size % 4 != 0)
      staging_.emplace(geometry_.window, group_inputs_, size);
    stretch_length_ = staging_ ? staging_->stretch_length() : group_inputs_;
    stretches_ = staging_ ? staging_->stretches() : std::vector<kernels::Index>{0};
    plane_stretches_ = std::ssize(stretches_) / geometry_.window[Geometry::depth].size;
    stretch_words_ = ceil_div(stretch_length_ * size, 4);
    depth_ = stretch_words_ * std::ssize(stretches_);
    if (filters_.offset() == 0 &&
        dots_are_quicker(target_.kernels, group_outputs_, stretch_words_, depth_)) {
      panels_ = divide_into_dots(target_.kernels, group_outputs_);
      depth_ = round_up(stretch_words_, target_.kernels.lanes) * std::ssize(stretches_);
    }
    // Where a layer may meet one row or many, it keeps the bytes and widens them for the many.
    const bool may_be_few =
        has_few_rows || (target_.rows_vary && request.node.op.as<MatMul>() != nullptr);
    if (filters_.pairs_fit_bytes() && may_be_few && !panels_[0].has_dots()) halved_ = 1;
    // A row of two vectors of sums is only half a vector of bytes.
    if (epilogue_.has_program() && output_size_ == 1 && panels_[0].vectors == 2)
      panels_per_tile_ = 2;
    // Scaling sums to floats takes a few cheap kernels, which short rows would starve.
    if (epilogue_.has_program() && filters_.is_integer() && output_size_ == 4) {
      const int64_t fitting_panels = target_.cache_bytes / 4 / packed_bytes(panels_[0].row_bytes);
      panels_per_tile_ = std::max<int64_t>(std::min(fitting_panels, 128 / panels_[0].channels), 1);
    }
    group_bytes_ = packed_bytes(panels_.back().first_channel * 4 + panels_.back().row_bytes);
    widest_panel_ = std::ranges::max(panels_, {}, &Panel::channels).channels;

    traits_.name =
        text("{}{}{}_{}_{}", prologue_ ? prologue_->description : "",
             geometry_.is_pointwise() ? "" : "indirect_", panels_[0].has_dots() ? "dots" : "gemm",
             filters_.kind(), target_.kernels.name);
    traits_.repeats_work_per_part = (staging_ || prologue_) && groups == 1;
    traits_.overwrites_residual = true;
  }

  [[nodiscard]] const Filters* late_filters() const override {
    return filters_.is_late() ? &filters_ : nullptr;
  }
  [[nodiscard]] int64_t weight_bytes() const override { return groups_ * group_bytes_; }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<GemmLayer>(*this);
  }

  void pack(WeightCache& weights) override {
    filters_.pack(weights,
                  Digest().add("gemm").add(
                      {groups_, stretch_length_, panels_[0].vectors, std::ssize(panels_), halved_}),
                  weight_bytes() + offset_panel_bytes(),
                  [this](Filters::Reader& reader, std::byte* to) { pack_panels(reader, to); });
  }

  void compute(const Work& work) const override {
    const Filters::Start start = filters_.start(work);
    for (int64_t pixel = work.first; pixel < work.last;) {
      const int64_t left = work.last - pixel;
      const Staging::Block block =
          staging_ ? staging_->block(pixel, work.last)
                   : Staging::Block{.pixel = pixel,
                                    .pixels = left < last_block_pixels() ? left : block_pixels_};
      for_row_parts(
          work.first_part, work.last_part, std::ssize(panels_),
          [&](int64_t group, int64_t first, int64_t last) {
            const Image input = input_of(work, block, group);
            if (staging_)
              staging_->stage(block, input, filters_, start.input, target_.kernels,
                              work.scratch + staged_);
            if (filters_.offset() != 0) sum_rows(work, block, input);

            const int64_t tiles = ceil_div(last - first, tile_panels());
            for (int64_t tile = 0; tile < tiles; ++tile) {
              const int64_t panel =
                  first + (work.is_odd_turn ? tiles - 1 - tile : tile) * tile_panels();
              produce(work, block, input, start, group,
                      std::span(panels_).subspan(panel, std::min(tile_panels(), last - panel)));
            }
          });
      pixel += block.pixels;
    }
  }

 private:
  [[nodiscard]] bool packs_for_few_rows(const OpenGeometry& open, bool streams) const {
    // Weights that stream are too large to pack twice, and few rows wait for memory anyway. Only
    // a loop reads them so often that it is worth it.
    return open.batch.is_fixed() && std::ranges::all_of(open.output, &Extent::is_fixed) &&
           open.typical().output_pixels() <= 2 &&
           (!streams || !target_.rows_vary || target_.is_in_loop);
  }

  Schedule choose_schedule(const Binding& binding, ScratchLayout& scratch) override {
    const int64_t pixels = geometry_.output_pixels();
    const int64_t granule = geometry_.is_pointwise() || geometry_.output[Geometry::height] == 1
                                ? 24
                                : geometry_.output[Geometry::width];
    int64_t cycles = std::max<int64_t>(pixels, 4) * (weight_bytes() / (8 * target_.kernels.lanes));
    if (staging_ && geometry_.is_pointwise()) {
      staging_->schedule({.input = {1, 1, pixels}, .output = {1, 1, pixels}}, block_pixels_ / 2,
                         budget_);
    } else if (staging_) {
      staging_->schedule(geometry_, block_pixels_, budget_);
    }
    if (staging_) stretches_ = staging_->stretches();

    filters_.lay_out(scratch);
    const kernels::ProductKernels& products = filters_.kernels();
    const bool takes_streams = pixels == 1 && groups_ == 1 && geometry_.is_pointwise() &&
                               panels_[0].vectors == products.best_width && !target_.is_in_loop;
    gemv_ = !takes_streams ? nullptr : halved_ != 0 ? products.gemv_of_bytes : products.gemv;

    epilogue_.lay_out(std::min(widest_panel_ * tile_panels(), group_outputs_), scratch);
    const int64_t most_pixels =
        staging_ ? staging_->most_pixels() : std::min(last_block_pixels(), pixels);
    if (prologue_) {
      cycles += pixels * geometry_.input_channels * prologue_->program.operations() / 6;
      prologue_->program.bind(binding);
      prologue_->program.lay_out(scratch);
    }
    prologue_output_ = scratch.add(most_pixels * prologue_bytes_);
    if (staging_) staged_ = scratch.add(staging_->bytes());
    if (filters_.offset() != 0) row_terms_ = scratch.add(4 * most_pixels);
    widens_ = halved_ != 0 && pixels > most_rows_on_bytes;
    if (widens_) widened_ = scratch.add(panels_per_tile_ * widest_panel_bytes());
    return {.parts = groups_ * std::ssize(panels_), .granule = granule, .cycles = cycles};
  }

  /// The streams of a single row should be long.
  [[nodiscard]] int64_t tile_panels() const {
    return gemv_ != nullptr ? 4096 / panels_[0].channels / 4 * 4 : panels_per_tile_;
  }
  [[nodiscard]] int64_t widest_panel_bytes() const {
    return depth_ * 4 * round_up(widest_panel_, target_.kernels.lanes);
  }

  /// A small rest is not worth another pass over the weights.
  [[nodiscard]] int64_t last_block_pixels() const { return block_pixels_ * 7 / 4; }

  [[nodiscard]] Image input_of(const Work& work, const Staging::Block& block, int64_t group) const {
    if (!prologue_) return work.input.from_byte(group * group_inputs_ * input_size_);
    const Image result{work.scratch + prologue_output_, prologue_bytes_, block.pixel};
    prologue_->program.run(work, work.input, result, block.pixel, block.pixels, 0, group_inputs_);
    return result;
  }

  void pack_panels(Filters::Reader& reader, std::byte* to) const {
    const bool in_words = filters_.converts_weights() || panels_[0].has_dots();
    const int64_t widest = std::ranges::max(panels_, {}, &Panel::row_bytes).row_bytes;
    std::pmr::vector<std::byte> words(in_words ? depth_ * widest : 0, reader.memory());
    std::byte* const start = to;
    for (int64_t group = 0; group < groups_; ++group) {
      for (const Panel& panel : panels_) {
        const int64_t first = group * group_outputs_ + panel.first_channel;
        if (in_words) {
          reader.convert_stretches(first, panel.channels, stretch_length_,
                                   depth_ / std::ssize(stretches_), words.data());
          pack_words(panel, words, to);
        } else {
          reader.pack(first, panel, to);
        }
        to += packed_bytes(panel.row_bytes);
      }
    }
    if (filters_.has_excess())
      reader.appendix = split_off_excess(filters_.kernels(), panels_, depth_, start);
    if (filters_.offset() == 0) return;
    for (size_t i = 0; i < stretches_.size(); ++i)
      std::memset(&words[i * stretch_words_ * 4], filters_.offset(), stretch_length_);
    pack_words({.channels = 1, .vectors = 1, .row_bytes = target_.kernels.lanes * 4}, words, to);
  }

  void pack_words(const Panel& panel, std::span<const std::byte> words, std::byte* to) const {
    std::vector<int16_t> wide(halved_ * packed_bytes(panel.row_bytes));
    std::byte* whole = halved_ != 0 ? reinterpret_cast<std::byte*>(wide.data()) : to;
    panel.pack(target_.kernels, words.data(), depth_ * 4, depth_, whole);
    panel.arrange(filters_.kernels(), std::ssize(stretches_), stretch_words_, whole);
    // GCC's -O2 only vectorises a loop of known length. A vector has eight weights or a multiple.
    for (size_t first = 0; first < wide.size(); first += 8) {
      std::array<int8_t, 8> narrow{};
      std::copy_n(&wide[first], 8, narrow.begin());
      std::memcpy(to + first, narrow.data(), 8);
    }
  }

  /// For the whole depth, where each word of it takes `row_bytes` unless it is halved.
  [[nodiscard]] int64_t packed_bytes(int64_t row_bytes) const {
    return depth_ * row_bytes >> halved_;
  }

  /// A last panel has one channel whose weights are all the offset.
  [[nodiscard]] int64_t offset_panel_bytes() const {
    return filters_.offset() != 0 ? depth_ * target_.kernels.lanes * 4 : 0;
  }

  /// The input's side of a GEMM on some rows of a block.
  [[nodiscard]] kernels::Gemm rows_of(const Work& work, const Staging::Block& block,
                                      const Image& input, int64_t row, int64_t rows) const {
    return {.input = staging_ ? work.scratch + staged_ : input.at(block.pixel + row),
            .row_offsets = staging_ ? block.offsets + row : nullptr,
            .row_stride = staging_ ? staging_->step() : input.stride,
            .rows = rows,
            .taps = stretches_.data(),
            .tap_count = std::ssize(stretches_),
            .depth = stretch_words_};
  }

  void sum_rows(const Work& work, const Staging::Block& block, const Image& input) const {
    kernels::Gemm gemm = rows_of(work, block, input, 0, block.pixels);
    gemm.panel = filters_.packed(work) + weight_bytes();
    gemm.channels = 1;
    gemm.output = work.scratch + row_terms_;
    gemm.output_stride = 4;
    gemm.finish.bias = no_bias.data();
    filters_.kernels().gemm[0](gemm);
  }

  void produce(const Work& work, const Staging::Block& block, const Image& input,
               const Filters::Start& start, int64_t group, std::span<const Panel> panels) const {
    const int64_t first = panels.front().first_channel;
    epilogue_.produce(
        work, block.pixel, block.pixels, group * group_outputs_ + first,
        panels.back().first_channel + panels.back().channels - first,
        [&](const kernels::Finish& /*of_first*/, std::byte* output, int64_t stride, int64_t row,
            int64_t rows) {
          const auto gemm_for = [&](const Panel& panel) {
            const int64_t channel = group * group_outputs_ + panel.first_channel;
            kernels::Gemm gemm = rows_of(work, block, input, row, rows);
            gemm.output = output + (panel.first_channel - first) * epilogue_.raw_size();
            gemm.output_stride = stride;
            gemm.finish = epilogue_.finish(work, block.pixel + row, channel);
            gemm.finish.bias = start.bias + channel * 4;
            add_weights(work, block, row, group, panel, gemm);
            return gemm;
          };
          const size_t streamed = gemv_ != nullptr ? multiply_in_streams(panels, gemm_for) : 0;
          for (size_t i = streamed; i < panels.size(); ++i)
            multiply(work, gemm_for(panels[i]), panels[i], static_cast<int64_t>(i), row == 0);
        });
  }

  /// Returns how many of the first panels it took.
  template <class GemmFor>
  [[nodiscard]] size_t multiply_in_streams(std::span<const Panel> panels,
                                           const GemmFor& gemm_for) const {
    while (!panels.empty() && panels.back().vectors != panels_[0].vectors)
      panels = panels.first(panels.size() - 1);
    const size_t each = panels.size() / kernels::streams;
    for (size_t i = 0; i < each; ++i) {
      const std::array<kernels::Gemm, kernels::streams> gemms{
          gemm_for(panels[i]), gemm_for(panels[each + i]), gemm_for(panels[2 * each + i]),
          gemm_for(panels[3 * each + i])};
      gemv_(gemms.data());
    }
    return each * kernels::streams;
  }

  /// Adds the weights' side to a GEMM from `row` of the block on.
  void add_weights(const Work& work, const Staging::Block& block, int64_t row, int64_t group,
                   const Panel& panel, kernels::Gemm& gemm) const {
    const int64_t offset = group * group_bytes_ + packed_bytes(panel.first_channel * 4);
    const int64_t bytes = packed_bytes(panel.row_bytes);
    // Planes of padding add nothing to a float sum.
    const int64_t planes = geometry_.window[Geometry::depth].size;
    Geometry::Taps deep{0, planes, 0};
    if (planes > 1 && !filters_.is_integer()) {
      const Geometry::Taps inside = geometry_.taps_inside(Geometry::depth, block.row.z);
      if (inside.count > 0) deep = inside;
    }
    const int64_t plane_bytes = bytes / planes;
    gemm.taps += deep.first * plane_stretches_;
    gemm.tap_count = deep.count * plane_stretches_;
    gemm.panel = filters_.packed(work) + offset + deep.first * plane_bytes;
    gemm.channels = panel.channels;
    if (filters_.has_excess())
      find_excess(filters_.packed(work) + weight_bytes(), &panel - panels_.data(), gemm);
    if (filters_.offset() != 0)
      gemm.row_terms = reinterpret_cast<const uint32_t*>(work.scratch + row_terms_) + row;
    gemm.upcoming = gemm.panel + bytes;
    if (row == 0 && gemm.rows > 4)
      gemm.upcoming_bytes = std::min(deep.count * plane_bytes, weight_bytes() - offset - bytes);
    // The kernel fetches a line for each word of each tile.
    const std::span chunk =
        take_upcoming(work.upcoming, ceil_div(gemm.rows, 8) * depth_ * buffer_alignment);
    if (!chunk.empty()) {
      gemm.upcoming = chunk.data();
      gemm.upcoming_bytes = std::ssize(chunk);
    }
  }

  /// `place` is that of the panel within its tile, whose first rows widen it.
  void multiply(const Work& work, kernels::Gemm gemm, const Panel& panel, int64_t place,
                bool is_first) const {
    const kernels::ProductKernels& products = filters_.kernels();
    if (widens_) {
      std::byte* const wide = work.scratch + widened_ + place * widest_panel_bytes();
      if (is_first) products.widen_weights(gemm.panel, packed_bytes(panel.row_bytes), wide);
      gemm.panel = wide;
    }
    const bool takes_bytes = halved_ != 0 && !widens_;
    (takes_bytes ? products.gemm_of_bytes[panel.vectors - 1] : panel.kernel(products))(gemm);
  }

  Filters filters_;
  int64_t groups_;
  int64_t group_inputs_;
  int64_t group_outputs_;
  /// Of one group.
  std::vector<Panel> panels_;
  /// That the epilogue's program takes at a time.
  int64_t panels_per_tile_ = 1;
  /// In channels.
  int64_t widest_panel_ = 0;
  int64_t block_pixels_ = 0;
  /// Bytes for a block's input.
  int64_t budget_ = 0;
  /// Absent where the kernel can read the input as it is.
  std::optional<Staging> staging_;
  std::optional<Prologue> prologue_;
  /// Of a pixel of its result.
  int64_t prologue_bytes_ = 0;
  /// Offsets in the scratch.
  int64_t prologue_output_ = 0;
  int64_t staged_ = 0;
  int64_t row_terms_ = 0;
  std::vector<kernels::Index> stretches_;
  int64_t plane_stretches_ = 0;
  int64_t stretch_length_ = 0;
  int64_t stretch_words_ = 0;
  /// Words in one output channel's weights.
  int64_t depth_ = 0;
  int64_t group_bytes_ = 0;
  /// 1 if the weights are bytes that the kernel widens.
  int halved_ = 0;
  /// Not null if there is one row, and a kernel for it.
  void (*gemv_)(const kernels::Gemm*) = nullptr;
  /// Whether each panel is widened once instead, and where in the scratch.
  bool widens_ = false;
  int64_t widened_ = 0;
};

}  // namespace

LayerOffer make_gemm_layer(const Request& request, const OpenGeometry& geometry, int64_t groups,
                           const Coverage& earlier) {
  return std::make_unique<GemmLayer>(request, geometry, groups, earlier);
}

}  // namespace fuselet::cpu
