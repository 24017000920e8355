// Text, arrays and element types, between Python and the library.
#pragma once

#include <fuselet/tensor.h>
#include <nanobind/nanobind.h>

#include <fuselet/fuselet.h>
#include <memory>
#include <string_view>

namespace fuselet::python {

namespace nb = nanobind;

/// Call once, before the functions on arrays and types.
void import_numpy();

/// A model's names need not be UTF-8. Other bytes come out as escapes such as \xff.
nb::str to_str(std::string_view text);

nb::object to_dtype(DataType dtype);
/// Takes a NumPy dtype, in either byte order.
DataType from_dtype(nb::handle dtype);

/// From None or (scales, zero points, axis).
Quantization to_quantization(nb::handle given);

/// Points `view` at `value`, or at a copy if it is not a dense, aligned array in native byte order.
/// Returns the array, which must outlive the view. `name` is for messages.
nb::object view_array(nb::handle value, std::string_view name, TensorView& view);

/// The rows of an array [count, length] or [count, length / channels, channels] of uint8.
struct ByteRows {
  const void* data = nullptr;
  std::int64_t count = 0;
  std::int64_t length = 0;
  std::int64_t stride = 0;
  /// 0 if it has no such axis.
  std::int64_t channels = 0;
};

/// As `view_array`, but gaps between the rows need no copy, unless it `must_be_dense`.
nb::object view_rows(nb::handle value, bool must_be_dense, ByteRows& rows);

/// The position of a string among `words`, which have spaces between them. Throws if it is none.
int position_among(const char* words, nb::handle value);

/// The memory of an array that a run can write to as it lies. Throws for any other.
OutputBuffer buffer_of(nb::handle value, const std::string& name, TensorView& view);

/// Sets `data` to its elements, which are yet to be written.
nb::object new_array(DataType dtype, const Shape& shape, void*& data);
/// A new array that owns a copy of the tensor.
nb::object to_array(const TensorView& tensor);
/// A new array on the tensor's own memory, which it keeps alive.
nb::object to_array(const TensorView& tensor, std::shared_ptr<void> memory);

}  // namespace fuselet::python
