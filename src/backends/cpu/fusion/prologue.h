// The element-wise node that a layer absorbs before its own work, such as the scaling of a
// squeeze-and-excite block. It runs on each block of the input, into scratch.
#pragma once

#include "backends/cpu/elementwise/row_program.h"

namespace fuselet::cpu {

struct Prologue {
  /// For the node that makes the first input of the request's node, unless that could be the
  /// epilogue of another layer. Adds it to `coverage`, whose first port becomes that node's largest
  /// operand.
  static std::optional<Prologue> find(const Request& request, Coverage& coverage);

  RowProgram program;
  /// For the kernel's name.
  std::string description;
};

}  // namespace fuselet::cpu
