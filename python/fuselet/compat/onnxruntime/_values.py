"""ONNX Runtime's `OrtValue` and `IOBinding`, for arrays in the host's memory."""

import ctypes
import importlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import Fail

# NumPy's names, in the order of ONNX's numbers. The gaps are the undefined type and the string.
_NAMES = (
    *("", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "", "bool", "float16"),
    *("float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
)
_SPELLINGS = {"float32": "float", "float64": "double"}


def type_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({_SPELLINGS.get(dtype.name, dtype.name)})"


def dtype_named(name: str) -> np.dtype[Any]:
    """From "tensor(float)" or "float32"."""
    name = name.removeprefix("tensor(").removesuffix(")")
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # It teaches NumPy that name.
    return np.dtype("float32" if name == "float" else name)


def onnx_number(dtype: np.dtype[Any]) -> int:
    return _NAMES.index(dtype.name)


def _dtype_of(element_type: DTypeLike | int) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in range(len(_NAMES)) or not _NAMES[element_type]:
        raise Fail(f"Fuselet takes no tensors of ONNX's type {element_type}")
    return dtype_named(_NAMES[element_type])


def _require_host(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"Fuselet takes tensors in the host's memory, not on {device_type!r}")


class OrtValue:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        _require_host(device_type)
        return OrtValue(np.asarray(numpy_obj, order="C"))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(np.zeros(shape, _dtype_of(element_type)), device_type)

    @staticmethod
    def ortvalue_from_numpy_with_onnx_type(
        data: NDArray[Any], onnx_element_type: int
    ) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(data.view(_dtype_of(onnx_element_type)))

    @staticmethod
    def from_dlpack(data: Any) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        return self._array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is None:
            return np.asarray(self._array, dtype)
        return np.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return type_name(self._array.dtype)

    def data_ptr(self) -> int:
        return int(self._array.ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def element_type(self) -> int:
        return onnx_number(self._array.dtype)

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def is_tensor(self) -> bool:
        return True

    has_value = is_tensor

    def is_sparse_tensor(self) -> bool:
        return False

    is_tensor_sequence = is_sparse_tensor

    def update_inplace(self, np_arr: "NDArray[Any] | OrtValue") -> None:
        """Takes as many elements as it has, in any shape."""
        array = np.asarray(np_arr)
        if (array.dtype, array.size) != (self._array.dtype, self._array.size):
            raise RuntimeError(
                f"Cannot update {self._array.dtype} {self._array.shape} "
                f"from {array.dtype} {array.shape}"
            )
        self._array[...] = array.reshape(self._array.shape)


def _value_at(address: int, shape: Sequence[int], element_type: DTypeLike | int) -> OrtValue:
    dtype = _dtype_of(element_type)
    if 0 in shape:
        return OrtValue(np.empty(shape, dtype))
    if not address:
        raise Fail(f"a tensor of the shape {list(shape)} is bound to no memory")
    memory = (ctypes.c_byte * (math.prod(shape) * dtype.itemsize)).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))


class IOBinding:
    def __init__(self, session: object = None) -> None:
        self._inputs: dict[str, OrtValue] = {}
        # None stands for an output that each run allocates.
        self._targets: dict[str, OrtValue | None] = {}
        self._outputs: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_host(device_type)
        self._inputs[name] = _value_at(buffer_ptr, shape, element_type)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_host(device_type)
        if not buffer_ptr:
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise ValueError("An output in the caller's memory needs `element_type` and `shape`")
        else:
            self._targets[name] = _value_at(buffer_ptr, shape, element_type)

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs)

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [value.numpy().copy() for value in self._outputs]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._outputs = []

    def synchronize_inputs(self) -> None:
        """The host's memory needs no waiting."""

    synchronize_outputs = synchronize_inputs

    def _arrays(self) -> dict[str, NDArray[Any]]:
        """Those that a run writes to. One that is also an input is updated in place."""
        return {name: value.numpy() for name, value in self._targets.items() if value is not None}

    def _deliver(self, outputs: Sequence[NDArray[Any]]) -> None:
        pairs = zip(self._targets.values(), outputs, strict=True)
        self._outputs = [target or OrtValue(array) for target, array in pairs]
