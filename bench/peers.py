"""Times Fuselet beside LiteRT, ONNX Runtime and OpenVINO. docs/performance.md gives the method."""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import table
from oracle import data
from oracle.agreement import QUANTIZED_BOUND, Oracle
from oracle.engines import is_tflite
from oracle.inputs import make_inputs
from worker import LITERT, ONNX_RUNTIME, OPENVINO, OURS, EngineError, Worker

# Long enough for the last engine's idle threads to stop spinning.
PAUSE_SECONDS = 0.06


def measure(model: Path, cores: list[int], rounds: int, quantized_bound: float) -> table.Result:
    result = table.Result(model.stem, LITERT if is_tflite(model) else ONNX_RUNTIME)
    inputs = make_inputs(model)
    oracle = Oracle(model, inputs, quantized_bound)
    with ExitStack() as stack:
        workers = {}
        for engine in (OURS, result.own_engine, OPENVINO):
            try:
                workers[engine] = Worker(engine, model, cores, inputs)
            except EngineError as error:
                print(f"  {engine} cannot run it: {error}", file=sys.stderr)
                continue
            stack.callback(workers[engine].close)
            for fault in oracle.faults(workers[engine].outputs):
                print(f"  {engine}: {fault}", file=sys.stderr)
                result.wrong.add(engine)

        for _ in range(rounds):
            for engine, worker in workers.items():
                time.sleep(PAUSE_SECONDS)
                result.rounds.setdefault(engine, []).append(worker.time_round())
    return result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, default=data.CORE_MODELS)
    parser.add_argument("--threads", nargs="+", type=int, default=[1], help="a table for each")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--quantized-bound", type=float, default=QUANTIZED_BOUND, metavar="ERROR")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="put the tables in this page")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if not all(1 <= threads <= cores for threads in options.threads):
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not data.FOLDER.is_dir():
        parser.error(f"{data.FOLDER} is missing: set FUSELET_TEST_DATA to the data's folder")
    for model in options.models:
        if not model.is_file():
            parser.error(f"{model} is missing")
    return options


def main() -> int:
    options = parse_arguments()
    sections = [table.conditions(options.rounds)]
    correct = True
    for threads in options.threads:
        # The last cores, since the first takes most interrupts.
        cores = sorted(os.sched_getaffinity(0))[-threads:]
        results = []
        for model in options.models:
            print(f"{model.name} on cores {cores}", file=sys.stderr)
            results.append(measure(model, cores, options.rounds, options.quantized_bound))
        sections.append(table.table(results, threads))
        correct &= all(OURS in result.rounds and OURS not in result.wrong for result in results)

    text = "\n\n".join(sections)
    print(text)
    if not correct:
        print("Fuselet failed on a model, or gave a wrong answer.", file=sys.stderr)
    elif options.update:
        table.update(options.update, text)
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
