"""LiteRT's `Interpreter`, on Fuselet. As there, faults are a ValueError or a RuntimeError."""

import enum
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import Error, Model, TensorInfo, load

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner"]

_Details = dict[str, Any]
_Shape = tuple[int, ...]


class OpResolverType(enum.Enum):
    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def _details(declared: TensorInfo, shape: _Shape | None = None) -> _Details:
    given = declared.quantization
    scales, zero_points = (given.scales, given.zero_points) if given else ((), ())
    shape = declared.shape if shape is None else shape
    signature = [-1 if i in declared.dynamic_axes else n for i, n in enumerate(declared.shape)]
    return {
        "name": declared.inner_name or declared.name,
        "index": declared.index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(signature if declared.dynamic_axes else shape, np.int32),
        "dtype": declared.dtype.type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": given.axis if given else 0,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }


def _fits(declared: TensorInfo, shape: _Shape) -> bool:
    return len(shape) == len(declared.shape) and all(
        axis in declared.dynamic_axes or declared.shape[axis] in (extent, -1)
        for axis, extent in enumerate(shape)
    )


def _check_type(declared: TensorInfo, array: NDArray[Any]) -> None:
    if array.dtype.newbyteorder("=") != declared.dtype:
        raise ValueError(
            f"Cannot set tensor: got {array.dtype}, but {declared.name!r} is {declared.dtype}"
        )


class Interpreter:
    """`backend`, `device` and `fast_math` are Fuselet's own."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        *,
        backend: str | None = None,
        device: int | str | None = None,
        fast_math: bool = False,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("Give either `model_path` or `model_content`")
        if experimental_delegates:
            warnings.warn('Fuselet takes no delegates; backend="opencl" uses a GPU', stacklevel=2)
        plain = experimental_op_resolver_type.name == "BUILTIN_REF"
        self._source = source
        self._options: dict[str, Any] = {
            "backend": backend or ("reference" if plain else "cpu"),
            "threads": None if num_threads in (None, -1) else num_threads,
            "device": device,
            "fast_math": fast_math,
        }
        try:
            self._model = self._load()
        except Error as error:
            raise ValueError(str(error)) from None
        info = self._model.info()
        if info.format != "tflite":
            raise ValueError("The file is an ONNX model; use fuselet.compat.onnxruntime")
        self._inputs, self._outputs = info.inputs, info.outputs
        self._signatures = self._model.signatures
        self._tensors = {each.index: each for each in info.tensors + self._outputs + self._inputs}
        self._tensors.pop(-1, None)
        if experimental_preserve_all_tensors:
            self._options["extra_outputs"] = [each.name for each in info.tensors if each.node]
            self._model = self._load()
        self._shapes = {each.index: each.shape for each in self._inputs}
        self._values: dict[int, NDArray[Any]] = {}
        self._is_allocated = False

    def allocate_tensors(self) -> None:
        if self._is_allocated:
            return
        self._allow(
            {each.name: self._shapes[each.index] for each in self._inputs}, self._model.inputs
        )
        self._values = {
            each.index: np.zeros(self._shapes[each.index], each.dtype) for each in self._inputs
        }
        self._model.reset()
        self._is_allocated = True

    def get_input_details(self) -> list[_Details]:
        return [_details(each, self._shapes[each.index]) for each in self._inputs]

    def get_output_details(self) -> list[_Details]:
        if self._is_allocated:
            self._allocate_outputs()
        return [self._details_of(each) for each in self._outputs]

    def get_tensor_details(self) -> list[_Details]:
        return [self._details_of(self._tensors[index]) for index in sorted(self._tensors)]

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        declared = self._input(input_index)
        shape = tuple(int(extent) for extent in np.ravel(tensor_size))
        if strict and not _fits(declared, shape):
            raise RuntimeError(
                f"With `strict`, only the open axes of {declared.name!r} may be resized"
            )
        self._is_allocated &= shape == self._shapes[input_index]
        self._shapes[input_index] = shape

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        declared, array = self._input(tensor_index), np.asarray(value)
        _check_type(declared, array)
        if array.shape != self._shapes[tensor_index]:
            raise ValueError(
                f"Cannot set tensor: got the shape {array.shape}, but {declared.name!r} has "
                f"{self._shapes[tensor_index]}"
            )
        self._value(tensor_index)[...] = array

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> NDArray[Any]:
        if subgraph_index != 0:
            raise ValueError("Only the main subgraph's tensors can be read; use a signature runner")
        return self._value(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives the tensor itself, to read or to write."""
        return lambda: self._value(tensor_index)

    def invoke(self) -> None:
        if not self._is_allocated:
            raise RuntimeError("The interpreter is not ready: call allocate_tensors() first")
        outputs = self._model.run({each.name: self._values[each.index] for each in self._inputs})
        self._values.update(zip(self._output_indices, outputs.values(), strict=True))

    def reset_all_variables(self) -> None:
        self._model.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {
                "inputs": sorted(each.name for each in signature.inputs),
                "outputs": sorted(each.name for each in signature.outputs),
            }
            for key, signature in self._signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        keys = list(self._signatures)
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key is None or signature_key not in keys:
            raise ValueError(f"The signature key must be one of {keys}, not {signature_key!r}")
        return SignatureRunner(self, signature_key)

    def _load(self) -> Model:
        model = load(self._source, **self._options)
        self._output_indices = [each.index for each in model.outputs]
        return model

    def _allow(self, shapes: Mapping[str, _Shape], inputs: Sequence[TensorInfo]) -> None:
        """LiteRT lets any axis be resized. One that the file fixes takes another load."""
        opened = {
            e.name: [-1] * len(shapes[e.name]) for e in inputs if not _fits(e, shapes[e.name])
        }
        if opened:
            self._options["input_shapes"] = self._options.get("input_shapes", {}) | opened
            self._model = self._load()

    def _allocate_outputs(self) -> None:
        if all(each.index in self._values for each in self._outputs):
            return
        outputs = self._outputs
        if any(self._shapes[each.index] != each.shape for each in self._inputs):
            shapes = {each.name: self._shapes[each.index] for each in self._inputs}
            outputs = load(self._source, input_shapes=shapes).outputs
        for each in outputs:
            self._values.setdefault(each.index, np.zeros(each.shape, each.dtype))

    def _details_of(self, tensor: TensorInfo) -> _Details:
        value = self._values.get(tensor.index)
        return _details(
            tensor, self._shapes.get(tensor.index, None if value is None else value.shape)
        )

    def _input(self, index: int) -> TensorInfo:
        if index not in self._shapes:
            raise ValueError(f"Tensor {index} is no input; the inputs are {list(self._shapes)}")
        return self._tensors[index]

    def _value(self, index: int) -> NDArray[Any]:
        if index not in self._tensors:
            raise ValueError(f"Invalid tensor index {index}")
        if not self._is_allocated:
            raise ValueError("The tensor is unallocated: call allocate_tensors() first")
        tensor = self._tensors[index]
        if index in self._values:
            return self._values[index]
        if any(each.index == index for each in self._outputs):
            self._allocate_outputs()
        elif tensor.node is None:
            self._values[index] = self._read_constant(tensor)
        else:
            raise ValueError(
                f"{tensor.name!r} is an inner tensor, which invoke() keeps only with "
                "experimental_preserve_all_tensors=True"
            )
        return self._values[index]

    def _read_constant(self, tensor: TensorInfo) -> NDArray[Any]:
        zeros = {each.name: np.zeros(each.shape, each.dtype) for each in self._inputs}
        return load(self._source, extra_outputs=[tensor.name]).run(zeros)[tensor.name]


class SignatureRunner:
    """Takes a signature's inputs as keywords, in any shape, and returns its outputs by name."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        self._interpreter = interpreter
        self._key = signature_key
        self._inputs = interpreter._signatures[signature_key].inputs
        self._outputs = interpreter._signatures[signature_key].outputs
        self._input_shapes: dict[str, _Shape] = {}
        self._output_shapes: dict[str, _Shape] = {}

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        names = sorted(each.name for each in self._inputs)
        if sorted(inputs) != names:
            raise ValueError(f"The signature takes {names}, not {sorted(inputs)}")
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        for each in self._inputs:
            _check_type(each, arrays[each.name])
        shapes = {name: array.shape for name, array in arrays.items()}
        if shapes != self._input_shapes:
            self._interpreter._allow(shapes, self._interpreter._model.signatures[self._key].inputs)
        outputs = self._interpreter._model.run(arrays, self._key)
        self._input_shapes = shapes
        self._output_shapes = {name: array.shape for name, array in outputs.items()}
        return dict(sorted(outputs.items()))

    def get_input_details(self) -> dict[str, _Details]:
        return {
            each.name: _details(each, self._input_shapes.get(each.name)) for each in self._inputs
        }

    def get_output_details(self) -> dict[str, _Details]:
        return {e.name: _details(e, self._output_shapes.get(e.name)) for e in self._outputs}
