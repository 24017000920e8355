"""Models that are built in code."""

from collections.abc import Sequence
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
    _handle: _core.Handle = field(repr=False)
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    _parameters: Parameters = field(repr=False)


class GraphBuilder:
    """A mistake raises fuselet.Error from the call that makes it."""

    def __init__(self) -> None:
        self._builder = _core.Builder()

    def input(
        self,
        name: str,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        quantization: tuple[Any, ...] | None = None,
    ) -> Tensor:
        """`quantization` is (scale, zero point), and perhaps an axis."""
        given = parameters(*quantization) if quantization else None
        return self._tensor(self._builder.input(name, (np.dtype(dtype), tuple(shape), given)))

    def constant(self, array: Any) -> Tensor:
        """Copies it. An array that a function gets beside a tensor becomes a constant by itself."""
        return self._tensor(self._builder.constant(*unpack(array)))

    def output(self, name: str, tensor: Tensor) -> None:
        self._builder.output(name, self._handle_of(tensor))

    def build(
        self,
        backend: str = "cpu",
        threads: int | None = None,
        strict: bool = False,
        fast_math: bool = False,
        *,
        device: int | str | None = None,
        tune: bool = False,
    ) -> _core.Model:
        """Takes the options of fuselet.load."""
        return self._builder.build(backend, threads, strict, fast_math, device, tune)

    def _tensor(self, handle: _core.Handle) -> Tensor:
        return Tensor(self, handle, *self._builder.describe(handle))

    def _handle_of(self, operand: Any) -> _core.Handle:
        return (operand if isinstance(operand, Tensor) else self.constant(operand))._handle

    def _add(
        self, name: str, fields: dict[str, Any], operands: Sequence[Any], output: Parameters
    ) -> Tensor:
        handles = [self._handle_of(operand) for operand in operands]
        return self._tensor(self._builder.add(name, fields, handles, output))
