"""One engine with one model, in a process of its own, that times a round when asked."""

import importlib
import multiprocessing
import os
import re
import statistics
import time
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from oracle import engines
from oracle.engines import Arrays, Run
from results import LITERT, ONNX_RUNTIME, OPENVINO, OURS

ROUND_SECONDS = 0.04
# Imported before the clock starts. OpenVINO's start is not compared.
MODULES = {OURS: "fuselet", LITERT: "ai_edge_litert.interpreter", ONNX_RUNTIME: "onnxruntime"}


class EngineError(Exception):
    """An engine could not load or run a model."""


@dataclass(frozen=True)
class Job:
    engine: str
    model: Path
    inputs: Arrays
    # It gets a thread for each.
    cores: list[int]
    fast_math: bool = False

    def load(self) -> Run:
        threads = len(self.cores)
        if self.engine == OURS:
            import fuselet

            return fuselet.load(self.model, threads=threads, fast_math=self.fast_math).run
        if self.engine == OPENVINO:
            return engines.openvino(self.model, threads, self.inputs)
        if self.engine == ONNX_RUNTIME:
            return engines.OnnxRuntime(self.model, threads, exact=False)
        return engines.LiteRt(self.model, threads)


@dataclass(frozen=True)
class Start:
    outputs: Arrays
    # From opening the file to those outputs.
    seconds: float
    # How far the peak of resident memory rose.
    added_bytes: int


def peak_resident_bytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def time_round(run: Run, inputs: Arrays) -> float:
    """The median of the runs that fill one round, in seconds."""
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(pipe: Connection, job: Job) -> None:
    try:
        if job.engine in MODULES:
            importlib.import_module(MODULES[job.engine])
        Path("/proc/self/clear_refs").write_text("5")  # Lowers the peak to the present size.
        resident, start = peak_resident_bytes(), time.perf_counter()
        run = job.load()
        outputs = run(job.inputs)
        seconds = time.perf_counter() - start
        # ONNX Runtime plans its memory after the first run.
        run(job.inputs)
        pipe.send(Start(outputs, seconds, peak_resident_bytes() - resident))
        while pipe.recv():
            pipe.send(time_round(run, job.inputs))
    except Exception as error:
        pipe.send(EngineError(" ".join(str(error).split())[:300]))


class Worker:
    def __init__(self, job: Job) -> None:
        """Starts the engine, and takes its first answer."""
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(target=serve, args=(other_end, job), daemon=True)
        # The process inherits the cores, so every thread that it ever starts is pinned too.
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, job.cores)
        self.process.start()
        os.sched_setaffinity(0, allowed)
        other_end.close()
        self.start: Start = self.receive()

    def time_round(self) -> float:
        self.pipe.send(True)
        return float(self.receive())

    def close(self) -> None:
        self.process.kill()
        self.process.join()

    def receive(self) -> Any:
        try:
            answer = self.pipe.recv()
        except EOFError:
            answer = EngineError("its process died")
        if isinstance(answer, EngineError):
            self.close()
            raise answer
        return answer
