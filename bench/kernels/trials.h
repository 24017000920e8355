// Calls of the kernels on data that stays in the cache.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "peak.h"

namespace fuselet::kernels {

struct Trial {
  std::string name{};
  /// By the operation's definition, so padding within a word counts against the kernel.
  Index multiply_adds = 0;
  std::function<void()> run{};
};

/// One kind of word on one tier.
struct Words {
  const char* name = nullptr;
  /// 1 for floats.
  Index elements = 0;
  ProductKernels kernels{};
  PeakLoop peak{};
};

/// The peak loop, then the GEMM and depthwise kernels.
std::vector<Trial> make_trials(const Kernels& table, const Words& words);

}  // namespace fuselet::kernels
