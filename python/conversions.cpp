// Through NumPy's own C interface, which reads an array without allocating.
#include "conversions.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

namespace fuselet::python {
namespace {

struct TypeRow {
  DataType dtype;
  int number;
  char kind;
  int size;
};

constexpr auto types = std::to_array<TypeRow>({
    {DataType::float32, NPY_FLOAT32, 'f', 4},
    {DataType::int8, NPY_INT8, 'i', 1},
    {DataType::uint8, NPY_UINT8, 'u', 1},
    {DataType::int16, NPY_INT16, 'i', 2},
    {DataType::uint16, NPY_UINT16, 'u', 2},
    {DataType::int32, NPY_INT32, 'i', 4},
    {DataType::uint32, NPY_UINT32, 'u', 4},
    {DataType::int64, NPY_INT64, 'i', 8},
    {DataType::uint64, NPY_UINT64, 'u', 8},
    {DataType::boolean, NPY_BOOL, 'b', 1},
    {DataType::float16, NPY_FLOAT16, 'f', 2},
    {DataType::float64, NPY_FLOAT64, 'f', 8},
    {DataType::complex64, NPY_COMPLEX64, 'c', 8},
    {DataType::complex128, NPY_COMPLEX128, 'c', 16},
});

int type_number(DataType dtype) { return std::ranges::find(types, dtype, &TypeRow::dtype)->number; }

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

[[noreturn]] void refuse(std::string_view name, std::string_view fault, nb::handle detail) {
  throw Error("input \"" + std::string(name) + "\" " + std::string(fault) +
              nb::str(detail).c_str());
}

nb::object clean_array(nb::handle value, std::string_view name) {
  // This test of the flags includes the byte order.
  if (PyArray_Check(value.ptr()) && PyArray_ISCARRAY_RO(as_array(value))) return nb::borrow(value);
  try {
    // In two steps, since NumPy mends the byte order only of what is an array already.
    const nb::object array = checked(PyArray_FROM_O(value.ptr()));
    return checked(PyArray_CheckFromAny(array.ptr(), nullptr, 0, 0,
                                        NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
    refuse(name, "is not an array: ", error.value());
  }
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::str to_str(std::string_view text) {
  return nb::borrow<nb::str>(
      checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace")));
}

nb::object to_dtype(DataType dtype) {
  return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number(dtype))));
}

nb::object view_array(nb::handle value, std::string_view name, TensorView& view) {
  nb::object owner = clean_array(value, name);
  PyArrayObject* array = as_array(owner);
  // Not by type number: long and long long differ in that, and are both int64.
  const auto* type = std::ranges::find_if(types, [&](const TypeRow& row) {
    return row.kind == PyArray_DESCR(array)->kind && row.size == PyArray_ITEMSIZE(array);
  });
  if (type == types.end() || PyArray_ISUSERDEF(array)) {
    refuse(name, "has a type that no model takes: ", owner.attr("dtype"));
  }
  view.dtype = type->dtype;
  view.shape.assign(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  view.data = PyArray_DATA(array);
  return owner;
}

nb::object to_array(const TensorView& tensor) {
  std::array<npy_intp, NPY_MAXDIMS> extents;
  if (tensor.shape.size() > extents.size()) {
    throw Error("output \"" + tensor.name + "\" has more axes than NumPy allows");
  }
  std::ranges::copy(tensor.shape, extents.begin());
  nb::object owner = checked(PyArray_SimpleNew(static_cast<int>(tensor.shape.size()),
                                               extents.data(), type_number(tensor.dtype)));
  if (const std::size_t bytes = PyArray_NBYTES(as_array(owner)); bytes != 0) {
    std::memcpy(PyArray_DATA(as_array(owner)), tensor.data, bytes);
  }
  return owner;
}

}  // namespace fuselet::python
