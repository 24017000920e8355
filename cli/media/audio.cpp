#include "media/audio.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "terminal.h"

namespace fuselet::cli {
namespace {

/// Returns the first `count` samples at `rate`. The filter, a Hann-windowed sinc, removes what lies
/// above the lower of the two rates' Nyquist frequencies.
std::vector<float> resampled(const Sound& sound, int rate, std::size_t count) {
  constexpr int zero_crossings = 16;
  constexpr int resolution = 512;
  std::vector<double> filter(zero_crossings * resolution + 2);
  filter[0] = 1;
  for (int i = 1; i < zero_crossings * resolution; ++i) {
    const double angle = std::numbers::pi * i / resolution;
    filter[i] = std::sin(angle) / angle * (1 + std::cos(angle / zero_crossings)) / 2;
  }
  const double stride = static_cast<double>(sound.rate) / rate;
  const double cutoff = std::min(1 / stride, 1.0);
  const double radius = zero_crossings / cutoff;
  std::vector<float> samples(count);
  for (std::size_t i = 0; i < count; ++i) {
    const double centre = i * stride;
    double sum = 0;
    for (auto tap = static_cast<std::size_t>(std::ceil(std::max(centre - radius, 0.0)));
         tap < sound.samples.size() && tap < centre + radius; ++tap) {
      const double position = std::abs(tap - centre) * cutoff * resolution;
      const auto whole = static_cast<std::size_t>(position);
      sum += sound.samples[tap] * std::lerp(filter[whole], filter[whole + 1], position - whole);
    }
    samples[i] = static_cast<float>(sum * cutoff);
  }
  return samples;
}

/// Finds the extent that counts the samples: the only one above 1, or else the last open one.
std::int64_t& length_in(Shape& shape, const TensorInfo& input) {
  const auto is_long = [](std::int64_t extent) { return extent > 1; };
  const auto longer = std::ranges::count_if(shape, is_long);
  if (longer == 1) return *std::ranges::find_if(shape, is_long);
  const auto open = std::find(shape.rbegin(), shape.rend(), -1);
  if (longer == 0 && open != shape.rend()) return *open;
  throw Error(
      fmt::format("input \"{}\" is {}, which is not the shape of one waveform; give it an "
                  ".npy file of the features that it expects",
                  input.name, describe(input.dtype, shape)));
}

}  // namespace

Tensor audio_tensor(std::string_view file, const TensorInfo& input, int rate) {
  Shape shape = input.has_rank ? open_shape(input) : Shape{-1};
  std::int64_t& length = length_in(shape, input);
  Sound sound = decode_wav(file);
  const std::int64_t available =
      (std::ssize(sound.samples) * std::int64_t{rate} - 1) / sound.rate + 1;
  if (length < 0) length = available;
  if (sound.rate != rate) {
    note_once(fmt::format("resampling from {} Hz to {} Hz; --rate sets the model's rate",
                          sound.rate, rate));
    sound.samples = resampled(sound, rate, std::min(length, available));
  }
  if (length < available)
    note_once(fmt::format("the model takes only the first {} samples", length));
  sound.samples.resize(length);
  std::ranges::replace(shape, -1, 1);
  if (!is_integer(input.dtype) || !input.quantization.scales.empty())
    return from_real_values(sound.samples, input.dtype, shape, input.quantization);
  if (input.dtype != DataType::int16) {
    throw Error(fmt::format("input \"{}\" is {} without a scale; give it an .npy file", input.name,
                            name_of(input.dtype)));
  }
  return from_real_values(sound.samples, input.dtype, shape, {{0x1p-15F}, {0}});
}

}  // namespace fuselet::cli
