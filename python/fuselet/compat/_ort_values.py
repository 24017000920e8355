"""ONNX Runtime's `OrtValue` and `IOBinding`, for arrays in the host's memory."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def type_name(dtype: np.dtype[Any]) -> str:
    name = {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
    return f"tensor({name})"


def _require_host(device_type: str) -> None:
    if device_type != "cpu":
        raise RuntimeError(f"Fuselet takes tensors in the host's memory, not on {device_type!r}")


class OrtValue:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @staticmethod
    def ortvalue_from_numpy(
        numpy_obj: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _require_host(device_type)
        return OrtValue(np.asarray(numpy_obj, order="C"))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: DTypeLike, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return OrtValue.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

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

    def is_tensor(self) -> bool:
        return True

    def update_inplace(self, np_arr: "NDArray[Any] | OrtValue") -> None:
        """Takes as many elements as it has, in any shape."""
        array = np.asarray(np_arr)
        if (array.dtype, array.size) != (self._array.dtype, self._array.size):
            raise RuntimeError(
                f"Cannot update {self._array.dtype} {self._array.shape} "
                f"from {array.dtype} {array.shape}"
            )
        self._array[...] = array.reshape(self._array.shape)


def _value_at(address: int, shape: Sequence[int], element_type: DTypeLike) -> OrtValue:
    size = math.prod(shape) * np.dtype(element_type).itemsize
    memory = (ctypes.c_byte * size).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), element_type).reshape(shape))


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
        element_type: DTypeLike,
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
        element_type: DTypeLike | None = None,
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

    def _deliver(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._outputs = []
        for (name, target), array in zip(self._targets.items(), arrays, strict=True):
            if target is not None:
                if target.numpy().shape != array.shape:
                    raise RuntimeError(
                        f"Output {name!r} is {array.shape}, but bound as {target.shape()}"
                    )
                target.update_inplace(array)
            self._outputs.append(target or OrtValue(array))
