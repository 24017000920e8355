// Through NumPy's own C interface, which reads an array without allocating.
#include "conversions.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include "threads.h"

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

/// NumPy has bfloat16 only through the package ml_dtypes.
int bfloat_number() try {
  const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
  return nb::cast<int>(nb::module_::import_("numpy").attr("dtype")(type).attr("num"));
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_ImportError)) throw;
  throw Error("arrays of bfloat16 need the package ml_dtypes");
}

int type_number(DataType dtype) {
  if (dtype == DataType::bfloat16) return bfloat_number();
  return std::ranges::find(types, dtype, &TypeRow::dtype)->number;
}

/// Not by type number: long and long long differ in that, and are both int64.
const TypeRow* row_of(PyArray_Descr* dtype) {
  static constexpr TypeRow bfloat{DataType::bfloat16, NPY_USERDEF, 'V', 2};
  if (PyDataType_ISUSERDEF(dtype)) {
    const nb::handle type(reinterpret_cast<PyObject*>(dtype->typeobj));
    return type.attr("__name__").equal(nb::str("bfloat16")) ? &bfloat : nullptr;
  }
  const auto* row = std::ranges::find_if(types, [&](const TypeRow& type) {
    return type.kind == dtype->kind && type.size == PyDataType_ELSIZE(dtype);
  });
  return row == types.end() ? nullptr : row;
}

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
    const bool is_foreign = !PyArray_Check(value.ptr()) && nb::hasattr(value, "__dlpack__");
    const nb::object numpy = is_foreign ? nb::module_::import_("numpy") : nb::object();
    const nb::object array = checked(surviving_exit([&] {
      return is_foreign ? PyObject_CallMethod(numpy.ptr(), "from_dlpack", "O", value.ptr())
                        : PyArray_FROM_O(value.ptr());
    }));
    return checked(surviving_exit([&] {
      return PyArray_CheckFromAny(array.ptr(), nullptr, 0, 0,
                                  NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED, nullptr);
    }));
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

DataType from_dtype(nb::handle dtype) {
  const TypeRow* row = PyArray_DescrCheck(dtype.ptr())
                           ? row_of(reinterpret_cast<PyArray_Descr*>(dtype.ptr()))
                           : nullptr;
  if (row == nullptr)
    throw Error(nb::str("elements of {} are not supported").format(dtype).c_str());
  return row->dtype;
}

Quantization to_quantization(nb::handle given) {
  Quantization result;
  if (given.is_none() ||
      (nb::try_cast(given[0], result.scales) && nb::try_cast(given[1], result.zero_points) &&
       nb::try_cast(given[2], result.axis))) {
    return result;
  }
  throw Error(nb::str("{!r} is not a quantisation").format(given).c_str());
}

nb::object view_array(nb::handle value, std::string_view name, TensorView& view) {
  nb::object owner = clean_array(value, name);
  PyArrayObject* array = as_array(owner);
  const TypeRow* type = row_of(PyArray_DESCR(array));
  if (type == nullptr) refuse(name, "has a type that no model takes: ", owner.attr("dtype"));
  view.dtype = type->dtype;
  view.shape.assign(PyArray_DIMS(array), PyArray_DIMS(array) + PyArray_NDIM(array));
  view.data = PyArray_DATA(array);
  return owner;
}

nb::object view_rows(nb::handle value, bool must_be_dense, ByteRows& rows) {
  const auto has_whole_rows = [](PyArrayObject* array) {
    npy_intp length = 1;
    for (int axis = PyArray_NDIM(array) - 1; axis > 0; length *= PyArray_DIM(array, axis--)) {
      if (PyArray_STRIDE(array, axis) != length && PyArray_DIM(array, axis) > 1) return false;
    }
    return PyArray_NDIM(array) > 1 && PyArray_STRIDE(array, 0) >= length;
  };
  const bool stays =
      !must_be_dense && PyArray_Check(value.ptr()) && has_whole_rows(as_array(value));
  nb::object owner = stays ? nb::borrow(value) : clean_array(value, "frame");
  PyArrayObject* array = as_array(owner);
  const int rank = PyArray_NDIM(array);
  if (PyArray_TYPE(array) != NPY_UINT8 || rank < 2 || rank > 3) {
    throw Error(nb::str("a frame is uint8 with 2 or 3 axes, not {}{}")
                    .format(owner.attr("dtype"), owner.attr("shape"))
                    .c_str());
  }
  const std::int64_t channels = rank == 3 ? PyArray_DIM(array, 2) : 0;
  rows = {PyArray_DATA(array), PyArray_DIM(array, 0),
          PyArray_DIM(array, 1) * (rank == 3 ? channels : 1),
          stays && PyArray_DIM(array, 0) > 1 ? PyArray_STRIDE(array, 0) : 0, channels};
  return owner;
}

int position_among(const char* words, nb::handle value) {
  const std::string_view wanted =
      nb::isinstance<nb::str>(value) ? nb::borrow<nb::str>(value).c_str() : "";
  int position = 0;
  for (std::string_view rest = words; !rest.empty(); ++position) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    if (word == wanted) return position;
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
  }
  throw Error(nb::str("{!r} is not one of: {}").format(value, words).c_str());
}

OutputBuffer buffer_of(nb::handle value, const std::string& name, TensorView& view) {
  if (!PyArray_Check(value.ptr()) || !PyArray_ISCARRAY(as_array(value)) ||
      row_of(PyArray_DESCR(as_array(value))) == nullptr)
    throw Error("output \"" + name + "\" needs a dense, writable array in native byte order");
  view_array(value, name, view);
  return {name, PyArray_DATA(as_array(value)),
          static_cast<std::size_t>(PyArray_NBYTES(as_array(value)))};
}

nb::object new_array(DataType dtype, const Shape& shape, void*& data) {
  std::array<npy_intp, NPY_MAXDIMS> extents;
  if (shape.size() > extents.size()) throw Error("an output has more axes than NumPy allows");
  std::ranges::copy(shape, extents.begin());
  nb::object owner = checked(
      PyArray_SimpleNew(static_cast<int>(shape.size()), extents.data(), type_number(dtype)));
  data = PyArray_DATA(as_array(owner));
  return owner;
}

nb::object to_array(const TensorView& tensor, std::shared_ptr<void> memory) {
  using Held = std::shared_ptr<void>;
  std::vector<npy_intp> extents(tensor.shape.begin(), tensor.shape.end());
  nb::object array = checked(PyArray_SimpleNewFromData(
      static_cast<int>(extents.size()), extents.data(), type_number(tensor.dtype), memory.get()));
  nb::capsule owner(new Held(std::move(memory)),
                    [](void* held) noexcept { delete static_cast<Held*>(held); });
  if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) != 0) throw nb::python_error();
  return array;
}

nb::object to_array(const TensorView& tensor) {
  void* data = nullptr;
  nb::object owner = new_array(tensor.dtype, tensor.shape, data);
  if (const std::size_t bytes = PyArray_NBYTES(as_array(owner)); bytes != 0)
    std::memcpy(data, tensor.data, bytes);
  return owner;
}

}  // namespace fuselet::python
