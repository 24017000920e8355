// The WAV format.
#pragma once

#include <string_view>
#include <vector>

namespace fuselet::cli {

/// A sound of one channel, whose samples range from -1 to 1.
struct Sound {
  int rate = 0;
  std::vector<float> samples{};
};

bool is_wav(std::string_view file);

/// Reads integers of 8 to 32 bits and floats, in either byte order, and averages the channels.
Sound decode_wav(std::string_view file);

}  // namespace fuselet::cli
