"""Takes the measurements. docs/benchmarking.md gives the method."""

import math
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from changing_shapes import deal, take_rounds
from changing_workloads import ChangingWorkload
from language import LanguageWorkload
from oracle.engines import Arrays, is_tflite, openvino
from results import GROWN, LITERT, LLAMA_CPP, ONNX_RUNTIME, OPENVINO, OURS, Result
from worker import PAUSE_SECONDS, ROUND_SECONDS, EngineError, Job, Worker
from workloads import Workload

PEER_PACKAGES = {LITERT: "ai-edge-litert", ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}

LANGUAGE_PEER_PACKAGES = {ONNX_RUNTIME: "onnxruntime", LLAMA_CPP: "llama_cpp_python"}
MOST_STARTS = 3
# With fewer new shapes in a round, the median of the rounds could hide frequent planning.
FEWEST_CALLS = 4
SURVEYED_SHAPES = 32

Workloads = Sequence[Workload | ChangingWorkload | LanguageWorkload]
Tables = dict[str, list[Result]]
# The faults in a job's outputs.
Judge = Callable[[Job, Arrays], list[str]]


def note(text: str) -> None:
    print(text, file=sys.stderr)


def on_threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


def capacity(core: int) -> int:
    file = Path(f"/sys/devices/system/cpu/cpu{core}/cpu_capacity")
    return int(file.read_text()) if file.exists() else 0


def empty_result(model: Path, suffix: str = "") -> Result:
    return Result(model.stem + suffix, LITERT if is_tflite(model) else ONNX_RUNTIME)


def take_turns(result: Result, jobs: dict[str, Job], judge: Judge, rounds: int) -> None:
    with ExitStack() as stack:
        workers = {}
        for name, job in jobs.items():
            try:
                workers[name] = stack.enter_context(closing(Worker(job)))
            except EngineError as error:
                note(f"  {name}: cannot run it: {error}")
                continue
            if faults := judge(job, workers[name].start.outputs):
                note(f"  {name}: {faults[0]}")
                result.wrong.append(name)

        for _ in range(rounds):
            for name, worker in workers.items():
                if len(jobs[name].cores) > 1:
                    time.sleep(PAUSE_SECONDS)
                result.rounds.setdefault(name, []).append(worker.time_round())


