"""Times short calls within one process, in rounds that take turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

ROUNDS = 20
ROUND_SECONDS = 0.02


def time_round(run: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < ROUND_SECONDS or len(times) < 3:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_in_turns(
    runs: Sequence[Callable[[], Any]], count: int = ROUNDS
) -> tuple[list[float], list[float]]:
    """Each one's milliseconds, and each other's time over the first's."""
    rounds = [[time_round(run) for run in runs] for _ in range(count)]
    times = [statistics.median(each) * 1e3 for each in zip(*rounds, strict=True)]
    return times, [
        statistics.median(each[i] / each[0] for each in rounds) for i in range(1, len(runs))
    ]
