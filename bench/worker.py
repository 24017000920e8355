"""One engine with one model, in a process of its own, that times a round when asked."""

import importlib
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oracle import engines
from oracle.engines import Arrays, Run
from results import LITERT, ONNX_RUNTIME, OPENVINO, OURS

# The peers' processes should not load Fuselet.
if TYPE_CHECKING:
    from fuselet import Model

ROUND_SECONDS = 0.04
# Long enough for the last engine's idle threads to stop spinning.
PAUSE_SECONDS = 0.06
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

    def import_engine(self) -> int:
        """Returns the resident bytes after the import, to which it also lowers their peak."""
        if self.engine in MODULES:
            importlib.import_module(MODULES[self.engine])
        Path("/proc/self/clear_refs").write_text("5")
        return peak_resident_bytes()

    def load_fuselet(self) -> "Model":
        import fuselet

        return fuselet.load(self.model, threads=len(self.cores), fast_math=self.fast_math)

    def load(self) -> Run:
        threads = len(self.cores)
        if self.engine == OURS:
            return self.load_fuselet().run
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
    resident, start = job.import_engine(), time.perf_counter()
    run = job.load()
    outputs = run(job.inputs)
    seconds = time.perf_counter() - start
    # ONNX Runtime plans its memory after the first run.
    run(job.inputs)
    pipe.send(Start(outputs, seconds, peak_resident_bytes() - resident))
    while pipe.recv():
        pipe.send(time_round(run, job.inputs))


Server = Callable[[Connection, Job], None]


def serve_or_report(server: Server, pipe: Connection, job: Job) -> None:
    try:
        server(pipe, job)
    except Exception as error:
        pipe.send(EngineError(" ".join(str(error).split())[:300]))
        pipe.recv()  # Stays alive, so that a request on its way finds the pipe open.


class PinnedProcess:
    """Runs `server` on the job's cores, and passes requests and answers to and from it."""

    def __init__(self, server: Server, job: Job) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        arguments = (server, other_end, job)
        self.process = context.Process(target=serve_or_report, args=arguments, daemon=True)
        # The process inherits the cores, so every thread that it ever starts is pinned too.
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, job.cores)
        self.process.start()
        os.sched_setaffinity(0, allowed)
        other_end.close()

    def ask(self, request: object) -> Any:
        self.pipe.send(request)
        return self.receive()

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


class Worker(PinnedProcess):
    def __init__(self, job: Job) -> None:
        """Starts the engine, and takes its first answer."""
        super().__init__(serve, job)
        self.start: Start = self.receive()

    def time_round(self) -> float:
        return float(self.ask(True))
