#include "media/audio.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace fuselet::cli {
namespace {

void standardize(std::vector<float>& samples) {
  const auto count = static_cast<double>(samples.size());
  const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
  double squares = 0;
  for (const float sample : samples) squares += (sample - mean) * (sample - mean);
  for (float& sample : samples)
    sample = static_cast<float>((sample - mean) / std::sqrt(squares / count + 1e-7));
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

SoundWindows::SoundWindows(std::string file, TensorInfo input, const SoundOptions& options)
    : input_(std::move(input)),
      rate_(options.rate > 0 ? options.rate
                             : (input_.sample_rate >= 1000 ? input_.sample_rate : 16'000)),
      standardizes_(options.standardizes),
      reader_(std::move(file), rate_) {}

Tensor SoundWindows::next() {
  constexpr std::int64_t most_samples = 1 << 28;
  Shape shape = input_.has_rank ? open_shape(input_) : Shape{-1};
  std::int64_t& length = length_in(shape, input_);
  std::vector<float> samples = reader_.read(length < 0 ? most_samples : length);
  if (length < 0 && reader_.has_more())
    throw Error(fmt::format(
        "the sound is past the limit of {} samples; --shape cuts it into windows", most_samples));
  if (length < 0) length = std::ssize(samples);
  if (standardizes_) standardize(samples);
  samples.resize(length);
  start_ = std::exchange(end_, end_ + length);
  std::ranges::replace(shape, -1, 1);
  if (!is_integer(input_.dtype) || !input_.quantization.scales.empty())
    return from_real_values(samples, input_.dtype, shape, input_.quantization);
  if (input_.dtype != DataType::int16) {
    throw Error(fmt::format("input \"{}\" is {} without a scale; give it an .npy file", input_.name,
                            name_of(input_.dtype)));
  }
  return from_real_values(samples, input_.dtype, shape, {{0x1p-15F}, {0}});
}

}  // namespace fuselet::cli
