// Tables in place of arithmetic on small integers.
#pragma once

#include "base/scalar_program.h"

namespace fuselet {

/// Replaces each costly function from one 8-bit value to another by a `lookup`. For 16 bits it does
/// so only where backends could otherwise disagree.
ScalarProgram tabulate(const ScalarProgram& program);

}  // namespace fuselet
