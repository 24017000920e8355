// The cases of the fuzzer `inputs` that are no files. Each aborts if it finds a wrong answer.
#pragma once

#include <string_view>

namespace fuselet::fuzz {

/// Takes the bytes as the description of a frame and a tensor, followed by the frame's pixels.
void convert_frame(std::string_view bytes);

/// Takes the bytes as damage to a model's stored weights.
void damage_stored_weights(std::string_view bytes);

}  // namespace fuselet::fuzz
