"""Times TFLite classifiers built through NNAPI beside their files. See docs/nnapi.md."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import fuselet
from oracle import data
from oracle.nnapi import Library
from oracle.tflite_to_nnapi import translate

ROUNDS = 40


def median_time(run: Callable[[], object]) -> float:
    # The other side's workers stop spinning meanwhile.
    time.sleep(0.005)
    times = []
    for _ in range(9):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(library: Library, path: Path) -> str:
    model = fuselet.load(path)
    (source,) = model.inputs
    x = np.random.default_rng(0).uniform(0, 255, source.shape).astype(source.dtype)
    (expected,) = model.run({source.name: x}).values()
    y = np.zeros_like(expected)
    execution = library.prepare(library.compile(library.define(translate(path))), [x], [y])
    library("Execution_setReusable", execution, True)
    runs = [lambda: library("Execution_compute", execution), lambda: model.run({source.name: x})]
    rounds = [[median_time(run) for run in runs] for _ in range(ROUNDS)]
    built, loaded = (statistics.median(each) * 1e3 for each in zip(*rounds, strict=True))
    ratio = statistics.median(first / second for first, second in rounds)
    same = "the same bits" if np.array_equal(y, expected) else "different"
    return f"| `{path.stem}` | {built:.2f} | {loaded:.2f} | {ratio:.3f} | {same} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    paths = parser.parse_args().models
    print("| Model | Through NNAPI, ms | From its file, ms | Ratio | Outputs |")
    print("| --- | ---: | ---: | ---: | --- |")
    library = Library(data.ROOT / "build/release")
    with library.scope():
        for path in paths:
            print(compare(library, path))


if __name__ == "__main__":
    main()
