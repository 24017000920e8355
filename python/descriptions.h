// The classes that describe a model, a plan and a device.
#pragma once

#include <fuselet/descriptions.h>

#include "conversions.h"

namespace fuselet::python {

struct Signature {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

void bind_descriptions(nb::module_& module);

}  // namespace fuselet::python
