"""Where two backends, settings or engines first disagree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import Error, ModelInfo, inspect, load
from ._engines import Arrays, Source, run_litert, run_onnxruntime
from ._operands import as_array

_ENGINES = {"litert": ("tflite", run_litert), "onnxruntime": ("onnx", run_onnxruntime)}
_OF_BOTH_SIDES = ("extra_outputs", "input_shapes", "limits")


@dataclass(frozen=True)
class Difference:
    """A tensor's relative L2 error. `fused` marks an output of the model as it ordinarily runs."""

    name: str
    node: str | None
    error: float
    fused: bool = False


@dataclass(frozen=True)
class Comparison:
    """`tensors` has each computed one in order, and then the outputs of the fused model."""

    bound: float
    tensors: Sequence[Difference]

    @property
    def first(self) -> Difference | None:
        """The first tensor beyond the bound, or None if all agree."""
        return next((tensor for tensor in self.tensors if tensor.error > self.bound), None)

    def __str__(self) -> str:
        first = self.first
        if first is None:
            return f"All {len(self.tensors)} tensors agree within {self.bound:g}"
        origin = "the fused model" if first.fused else first.node
        return (
            f"{first.name!r}, from {origin}, is the first beyond {self.bound:g}: {first.error:.3g}"
        )


def _relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return math.inf
    shift = 128 if expected.dtype == np.int8 else 0
    wide = np.result_type(expected.dtype, np.float64)
    ours, theirs = (array.astype(wide).ravel() + shift for array in (actual, expected))
    finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return math.inf
    distance = float(np.linalg.norm(ours[finite] - theirs[finite]))
    size = float(np.linalg.norm(theirs[finite]))
    return distance / size if size else math.inf if distance else 0.0


def _run_engine(name: str, source: Source, info: ModelInfo, inputs: Arrays) -> Arrays:
    kind, run = _ENGINES[name]
    if info.format != kind:
        raise Error(f"{name} runs only {kind} files, and this one is {info.format}")
    wanted = {tensor.name: tensor for tensor in info.tensors if tensor.node}
    wanted |= {tensor.name: tensor for tensor in info.outputs}
    return run(source, {each: inputs[each.name] for each in info.inputs}, list(wanted.values()))


def compare(
    path_or_bytes: Source | bytearray | memoryview,
    inputs: Mapping[str, ArrayLike],
    against: str | Mapping[str, Any] = "reference",
    *,
    bound: float | None = None,
    **options: Any,
) -> Comparison:
    """Runs a model with the `options` of `load`, and on the other side, and compares all tensors.

    `against` is a backend, a dict of options, "litert" or "onnxruntime". Fuselet's other side has
    the same `extra_outputs`, `input_shapes` and `limits`.
    """
    source = (
        bytes(path_or_bytes) if isinstance(path_or_bytes, bytearray | memoryview) else path_or_bytes
    )
    info = inspect(source, limits=options.get("limits"))
    nodes = {tensor.name: tensor.node for tensor in info.tensors if tensor.node}
    arrays = {name: as_array(value) for name, value in inputs.items()}

    def run(settings: Mapping[str, Any]) -> tuple[Arrays, Arrays]:
        exposing = {**settings, "extra_outputs": list(nodes)}
        return load(source, **exposing).run(arrays), load(source, **settings).run(arrays)

    exposed, fused = run(options)
    if isinstance(against, str) and against in _ENGINES:
        expected = expected_fused = _run_engine(against, source, info, arrays)
    else:
        shared = {key: options[key] for key in _OF_BOTH_SIDES if key in options}
        other = {"backend": against} if isinstance(against, str) else dict(against)
        expected, expected_fused = run(shared | other)
    if bound is None:
        halves = any(array.dtype == np.float16 for array in exposed.values())
        bound = 0.05 if info.is_quantized else 1e-2 if halves else 1e-4
    tensors = [
        Difference(name, node, _relative_error(exposed[name], expected[name]))
        for name, node in nodes.items()
        if name in expected
    ]
    tensors += [
        Difference(name, nodes.get(name), _relative_error(array, expected_fused[name]), True)
        for name, array in fused.items()
        if name in expected_fused
    ]
    return Comparison(bound, tensors)
