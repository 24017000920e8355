#include "backends/cpu/layers/depthwise_layer.h"
#include "backends/cpu/parallel.h"

namespace fuselet::cpu {
namespace {

/// Each input row becomes words once, and stays in a ring for the output rows that read it.
class IntegerDepthwiseLayer final : public DepthwiseLayer {
 public:
  IntegerDepthwiseLayer(const Request& request, const OpenGeometry& shape, const Coverage& earlier)
      : DepthwiseLayer(request, shape, earlier),
        per_word_(4 / filters_.element_size()),
        height_(shape.window[Geometry::height].size) {
    const WindowAxis& wide = shape.window[Geometry::width];
    for (int64_t odd = 0; odd < 2; ++odd) {
      for (int64_t tap = 0; tap < wide.size; ++tap) {
        const int64_t word = word_of(odd, tap);
        if (words_[odd].empty() || words_[odd].back() != word) words_[odd].push_back(word);
        places_[odd].push_back((std::ssize(words_[odd]) - 1) * 2 * target_.kernels.lanes *
                                   per_word_ +
                               column_of(odd, tap) % per_word_);
      }
    }
    row_taps_ = std::max(std::ssize(words_[0]), std::ssize(words_[1]));
    for (Ints& words : words_) words.resize(row_taps_, words[0]);
    shared_ = words_[0] == words_[1];
    three_wide_ = wide.size == 3 && wide.dilation == 1 && wide.stride <= 2;
  }

  [[nodiscard]] int64_t weight_bytes() const override {
    return height_ * row_taps_ * 2 * padded_channels_ * 4;
  }
  [[nodiscard]] std::unique_ptr<Layer> copy() const override {
    return std::make_unique<IntegerDepthwiseLayer>(*this);
  }

  void pack(WeightCache& weights) override {
    const WindowAxis& wide = geometry_.window[Geometry::width];
    filters_.pack(
        weights, Digest().add("word depthwise").add({wide.size, wide.stride, wide.dilation}),
        weight_bytes(), [this](Filters::Reader& reader, std::byte* to) {
          per_word_ == 4 ? pack_words<int8_t>(reader, to) : pack_words<int16_t>(reader, to);
        });
  }

  Schedule choose_schedule(const Binding& /*binding*/, ScratchLayout& scratch) override {
    const WindowAxis& wide = geometry_.window[Geometry::width];
    // The ring should stay in the first-level cache.
    const int64_t budget = (20 << 10) / (height_ * 4);
    const int64_t width = geometry_.output[Geometry::width];
    const Schedule schedule =
        divide_channels(std::clamp<int64_t>(budget / words_for(width), 64, 256), scratch);
    const int64_t widest = std::max<int64_t>(2 * budget / part_channels_ / wide.stride, 16);
    columns_ = round_up(ceil_div(width, ceil_div(width, widest)), kernels::word_tile);
    slot_bytes_ = checked_mul(words_for(columns_), part_channels_ * 4);
    repeated_ = scratch.add(repeated_row_bytes());
    slots_ = scratch.add(checked_mul(height_ + 1, slot_bytes_));
    held_rows_ = scratch.add((height_ + 1) * 8);
    taps_ = scratch.add(2 * height_ * row_taps_ * 2 * 8);
    return schedule;
  }

  void compute(const Work& work) const override {
    const Filters::Start start = filters_.start(work);
    const int64_t width = geometry_.output[Geometry::width];
    // Within one row, only the work's own columns are visited.
    const bool one_row = work.first / width == (work.last - 1) / width;
    const int64_t end = one_row ? (work.last - 1) % width + 1 : width;
    for (int64_t part = work.first_part; part < work.last_part; ++part) {
      for (int64_t strip = one_row ? work.first % width : 0; strip < end; strip += columns_) {
        std::pair<int64_t, int64_t> held_columns;
        for_row_parts(work.first, work.last, width, [&](int64_t row, int64_t left, int64_t right) {
          const std::pair columns(std::max(left, strip), std::min(right, strip + columns_));
          if (columns.first >= columns.second) return;
          if (std::exchange(held_columns, columns) != columns) {
            std::fill_n(reinterpret_cast<int64_t*>(work.scratch + held_rows_), height_ + 1, no_row);
          }
          compute_row(work, start, row, columns.first, columns.second, part * part_channels_);
        });
      }
    }
  }

 private:
  static constexpr int64_t no_row = -2;
  static constexpr int64_t padding_row = -1;

  /// A tap's column, counted from the first word that its output reads.
  [[nodiscard]] int64_t column_of(int64_t odd, int64_t tap) const {
    const WindowAxis& wide = geometry_.window[Geometry::width];
    return odd * wide.stride % 2 + tap * wide.dilation;
  }

  /// The word that holds a tap of the first even or odd output. Words start at every other column.
  [[nodiscard]] int64_t word_of(int64_t odd, int64_t tap) const {
    return odd * geometry_.window[Geometry::width].stride / 2 +
           column_of(odd, tap) / per_word_ * (per_word_ / 2);
  }

  /// The words of one row that `columns` outputs read.
  [[nodiscard]] int64_t words_for(int64_t columns) const {
    const WindowAxis& wide = geometry_.window[Geometry::width];
    const int64_t last_even = (columns - 1) / 2 * wide.stride + word_of(0, wide.size - 1);
    return std::max(last_even, (columns / 2 - 1) * wide.stride + word_of(1, wide.size - 1)) + 1;
  }

