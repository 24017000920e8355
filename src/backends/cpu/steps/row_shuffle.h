// Rearranges the elements within each row in the same way, such as a shuffle of channels.
#pragma once

#include <optional>

#include "base/sizes.h"
#include "kernels/kernels.h"

namespace fuselet::cpu {

class RowShuffle {
 public:
  /// Element i of an output row is element `sources[i]` of its input row, where 0 and the highest
  /// of them bound what may be read. Empty if the sources are too scattered for vectors.
  static std::optional<RowShuffle> plan(const kernels::Kernels& kernels, const Ints& sources,
                                        int64_t size);

  /// `rows.count` is not used.
  void run(kernels::Rows rows) const;

 private:
  void (*kernel_)(const kernels::Rows&, const kernels::Shuffle&) = nullptr;
  std::vector<kernels::Shuffle> vectors_;
};

}  // namespace fuselet::cpu
