"""Times calls that each have a shape which their process has not seen before."""

import functools
import random
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from multiprocessing.connection import Connection

from changing_workloads import ChangingWorkload, Extents
from oracle.engines import Arrays
from results import OURS, REPEAT, Result
from worker import Job, PinnedProcess, peak_resident_bytes

# The calls of one round. The first only warms the caches, which the other engine has just used.
Round = list[Extents]


@dataclass(frozen=True)
class Report:
    """What a process measured in one round."""

    # The mean time of a call, under the engine's name, and for Fuselet also that of a repeat.
    seconds: dict[str, float]
    last_outputs: Arrays
    # These two count from the start of the process.
    plans: int
    added_bytes: int


def deal(all_extents: list[Extents], timed_calls: int, rounds: int) -> Iterator[list[Round]]:
    """The rounds of each process in turn. A process ends when too few shapes are new to it."""
    generator = random.Random(0)
    calls = min(timed_calls + 1, len(all_extents))
    while rounds:
        count = min(rounds, len(all_extents) // calls)
        drawn = generator.sample(all_extents, count * calls)
        yield [drawn[start : start + calls] for start in range(0, len(drawn), calls)]
        rounds -= count


def serve(workload: ChangingWorkload, pipe: Connection, job: Job) -> None:
    # This reads the photographs and texts, which must not count as the engine's memory.
    workload.inputs(workload.all_extents()[-1])
    resident = job.import_engine()
    session = job.load_fuselet().session() if job.engine == OURS else None
    run = session.run if session else job.load()
    names = [job.engine, REPEAT] if session else [job.engine]
    plans = 0
    pipe.send("ready")
    while calls := pipe.recv():
        times: dict[str, list[float]] = {name: [] for name in names}
        for extents in calls:
            for name in names:
                # A repeat gets fresh arrays too, so that it finds the caches in the same state.
                inputs = workload.inputs(extents)
                start = time.perf_counter()
                outputs = run(inputs)
                times[name].append(time.perf_counter() - start)
                plans += session.preparation().plans if session else 0
                if name == job.engine:
                    last_outputs = outputs
        # A median would hide the calls that had to plan.
        seconds = {name: statistics.mean(times[name][1:]) for name in names}
        pipe.send(Report(seconds, last_outputs, plans, peak_resident_bytes() - resident))


def take_rounds(
    result: Result,
    workload: ChangingWorkload,
    jobs: list[Job],
    rounds: list[Round],
    judge: Callable[[Arrays, dict[str, Arrays]], None],
) -> None:
    """Starts a fresh process for each job, and adds its rounds to `result`. After each round,
    `judge` gets the inputs of the last call and each engine's outputs."""
    with ExitStack() as stack:
        server = functools.partial(serve, workload)
        processes = {
            job.engine: stack.enter_context(closing(PinnedProcess(server, job))) for job in jobs
        }
        # They share a core, so one that is still starting would slow the other.
        for process in processes.values():
            process.receive()
        for calls in rounds:
            reports: dict[str, Report] = {
                engine: process.ask(calls) for engine, process in processes.items()
            }
            for engine, report in reports.items():
                for name, seconds in report.seconds.items():
                    result.rounds.setdefault(name, []).append(seconds)
                most_bytes = max(result.added_bytes.get(engine, 0), report.added_bytes)
                result.added_bytes[engine] = most_bytes
            result.plans = max(result.plans, reports[OURS].plans)
            outputs = {engine: report.last_outputs for engine, report in reports.items()}
            judge(workload.inputs(calls[-1]), outputs)
    result.shapes = max(result.shapes, sum(map(len, rounds)))