@dataclass(frozen=True)
class Method:
    threads: list[int]
    rounds: int
    fast_math: bool = False
    peers: bool = True

    def conditions(self, part: str = "") -> str:
        import fuselet

        # On Arm, only lscpu knows the cores by name, and there may be two kinds.
        listing = subprocess.check_output(["lscpu"], text=True, env=os.environ | {"LC_ALL": "C"})
        cpu = " and ".join(dict.fromkeys(re.findall(r"^\s*Model name:\s*(.*)", listing, re.M)))
        installed = {package.name: package.version for package in metadata.distributions()}
        versions = [f"Fuselet {fuselet.__version__}"]
        if self.peers:
            packages = LANGUAGE_PEER_PACKAGES if part == "language" else PEER_PACKAGES
            versions += [f"{peer} {installed.get(packages[peer], '-')}" for peer in packages]
        return (
            f"CPU: {cpu or 'unknown'}, Fuselet on the `{fuselet.cpu_tier()}` tier. "
            f"Rounds: {self.rounds}.\n{', '.join(versions)}."
        )

    def job(self, engine: str, model: Path, inputs: Arrays, threads: int) -> Job:
        # The biggest cores, and of those the last, since the first takes most interrupts.
        cores = sorted(os.sched_getaffinity(0), key=lambda core: (capacity(core), core))[-threads:]
        return Job(engine, model, inputs, cores, self.fast_math)

    def speed(self, workload: Workload) -> dict[str, Result]:
        """Every engine's time for a run, on each number of threads."""
        model, inputs = workload.model, workload.inputs
        oracle = workload.oracle(inputs, self.fast_math)
        results = {}
        for threads in self.threads:
            result = results[on_threads(threads)] = empty_result(model)
            engines = [OURS, result.own_engine, OPENVINO] if self.peers else [OURS]
            jobs = {engine: self.job(engine, model, inputs, threads) for engine in engines}
            take_turns(result, jobs, lambda _, outputs: oracle.faults(outputs), self.rounds)
        return results

    def start(self, workload: Workload) -> dict[str, Result]:
        """The time to the first output and the memory added, in fresh processes."""
        model, inputs = workload.model, workload.inputs
        seconds, memory = empty_result(model), empty_result(model)
        model.read_bytes()  # Into the page cache.
        engines = [OURS, seconds.own_engine] if self.peers else [OURS]
        for engine in engines * min(self.rounds, MOST_STARTS):
            try:
                with closing(Worker(self.job(engine, model, inputs, self.threads[0]))) as worker:
                    seconds.rounds.setdefault(engine, []).append(worker.start.seconds)
                    memory.rounds.setdefault(engine, []).append(worker.start.added_bytes)
            except EngineError as error:
                note(f"  {engine}: cannot run it: {error}")
        threads = on_threads(self.threads[0])
        return {f"time, {threads}": seconds, f"memory, {threads}": memory}

    def growth(self, workload: Workload) -> list[Result]:
        """Fuselet's time for the usual inputs, beside that for each kind of larger ones."""
        import fuselet

        try:
            larger = workload.grown_inputs(fuselet.load(workload.model).inputs)
        except fuselet.Error as error:
            note(f"  {OURS}: cannot run it: {error}")
            return [empty_result(workload.model)]

        def judge(job: Job, outputs: Arrays) -> list[str]:
            return workload.oracle(job.inputs, self.fast_math).faults(outputs)

        results = []
        for what, grown in larger.items():
            result = empty_result(workload.model, f", {what}")
            jobs = {
                name: self.job(OURS, workload.model, inputs, self.threads[0])
                for name, inputs in [(OURS, workload.inputs), (GROWN, grown)]
            }
            take_turns(result, jobs, judge, self.rounds)
            if GROWN not in result.rounds:
                result.wrong.append(GROWN)
            results.append(result)
        return results

    def changing(self, workload: ChangingWorkload) -> Result:
        """Both engines' times on one thread, for calls that each have a new shape."""
        all_extents = workload.all_extents()
        typical = workload.inputs(all_extents[len(all_extents) // 2])
        oracle = Workload(workload.model).oracle(typical, self.fast_math)
        engines = [OURS, ONNX_RUNTIME] if self.peers else [OURS]
        jobs = {engine: self.job(engine, workload.model, typical, 1) for engine in engines}
        # A trial in processes of its own tells how many calls fill a round.
        trial = Result(workload.name, ONNX_RUNTIME)
        take_turns(trial, jobs, lambda _, outputs: oracle.faults(outputs), 1)
        result = Result(workload.name, ONNX_RUNTIME, wrong=trial.wrong)
        if OURS not in trial.rounds:
            return result
        calls = math.ceil(ROUND_SECONDS / min(seconds for (seconds,) in trial.rounds.values()))

        surveyed = random.Random(0).sample(all_extents, min(len(all_extents), SURVEYED_SHAPES))

        def is_right(inputs: Arrays, outputs: Arrays) -> bool:
            oracle.advance(inputs, {})
            if oracle.faults(outputs) and not oracle.surveyed_bounds:
                oracle.survey([*map(workload.inputs, surveyed), inputs])
            return not oracle.faults(outputs) or oracle.confirms(
                outputs, openvino(workload.model, 1, inputs)(inputs)
            )

        def judge(inputs: Arrays, outputs: dict[str, Arrays]) -> None:
            for engine in outputs.keys() - result.wrong:
                if not is_right(inputs, outputs[engine]):
                    note(f"  {engine}: {oracle.faults(outputs[engine])[0]}")
                    result.wrong.append(engine)

        try:
            for rounds in deal(all_extents, max(calls, FEWEST_CALLS), self.rounds):
                take_rounds(result, workload, [jobs[name] for name in trial.rounds], rounds, judge)
        except EngineError as error:
            note(f"  an engine cannot run one of the shapes: {error}")
            return Result(workload.name, ONNX_RUNTIME)
        return result

    def tables(self, part: str, workloads: Workloads) -> Tables:
        tables: Tables = {}
        for workload in workloads:
            note(f"{part}: {workload.name}")
            if isinstance(workload, ChangingWorkload):
                rows = [(on_threads(1), self.changing(workload))]
            elif isinstance(workload, LanguageWorkload):
                job = self.job(OURS, workload.model, {}, workload.threads)
                rows = list(workload.measure(job, self.rounds, self.peers))
            elif part == "scaling":
                rows = [(on_threads(self.threads[0]), row) for row in self.growth(workload)]
            else:
                rows = list((self.start if part == "start" else self.speed)(workload).items())
            for name, result in rows:
                tables.setdefault(name, []).append(result)
        return tables
