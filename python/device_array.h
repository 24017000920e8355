// `fuselet.DeviceArray`: a tensor in an OpenCL buffer.
#pragma once

#include <variant>

#include "conversions.h"

namespace fuselet::python {

/// A position among the devices, or part of a name.
using DeviceChoice = std::optional<std::variant<int, std::string>>;
std::string device_name(const DeviceChoice& choice);

/// An OpenCL handle, which Python holds as an integer.
void* to_handle(std::optional<std::uintptr_t> number);

struct DeviceArray {
  DataType dtype = DataType::float32;
  Shape shape;
  DeviceBuffer buffer;

  /// Null if `value` is something else.
  static const DeviceArray* of(nb::handle value);
};

void bind_device_array(nb::module_& module);

}  // namespace fuselet::python
