#include "media/wav.h"

#include <fmt/format.h>
#include <fuselet/error.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

#include "media/bytes.h"

namespace fuselet::cli {
namespace {

struct Encoding {
  bool is_float = false;
  std::size_t channels = 0;
  std::size_t sample_bytes = 0;
  int rate = 0;
};

Encoding read_encoding(const Bytes& chunk) {
  constexpr std::uint64_t integers = 1;
  constexpr std::uint64_t floats = 3;
  constexpr std::uint64_t extensible = 0xfffe;
  const std::uint64_t tag =
      chunk.number(0, 2) == extensible ? chunk.number(24, 4) : chunk.number(0, 2);
  if (tag != integers && tag != floats) {
    throw Error(fmt::format("the WAV file is compressed, in format {}; save it as PCM", tag));
  }
  const std::uint64_t rate = chunk.number(4, 4);
  const Encoding encoding{tag == floats, static_cast<std::size_t>(chunk.number(2, 2)),
                          static_cast<std::size_t>(chunk.number(14, 2) + 7) / 8,
                          static_cast<int>(rate)};
  const std::size_t size = encoding.sample_bytes;
  if (encoding.channels == 0 || chunk.number(12, 2) != size * encoding.channels ||
      (encoding.is_float ? size != 4 && size != 8 : size < 1 || size > 4)) {
    throw Error("the WAV file's header is damaged");
  }
  if (rate < 1000 || rate > 1'000'000) {
    throw Error(fmt::format("a rate of {} Hz is outside the limits of 1 kHz to 1 MHz", rate));
  }
  return encoding;
}

double sample_at(const Bytes& data, std::size_t at, const Encoding& encoding) {
  const std::size_t size = encoding.sample_bytes;
  const std::uint64_t bits = data.number(at, size);
  if (encoding.is_float) {
    return size == 8 ? std::bit_cast<double>(bits)
                     : std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  }
  // Samples of 8 bits are unsigned, and wider ones are signed.
  if (size == 1) return bits / 128.0 - 1;
  return std::ldexp(static_cast<std::int32_t>(bits << (32 - 8 * size)), -31);
}

Sound read_samples(const Bytes& data, const Encoding& encoding) {
  Sound sound{encoding.rate};
  sound.samples.resize(data.text.size() / encoding.sample_bytes / encoding.channels);
  if (sound.samples.empty()) throw Error("the WAV file has no samples");
  for (std::size_t at = 0; float& sample : sound.samples) {
    double sum = 0;
    for (std::size_t i = 0; i < encoding.channels; ++i, at += encoding.sample_bytes)
      sum += sample_at(data, at, encoding);
    sample = static_cast<float>(sum / encoding.channels);
  }
  return sound;
}

}  // namespace

bool is_wav(std::string_view file) {
  return (file.starts_with("RIFF") || file.starts_with("RIFX")) && file.size() >= 12 &&
         file.substr(8, 4) == "WAVE";
}

Sound decode_wav(std::string_view file) {
  // A program that writes to a pipe cannot fill in the size afterwards, so it states a huge one.
  constexpr std::uint64_t unknown_size = 0x7ff00000;
  const Bytes all{file, file.starts_with("RIFX")};
  std::optional<Encoding> encoding;
  for (std::size_t at = 12; at + 8 <= file.size();) {
    const std::string_view name = file.substr(at, 4);
    const std::uint64_t size = all.number(at + 4, 4);
    const Bytes chunk{file.substr(at + 8, static_cast<std::size_t>(size)), all.is_big_endian};
    if (chunk.text.size() < size && (name != "data" || size < unknown_size)) break;
    if (name == "fmt ") encoding = read_encoding(chunk);
    if (name == "data") {
      if (!encoding) throw Error("the WAV file's header is damaged");
      return read_samples(chunk, *encoding);
    }
    at += 8 + size + size % 2;
  }
  throw Error("the WAV file is cut off");
}

}  // namespace fuselet::cli
