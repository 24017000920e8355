#include "device_array.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "threads.h"

namespace fuselet::python {
namespace {

std::size_t bytes_of(DataType dtype, const Shape& shape) {
  return element_count(shape) * size_of(dtype);
}

void upload(DeviceArray* self, nb::handle array, const DeviceChoice& device,
            std::optional<std::uintptr_t> context) {
  TensorView view;
  const nb::object held = view_array(array, "the array", view);
  const WithoutGil released;
  const std::span bytes(static_cast<const std::byte*>(view.data), bytes_of(view.dtype, view.shape));
  const DeviceBuffer buffer(bytes.size(), device_name(device), to_handle(context));
  buffer.write(bytes);
  new (self) DeviceArray{view.dtype, view.shape, buffer};
}

DeviceArray from_handle(std::uintptr_t handle, const Shape& shape, nb::handle dtype) {
  DeviceArray array{from_dtype(nb::module_::import_("numpy").attr("dtype")(dtype)), shape,
                    DeviceBuffer::of_handle(to_handle(handle))};
  if (array.buffer.size() < bytes_of(array.dtype, shape))
    throw Error("the buffer has only " + std::to_string(array.buffer.size()) +
                " bytes, too few for that shape");
  return array;
}

nb::object download(const DeviceArray& self) {
  void* data = nullptr;
  nb::object array = new_array(self.dtype, self.shape, data);
  const WithoutGil released;
  self.buffer.read({static_cast<std::byte*>(data), bytes_of(self.dtype, self.shape)});
  return array;
}

}  // namespace

std::string device_name(const DeviceChoice& choice) {
  if (!choice) return {};
  const int* number = std::get_if<int>(&*choice);
  return number != nullptr ? std::to_string(*number) : std::get<std::string>(*choice);
}

void* to_handle(std::optional<std::uintptr_t> number) {
  return reinterpret_cast<void*>(number.value_or(0));
}

const DeviceArray* DeviceArray::of(nb::handle value) {
  return nb::inst_check(value) && nb::isinstance<DeviceArray>(value)
             ? nb::inst_ptr<DeviceArray>(value)
             : nullptr;
}

void bind_device_array(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<DeviceArray>(module, "DeviceArray", "A tensor in the memory of an OpenCL device.")
      .def("__init__", upload, "array"_a, "device"_a = nb::none(), "opencl_context"_a = nb::none())
      .def_static("from_handle", from_handle, "handle"_a, "shape"_a, "dtype"_a,
                  "The tensor at the start of a cl_mem, which is given as an integer.")
      .def_prop_ro("shape", [](const DeviceArray& self) { return nb::tuple(nb::cast(self.shape)); })
      .def_prop_ro("dtype", [](const DeviceArray& self) { return to_dtype(self.dtype); })
      .def_prop_ro("handle",
                   [](const DeviceArray& self) {
                     return reinterpret_cast<std::uintptr_t>(self.buffer.handle());
                   })
      .def_prop_ro("opencl_context",
                   [](const DeviceArray& self) {
                     return reinterpret_cast<std::uintptr_t>(self.buffer.context());
                   })
      .def("numpy", download, "A copy in the host's memory.");
}

}  // namespace fuselet::python
