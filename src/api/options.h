// From a caller's options to the list of backends.
#pragma once

#include <fuselet/fuselet.h>

#include "runtime/partition.h"

namespace fuselet {

/// Both throw if an option is wrong.
int thread_count(const LoadOptions& options);
PlanOptions plan_options(const LoadOptions& options);

/// The `backends` of those. `rows_vary` says that the model leaves extents open.
std::vector<std::shared_ptr<const HostBackend>> host_backends(const LoadOptions& options,
                                                              bool rows_vary);

}  // namespace fuselet
