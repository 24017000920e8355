"""The file that `enable_profiling` asks for, in the format of Chrome's traces."""

import json
import os
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._core import PlanStep

# As in ONNX Runtime, a long profile stops growing here.
MOST_EVENTS = 1_000_000


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = Path(
            f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_ns % 10**9}.json"
        )
        self._events: list[dict[str, Any]] = []

    def add_run(self, steps: Sequence[PlanStep]) -> None:
        """Of a run that has just ended. Times are in microseconds."""
        if len(self._events) > MOST_EVENTS:
            return
        length = sum(step.seconds for step in steps) * 1e6
        at = (time.time_ns() - self.start_ns) / 1e3 - length
        common = {"ph": "X", "pid": os.getpid(), "tid": threading.get_native_id()}
        events = [common | {"cat": "Session", "name": "model_run", "ts": at, "dur": length}]
        for step in steps:
            name, seconds = ", ".join(step.nodes) + "_kernel_time", step.seconds
            details = {"op_name": step.kernel, "provider": step.backend}
            events.append(
                common
                | {"cat": "Node", "name": name, "ts": at, "dur": seconds * 1e6, "args": details}
            )
            at += seconds * 1e6
        self._events += events

    def write(self) -> str:
        self._path.write_text(json.dumps(self._events))
        return str(self._path)
