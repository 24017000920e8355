// Reaches into one tier's SIMD layer. simd_probe.cpp is compiled per tier, so it must not use
// GoogleTest or the standard library.
#pragma once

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

enum class MathFunction : std::uint8_t { exp, log, sigmoid, tanh, erf };

struct SimdProbe {
  void (*compare)(const SimdOperands& operands, SimdReport report);
  /// In place, on a multiple of 16 elements.
  void (*apply)(MathFunction function, float* elements, Index count);
};

// clang-format off
namespace portable { SimdProbe simd_probe(); }
namespace avx2 { SimdProbe simd_probe(); }
namespace avx512 { SimdProbe simd_probe(); }
namespace avx512_vnni { SimdProbe simd_probe(); }
namespace avx512_bf16 { SimdProbe simd_probe(); }
// clang-format on

}  // namespace fuselet::kernels
