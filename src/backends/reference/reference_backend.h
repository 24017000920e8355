// Runs each primitive operator's own plain loops. It is the oracle, and the last resort.
#pragma once

#include "backends/backend.h"

namespace fuselet {

std::unique_ptr<HostBackend> make_reference_backend();

}  // namespace fuselet
