// Reaches into one tier's SIMD layer. simd_probe.cpp is compiled per tier, so it must not use
// GoogleTest or the standard library.
#pragma once

#include "base/tiers.h"
#include "kernels/kernels.h"

namespace fuselet::kernels {

/// Enough for the widest vectors.
struct SimdOperands {
  float reals[2][16];
  /// Within int32, and so short that their products are exact.
  float tame[3][16];
  std::int32_t words[4][16];
  std::uint8_t table[256];
  ByteFormat format;
  /// A vector's bytes before this may be read, and none from here on.
  const std::uint8_t* fence;
};

/// Takes what an operation gave natively and portably.
using SimdReport = void (*)(const char* operation, const void* native, const void* portable,
                            int bytes);

enum class MathFunction : std::uint8_t { exp, log, sigmoid, tanh, erf, sin, cos };

struct SimdProbe {
  void (*compare)(const SimdOperands& operands, SimdReport report);
  /// In place, on a multiple of 16 elements.
  void (*apply)(MathFunction function, float* elements, Index count);
};

#define FUSELET_DECLARE_PROBE(tier) \
  namespace tier {                  \
  SimdProbe simd_probe();           \
  }
FUSELET_FOR_TIERS(FUSELET_DECLARE_PROBE)
FUSELET_DECLARE_PROBE(bf16)

}  // namespace fuselet::kernels
