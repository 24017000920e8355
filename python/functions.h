// The single functions and the graph builder, as `fuselet.functional` uses them.
#pragma once

#include <fuselet/graph_builder.h>

#include "conversions.h"

namespace fuselet::python {

/// From its struct's name, and a dict with a value for each of that one's fields.
functions::Operation to_operation(const std::string& name, const nb::dict& fields);

/// Returns the builder's class, which still lacks `build`.
nb::class_<GraphBuilder> bind_functions(nb::module_& module);

}  // namespace fuselet::python
