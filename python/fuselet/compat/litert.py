"""LiteRT's `Interpreter`, on Fuselet. As there, faults are a ValueError or a RuntimeError."""

import enum
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import Error, Model, PlanStep, TensorInfo, load
from ._delegates import Delegate, load_delegate

__all__ = [
    "Delegate",
    "Interpreter",
    "InterpreterWithCustomOps",
    "OpResolverType",
    "SignatureRunner",
    "load_delegate",
]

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


def _indices(tensors: Sequence[TensorInfo]) -> set[int]:
    return {each.index for each in tensors}


def _check_type(declared: TensorInfo, array: NDArray[Any]) -> None:
    if array.dtype.newbyteorder("=") != declared.dtype:
        raise ValueError(
            f"Cannot set tensor: got {array.dtype}, but {declared.name!r} is {declared.dtype}"
        )


def _require_main(subgraph_index: int) -> None:
    if subgraph_index != 0:
        raise ValueError("Only the main subgraph's tensors can be read; use a signature runner")


def _open_shapes(model: Model) -> dict[str, list[int]]:
    """Opens every axis of every input, except where signatures give one name several ranks."""
    ranks: dict[str, set[int]] = {}
    for inputs in [model.inputs, *(each.inputs for each in model.signatures.values())]:
        for each in inputs:
            ranks.setdefault(each.name, set()).add(len(each.shape))
    return {name: [-1] * found.pop() for name, found in ranks.items() if len(found) == 1}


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
        plain = experimental_op_resolver_type.name == "BUILTIN_REF"
        self._options: dict[str, Any] = {
            "backend": backend or ("reference" if plain else "cpu"),
            "threads": None if num_threads in (None, -1) else num_threads,
            "device": device,
            "fast_math": fast_math,
        }
        for delegate in experimental_delegates or ():
            if isinstance(delegate, Delegate) and delegate._settings is not None:
                self._options.update(delegate._settings)
            else:
                message = 'Fuselet takes no other delegates; backend="opencl" uses a GPU'
                warnings.warn(message, stacklevel=2)
        try:
            self._model = load(source, **self._options)
        except Error as error:
            raise ValueError(str(error)) from None
        info = self._model.info()
        if info.format != "tflite":
            raise ValueError("The file is an ONNX model; use fuselet.compat.onnxruntime")
        self._inputs, self._outputs = info.inputs, info.outputs
        self._signatures = self._model.signatures
        self._tensors = {each.index: each for each in info.tensors + self._outputs + self._inputs}
        self._tensors.pop(-1, None)
        self._properties = info.properties
        self._output_indices = [each.index for each in self._outputs]
        # State is of two kinds. LiteRT resets the variable tensors of recurrent cells, but it keeps
        # resource variables for as long as the interpreter lives.
        self._has_resources = "VAR_HANDLE" in info.operators
        self._has_cells = any(name.endswith(("LSTM", "RNN", "SVDF")) for name in info.operators)
        self._has_run = self._has_invoked = False
        changes: dict[str, Any] = {}
        if experimental_preserve_all_tensors:
            changes["extra_outputs"] = [each.name for each in info.tensors if each.node]
        if self._has_resources:
            # A later load, for a resize, would lose their values.
            changes["input_shapes"] = _open_shapes(self._model)
        if changes:
            self._reload(changes)
        self._shapes = {each.index: each.shape for each in self._inputs}
        self._values: dict[int, NDArray[Any]] = {}
        self._is_allocated = False

    def allocate_tensors(self) -> None:
        if self._is_allocated:
            return
        self._allow(
            {each.name: self._shapes[each.index] for each in self._inputs}, self._model.inputs
        )
        self.reset_all_variables()
        earlier, self._values = self._values, {}
        for each in self._inputs:
            value, shape = earlier.get(each.index), self._shapes[each.index]
            is_kept = value is not None and value.shape == shape
            self._values[each.index] = (
                earlier[each.index] if is_kept else np.zeros(shape, each.dtype)
            )
        self._is_allocated = True

    def get_input_details(self) -> list[_Details]:
        return [_details(each, self._shapes[each.index]) for each in self._inputs]

    def get_output_details(self) -> list[_Details]:
        if self._is_allocated:
            self._allocate_outputs()
        return [self._details_of(each) for each in self._outputs]

    def plan(self) -> list[PlanStep]:
        """Fuselet's own: the steps of the latest run, or else those for the declared shapes."""
        return self._model.plan()

    def num_subgraphs(self) -> int:
        return int(self._properties["subgraphs"])

    def experimental_compress_quantization_zero_points(self) -> None:
        """It only saves some of LiteRT's memory."""

    def get_tensor_details(self, subgraph_index: int = 0) -> list[_Details]:
        _require_main(subgraph_index)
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
        _require_main(subgraph_index)
        return self._value(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives the tensor itself, to read or, unless it is constant, to write."""
        return lambda: self._value(tensor_index)

    def invoke(self) -> None:
        if not self._is_allocated:
            raise RuntimeError("The interpreter is not ready: call allocate_tensors() first")
        outputs = self._model.run({each.name: self._values[each.index] for each in self._inputs})
        self._values.update(zip(self._output_indices, outputs.values(), strict=True))
        self._has_run = self._has_invoked = True

    def reset_all_variables(self) -> None:
        """Resets the main subgraph's recurrent cells. Resource variables keep their values."""
        if not self._has_invoked:
            return
        if not self._has_resources:
            self._model.reset()
        elif self._has_cells:
            raise RuntimeError(
                "Fuselet cannot reset recurrent cells and keep resource variables, and this model "
                "has both: make a new Interpreter"
            )
        self._has_invoked = False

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

    def _load(self, **options: Any) -> Model:
        """The file's content comes from the model, since its path may lead to another by now."""
        content, _ = self._model._recipe()
        return load(content, **options)

    def _reload(self, changes: Mapping[str, Any]) -> None:
        self._model = self._load(**self._options | dict(changes))
        self._options.update(changes)
        self._output_indices = [each.index for each in self._model.outputs]

    def _allow(self, shapes: Mapping[str, _Shape], inputs: Sequence[TensorInfo]) -> None:
        """LiteRT lets any axis be resized. One that the file fixes takes another load."""
        opened = {
            e.name: [-1] * len(shapes[e.name]) for e in inputs if not _fits(e, shapes[e.name])
        }
        if not opened:
            return
        if self._has_resources and self._has_run:
            raise RuntimeError(
                f"Fuselet cannot give {list(opened)} these shapes and keep the model's resource "
                "variables: resize before the first run"
            )
        self._reload({"input_shapes": self._options.get("input_shapes", {}) | opened})

    def _allocate_outputs(self) -> None:
        if all(each.index in self._values for each in self._outputs):
            return
        shapes: Sequence[Sequence[int]] = [each.shape for each in self._outputs]
        if any(self._shapes[each.index] != each.shape for each in self._inputs):
            given = {each.name: self._shapes[each.index] for each in self._inputs}
            shapes = self._model.output_shapes(given) or shapes
        for each, shape in zip(self._outputs, shapes, strict=False):
            self._values.setdefault(each.index, np.zeros(shape, each.dtype))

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
        value: NDArray[Any] = self._load(extra_outputs=[tensor.name]).run(zeros)[tensor.name]
        # Weights are packed at load, so a write through `tensor()` would have no effect.
        value.flags.writeable = False
        return value


class InterpreterWithCustomOps(Interpreter):
    """Fuselet runs the custom operators that it knows, and refuses any other by name."""

    def __init__(self, custom_op_registerers: Any = None, **keywords: Any) -> None:
        super().__init__(**keywords)


class SignatureRunner:
    """Takes a signature's inputs as keywords, in any shape, and returns its outputs by name."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        self._interpreter = interpreter
        self._key = signature_key
        self._inputs = interpreter._signatures[signature_key].inputs
        self._outputs = interpreter._signatures[signature_key].outputs
        self._input_shapes: dict[str, _Shape] = {}
        self._output_shapes: dict[str, _Shape] = {}
        # A signature of the main subgraph shares its tensors with `invoke` and `get_tensor`.
        self._is_main = (
            interpreter._properties[f"subgraph of {signature_key}"] == "0"
            and _indices(self._inputs) <= _indices(interpreter._inputs)
            and _indices(self._outputs) <= _indices(interpreter._outputs)
        )

    def __call__(self, /, **inputs: ArrayLike) -> dict[str, NDArray[Any]]:
        names = sorted(each.name for each in self._inputs)
        if sorted(inputs) != names:
            raise ValueError(f"The signature takes {names}, not {sorted(inputs)}")
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        for each in self._inputs:
            _check_type(each, arrays[each.name])
        outputs = self._invoke(arrays) if self._is_main else self._run(arrays)
        return dict(sorted(outputs.items()))

    def get_input_details(self) -> dict[str, _Details]:
        return {each.name: self._details_of(each, self._input_shapes) for each in self._inputs}

    def get_output_details(self) -> dict[str, _Details]:
        return {each.name: self._details_of(each, self._output_shapes) for each in self._outputs}

    def _details_of(self, tensor: TensorInfo, shapes: Mapping[str, _Shape]) -> _Details:
        if self._is_main:
            return self._interpreter._details_of(tensor)
        return _details(tensor, shapes.get(tensor.name))

    def _invoke(self, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        interpreter = self._interpreter
        for each in self._inputs:
            interpreter.resize_tensor_input(each.index, arrays[each.name].shape)
        interpreter.allocate_tensors()
        for each in self._inputs:
            interpreter.set_tensor(each.index, arrays[each.name])
        interpreter.invoke()
        return {each.name: interpreter.get_tensor(each.index) for each in self._outputs}

    def _run(self, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        interpreter = self._interpreter
        shapes = {name: array.shape for name, array in arrays.items()}
        interpreter._allow(shapes, interpreter._model.signatures[self._key].inputs)
        outputs = interpreter._model.run(arrays, self._key)
        interpreter._has_run = True
        self._input_shapes = shapes
        self._output_shapes = {name: array.shape for name, array in outputs.items()}
        return outputs
