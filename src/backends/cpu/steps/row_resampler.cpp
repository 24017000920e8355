#include "backends/cpu/steps/row_resampler.h"

#include <algorithm>
#include <cstring>

namespace fuselet::cpu {

using kernels::ChunkKind;

RowResampler::RowResampler(AxisTaps taps, int64_t pixels, int64_t channels,
                           std::optional<DataType> origin, const kernels::Kernels& kernels)
    : kernels_(kernels), taps_(std::move(taps)), pixels_(pixels), channels_(channels) {
  constexpr int64_t most_table_entries = 1 << 20;
  if (channels > 4 || std::ssize(taps_.sources) * channels > most_table_entries ||
      pixels > INT32_MAX / 16)
    return;
  // A whole vector's window has use for more than four outputs only where the row hardly shrinks.
  if (kernels.lanes > 4 && pixels <= 2 * taps_.extent() &&
      cut_into_chunks(ChunkKind::vectors, false))
    return;
  if (origin && cut_into_chunks(ChunkKind::bytes, origin == DataType::int8)) return;
  cut_into_chunks(ChunkKind::floats, false);
}

int64_t RowResampler::source(int64_t output, int64_t tap) const {
  return taps_.sources[output / channels_ * taps_.taps + tap] * channels_ + output % channels_;
}

bool RowResampler::cut_into_chunks(ChunkKind kind, bool is_signed) {
  const bool bytes = kind == ChunkKind::bytes;
  const int64_t lanes = kind == ChunkKind::vectors ? kernels_.lanes : 4;
  const int64_t window = bytes ? 16 : lanes;
  const int64_t inputs = pixels_ * channels_;
  const int64_t outputs = taps_.extent() * channels_;
  if (inputs < window) return false;

  std::vector<Chunk> chunks;
  for (int64_t first = 0; first < outputs; first += chunks.back().count) {
    Chunk chunk{first, 0, Ints(bytes ? 1 : taps_.taps, inputs - window)};
    for (Ints highest(chunk.starts.size()); chunk.count < std::min(lanes, outputs - first);
         ++chunk.count) {
      Ints starts = chunk.starts;
      bool fits = true;
      for (int64_t tap = 0; tap < taps_.taps; ++tap) {
        const int64_t which = bytes ? 0 : tap;
        starts[which] = std::min(starts[which], source(first + chunk.count, tap));
        highest[which] = std::max(highest[which], source(first + chunk.count, tap));
        fits = fits && highest[which] - starts[which] < window;
      }
      if (!fits) break;
      chunk.starts = std::move(starts);
    }
    if (chunk.count == 0) return false;
    chunks.push_back(std::move(chunk));
  }
  kind_ = kind;
  write_tables(chunks, lanes, is_signed);
  return true;
}

void RowResampler::write_tables(const std::vector<Chunk>& chunks, int64_t lanes, bool is_signed) {
  const bool bytes = kind_ == ChunkKind::bytes;
  const int64_t bundle = bytes ? kernels_.lanes / 4 : 1;
  const int64_t table_bytes = bundle * (16 + lanes * 4);
  bundles_ = ceil_div(std::ssize(chunks), bundle);
  Buffer buffer(bundles_ * taps_.taps * table_bytes);
  std::byte* const tables = buffer.data();
  std::fill_n(tables, buffer.size(), std::byte{});
  tables_ = std::move(buffer).share();
  // The last chunk is repeated to fill its bundle.
  for (int64_t i = 0; i < bundles_ * bundle; ++i) {
    const Chunk& chunk = chunks[std::min<int64_t>(i, std::ssize(chunks) - 1)];
    offsets_.push_back(static_cast<int32_t>(chunk.first * 4));
    for (const int64_t start : chunk.starts)
      offsets_.push_back(static_cast<int32_t>(start * (bytes ? 1 : 4)));
    for (int64_t tap = 0; tap < taps_.taps; ++tap) {
      std::byte* indices = tables + (i / bundle * taps_.taps + tap) * table_bytes + i % bundle * 16;
      if (bytes) std::memset(indices, -1, 16);
      for (int64_t lane = 0; lane < chunk.count; ++lane) {
        const int64_t output = chunk.first + lane;
        const int64_t index = source(output, tap) - chunk.starts[bytes ? 0 : tap];
        // A signed byte goes to the top of its word, and the weight makes up for that exactly.
        const float weight =
            taps_.weights[output / channels_ * taps_.taps + tap] * (is_signed ? 0x1p-24F : 1);
        std::memcpy(indices + bundle * 16 + lane * 4, &weight, 4);
        if (kind_ == ChunkKind::vectors) indices[lane] = static_cast<std::byte>(index);
        if (bytes) indices[lane * 4 + (is_signed ? 3 : 0)] = static_cast<std::byte>(index);
        for (int64_t byte = 0; kind_ == ChunkKind::floats && byte < 4; ++byte)
          indices[lane * 4 + byte] = static_cast<std::byte>(index * 4 + byte);
      }
    }
  }
}

void RowResampler::run(const std::byte* from, int64_t upcoming, std::byte* to) const {
  if (offsets_.empty()) {
    return kernels_.blend({{from, channels_ * 4, to, channels_ * 4, taps_.extent(), channels_},
                           taps_.taps,
                           taps_.sources.data(),
                           taps_.weights.data()});
  }
  kernels_.resample[static_cast<int>(kind_)](
      {from, upcoming, to, bundles_, taps_.taps, offsets_.data(), tables_.get()});
}

}  // namespace fuselet::cpu
