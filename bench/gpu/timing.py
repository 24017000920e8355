"""What the benchmarks on an NVIDIA GPU share: medians of calls, and CUDA graphs."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

ROUNDS = 3
SECONDS = 0.25


def milliseconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def in_turns(calls: Sequence[Callable[[], object]]) -> list[float]:
    """The calls take turns, so that a slow spell of the machine meets them all."""
    rounds = [[milliseconds(call) for call in calls] for _ in range(ROUNDS)]
    return [float(each) for each in np.median(rounds, axis=0)]


def capture(compute: Callable[[], Any]) -> tuple[Any, Any]:
    """Returns a CUDA graph of the computation, and the tensor that a replay fills."""
    for _ in range(3):
        compute()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = compute()
    return graph, result
