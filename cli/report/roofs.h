// Measures this machine's peak rates of arithmetic and of memory traffic, for a roofline plot.
#pragma once

#include <fuselet/fuselet.h>

namespace fuselet::cli {

/// The peak rates, each counted per second.
struct Roofs {
  double float_multiply_adds = 0;
  /// This is 0 unless `measure_roofs` was asked for integers.
  double integer_multiply_adds = 0;
  double cache_bytes = 0;
  double memory_bytes = 0;
};

/// Times matrix products and sums of arrays, with the backend and threads of `options`.
Roofs measure_roofs(const LoadOptions& options, bool with_integers);

}  // namespace fuselet::cli
