"""One engine with one model, in a process of its own, that times a round when asked."""

import multiprocessing
import os
import statistics
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from oracle import engines
from oracle.engines import Arrays, Run

OURS = "Fuselet"
LITERT = "LiteRT"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"

ROUND_SECONDS = 0.04


class EngineError(Exception):
    """An engine could not load or run a model."""


def load(engine: str, model: Path, threads: int, inputs: Arrays) -> Run:
    if engine == OURS:
        import fuselet

        return fuselet.load(model, threads=threads).run
    if engine == OPENVINO:
        return engines.openvino(model, threads, inputs)
    return engines.own_engine(model)(model, threads)


def time_round(run: Run, inputs: Arrays) -> float:
    """The median of the runs that fill one round, in seconds."""
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(pipe: Connection, engine: str, model: Path, threads: int, inputs: Arrays) -> None:
    try:
        run = load(engine, model, threads, inputs)
        pipe.send(run(inputs))
        while pipe.recv():
            pipe.send(time_round(run, inputs))
    except Exception as error:
        pipe.send(EngineError(" ".join(str(error).split())[:300]))


class Worker:
    def __init__(self, engine: str, model: Path, cores: list[int], inputs: Arrays) -> None:
        """Starts the engine with a thread for each of `cores`, and takes its first answer."""
        context = multiprocessing.get_context("spawn")
        self.pipe, other_end = context.Pipe()
        arguments = (other_end, engine, model, len(cores), inputs)
        self.process = context.Process(target=serve, args=arguments, daemon=True)
        # The process inherits the cores, so every thread that it ever starts is pinned too.
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cores)
        self.process.start()
        os.sched_setaffinity(0, allowed)
        other_end.close()
        self.outputs: Arrays = self.receive()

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