  template <class Element>
  void pack_words(Filters::Reader& reader, std::byte* bytes) const {
    std::memset(bytes, 0, weight_bytes());
    const int64_t lanes = target_.kernels.lanes;
    const int64_t row_elements = row_taps_ * 2 * lanes * per_word_;
    std::pmr::vector<Element> weights(geometry_.taps(), reader.memory());
    for (int64_t channel = 0; channel < geometry_.output_channels; ++channel) {
      reader.convert(channel, 0, std::ssize(weights), reinterpret_cast<std::byte*>(weights.data()));
      Element* to = reinterpret_cast<Element*>(bytes) + channel / lanes * height_ * row_elements +
                    channel % lanes * per_word_;
      for (const Element* from = weights.data(); from < weights.data() + weights.size();
           to += row_elements) {
        for (size_t tap = 0; tap < places_[0].size(); ++tap, ++from) {
          to[places_[0][tap]] = to[places_[1][tap] + lanes * per_word_] = *from;
        }
      }
    }
    if (per_word_ == 2 && filters_.kernels().arrange != nullptr)
      filters_.kernels().arrange(bytes, 1, weight_bytes() / (lanes * 4));
  }

  void compute_row(const Work& work, const Filters::Start& start, int64_t index, int64_t left,
                   int64_t right, int64_t channel) const {
    const auto& [deep, high, wide] = geometry_.window;
    const Geometry::Row row = geometry_.row(index);
    const int64_t channels = channels_from(channel);
    const int64_t word_bytes =
        ((channels + target_.kernels.lanes - 1) & -target_.kernels.lanes) * 4;
    const int64_t tap_count = height_ * row_taps_;
    auto* held = reinterpret_cast<int64_t*>(work.scratch + held_rows_);
    auto* taps = reinterpret_cast<const std::byte**>(work.scratch + taps_);

    const std::byte** next_tap = taps;
    int64_t turn =
        (high.dilation == 1 ? row.y * high.stride : row.y * high.stride / high.dilation) % height_;
    for (int64_t tap = 0; tap < height_; ++tap, turn = turn + 1 == height_ ? 0 : turn + 1) {
      const int64_t y = high.source(row.y, tap);
      const bool inside = y >= 0 && y < geometry_.input[Geometry::height];
      const int64_t pixel = inside ? geometry_.input_pixel(row.image, row.z, y) : padding_row;
      const int64_t slot = inside ? turn : height_;
      std::byte* words = work.scratch + slots_ + slot * slot_bytes_;
      if (std::exchange(held[slot], pixel) != pixel) {
        const auto read = input_size_ == 1 ? &IntegerDepthwiseLayer::input_row<uint8_t>
                                           : &IntegerDepthwiseLayer::input_row<int16_t>;
        const Image input =
            inside ? (this->*read)(work, pixel, left, right, channel, work.scratch + repeated_)
                   : Image{words};
        const auto make_words = input_size_ == 1 ? filters_.kernels().make_words
                                                 : filters_.kernels().make_words_of_int16;
        make_words({input.data, input.stride, inside ? geometry_.input[Geometry::width] : 0,
                    wide.source(left, 0), words_for(right - left), channels, start.input, words});
      }
      for (int64_t i = 0; i < row_taps_; ++i) {
        for (const Ints& offsets : words_) *next_tap++ = words + offsets[i] * word_bytes;
      }
    }
    epilogue_.produce(
        work, index * geometry_.output[Geometry::width] + left, right - left, channel, channels,
        [&](kernels::Finish finish, std::byte* output, int64_t stride, int64_t offset,
            int64_t pixels) {
          const int64_t pair_stride = geometry_.window[Geometry::width].stride * word_bytes;
          for (int64_t i = 0; offset > 0 && i < 2 * tap_count; ++i)
            next_tap[i] = taps[i] + offset / 2 * pair_stride;
          finish.bias = start.bias + channel * 4;
          filters_.kernels().depthwise({offset > 0 ? next_tap : taps, tap_count, shared_,
                                        three_wide_, pair_stride,
                                        filters_.packed(work) + channel * tap_count * 2 * 4, pixels,
                                        channels, output, stride, finish});
        });
  }

  /// Columns in a word.
  int64_t per_word_;
  int64_t height_;
  /// For even and odd outputs: the words that one row's taps lie in, and each tap's place among the
  /// packed weights of that row.
  std::array<Ints, 2> words_;
  std::array<Ints, 2> places_;
  bool shared_ = false;
  bool three_wide_ = false;
  int64_t row_taps_ = 0;
  /// Output columns at a time.
  int64_t columns_ = 0;
  int64_t slot_bytes_ = 0;
  /// Offsets in the scratch. The last slot is for rows of padding.
  int64_t slots_ = 0;
  int64_t held_rows_ = 0;
  int64_t taps_ = 0;
};

}  // namespace

LayerOffer make_integer_depthwise_layer(const Request& request, const OpenGeometry& geometry,
                                        const Coverage& earlier) {
  return std::make_unique<IntegerDepthwiseLayer>(request, geometry, earlier);
}

}  // namespace fuselet::cpu
