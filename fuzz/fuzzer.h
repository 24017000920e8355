// libFuzzer's interface, which driver.cpp offers too.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);
/// Optional. It changes `data`, which has room for `most` bytes, and returns its new size.
[[gnu::weak, gnu::visibility("default")]] std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data,
                                                                              std::size_t size,
                                                                              std::size_t most,
                                                                              unsigned seed);
}
