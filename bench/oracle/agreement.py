"""Whether outputs agree with those of the format's own engine."""

import contextlib
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .engines import Arrays, own_engine

FLOAT_BOUND = 1e-4
HALF_BOUND = 1e-2
QUANTIZED_BOUND = 0.05
# The generated networks damp errors, so they are held to less than trained ones.
GENERATED_QUANTIZED_BOUND = 0.012
# Some models amplify rounding, which shows as distance between the engine's two sets of kernels.
SPREAD_FACTOR = 1.5


def relative_error(actual: NDArray[Any], expected: NDArray[Any]) -> float:
    """The L2 norm of the difference over that of `expected`, with int8 shifted to unsigned."""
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


class Oracle:
    """The own engine's latest answer, from its plain and its optimised kernels. The first is that
    to `inputs`."""

    def __init__(self, model: Path, inputs: Arrays, quantized_bound: float = QUANTIZED_BOUND):
        engine = own_engine(model)(model)
        self.engines = [engine]
        self.answers = [engine(inputs)]
        # LiteRT has some custom operators among its optimised kernels only.
        with contextlib.suppress(RuntimeError):
            plain = own_engine(model)(model, plain=True)
            self.answers.append(plain(inputs))
            self.engines.append(plain)
        half = any(array.dtype == np.float16 for array in [*inputs.values(), *self.plain.values()])
        float_bound = HALF_BOUND if half else FLOAT_BOUND
        self.model_bound = quantized_bound if engine.is_quantized() else float_bound
        self.surveyed_bounds: dict[str, float] = {}

    @property
    def optimized(self) -> Arrays:
        return self.answers[0]

    @property
    def plain(self) -> Arrays:
        return self.answers[-1]

    def advance(self, inputs: Arrays, feedback: dict[str, str]) -> None:
        """Runs again. `feedback` names the output whose latest value replaces an input."""
        self.answers = [
            engine(inputs | {name: latest[source] for name, source in feedback.items()})
            for engine, latest in zip(self.engines, self.answers, strict=True)
        ]

    def survey(self, samples: Iterable[Arrays]) -> None:
        """Measures the spread on more inputs, since one rounding may flip on only a few."""
        for inputs in samples:
            self.advance(inputs, {})
            self.surveyed_bounds = {name: self.bound(name) for name in self.plain}

    def bound(self, name: str) -> float:
        spread = relative_error(self.optimized[name], self.plain[name])
        least = self.surveyed_bounds.get(name, self.model_bound)
        return max(least, SPREAD_FACTOR * spread if math.isfinite(spread) else 0)

    def confirms(self, outputs: Arrays, other_answer: Arrays) -> bool:
        """Whether the outputs are within the bounds of another engine's answer."""
        return all(
            name in outputs
            and relative_error(outputs[name], other_answer[name]) <= self.bound(name)
            for name in self.plain
        )

    def error(self, name: str, actual: NDArray[Any]) -> float:
        return min(relative_error(actual, side[name]) for side in (self.plain, self.optimized))

    def faults(self, outputs: Arrays) -> list[str]:
        """A line for each output that is missing, or further than its bound from both answers."""
        faults = []
        for name, expected in self.plain.items():
            actual = outputs.get(name)
            if actual is None:
                faults.append(f"{name} is missing")
            elif (error := self.error(name, actual)) > self.bound(name):
                faults.append(
                    f"{name}: {actual.dtype} {actual.shape} is {error:.3g} from {expected.dtype} "
                    f"{expected.shape}, past the bound of {self.bound(name):.3g}"
                )
        return faults
