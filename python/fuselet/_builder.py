"""Models that are built in code."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._operands import Parameters, parameters, unpack


@dataclass(frozen=True, eq=False)
class Tensor:
    """Stands for a tensor of a graph. The functions of fuselet.functional take and give these."""

    _graph: "GraphBuilder" = field(repr=False)
    _number: int = field(repr=False)
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    _parameters: Parameters = field(repr=False)


class GraphBuilder:
    """A mistake raises fuselet.Error from the call that makes it."""

    def __init__(self) -> None:
        self._builder = _core.Builder()
        self._handles: list[_core.Handle] = []
        # All that was done, in plain values, from which a pickled model is built again.
        self._calls: list[tuple[Any, ...]] = []

    def input(
        self,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        quantization: tuple[Any, ...] | None = None,
    ) -> Tensor:
        """`quantization` is (scale, zero point), and perhaps an axis. An extent of -1 is open."""
        given = parameters(*quantization) if quantization else None
        return self._tensor("input", name, (np.dtype(dtype), tuple(shape), given))

    def constant(self, array: Any) -> Tensor:
        """Copies it. An array that a function gets beside a tensor becomes a constant by itself."""
        elements, quantization = unpack(array)
        return self._tensor("constant", elements.copy(), quantization)

    def output(self, name: str, tensor: Tensor) -> None:
        self._call("output", name, self._number_of(tensor))

    def build(
        self,
        backend: str = "cpu",
        threads: int | None = None,
        strict: bool = False,
        fast_math: bool = False,
        *,
        device: int | str | None = None,
        tune: bool = False,
        limits: Mapping[str, int] | None = None,
        frames: dict[str, dict[str, Any]] | None = None,
        half_precision: bool = False,
    ) -> _core.Model:
        """The options mean what they do for fuselet.load."""
        calls = tuple(self._calls)
        return self._builder.build(
            calls, backend, threads, strict, fast_math, device, tune, limits, frames, half_precision
        )

    def _call(self, *call: Any) -> None:
        match call:
            case "input", name, description:
                self._handles.append(self._builder.input(name, description))
            case "constant", elements, quantization:
                self._handles.append(self._builder.constant(elements, quantization))
            case "add", name, fields, numbers, output:
                operands = [self._handles[number] for number in numbers]
                self._handles.append(self._builder.add(name, fields, operands, output))
            case "output", name, number:
                self._builder.output(name, self._handles[number])
            case _:
                raise _core.Error("the model was pickled by a later release of Fuselet")
        self._calls.append(call)

    def _tensor(self, *call: Any) -> Tensor:
        self._call(*call)
        return Tensor(self, len(self._handles) - 1, *self._builder.describe(self._handles[-1]))

    def _number_of(self, operand: Any) -> int:
        tensor = operand if isinstance(operand, Tensor) else self.constant(operand)
        if tensor._graph is not self:
            raise _core.Error("a tensor is not of this builder")
        return tensor._number

    def _add(
        self, name: str, fields: dict[str, Any], operands: Sequence[Any], output: Parameters
    ) -> Tensor:
        numbers = [self._number_of(operand) for operand in operands]
        return self._tensor("add", name, deepcopy(fields), numbers, output)
