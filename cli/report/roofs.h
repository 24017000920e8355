// The most that this machine does, for a roofline plot.
#pragma once

#include <fuselet/fuselet.h>

namespace fuselet::cli {

/// All are per second.
struct Roofs {
  double float_multiply_adds = 0;
  /// 0 unless they were asked for.
  double integer_multiply_adds = 0;
  double cache_bytes = 0;
  double memory_bytes = 0;
};

/// Times matrix products and sums of arrays, with the backend and threads of `options`.
Roofs measure_roofs(const LoadOptions& options, bool with_integers);

}  // namespace fuselet::cli
