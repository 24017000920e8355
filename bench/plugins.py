"""Measures what each public model takes inside its real engine, through a plug-in, over Fuselet
alone. An empty model shows how much of that is the host's own. See docs/benchmarking.md."""

import argparse
import functools
import os
import tempfile
from pathlib import Path

import numpy as np
import onnx

import fuselet
from oracle import data
from oracle.agreement import relative_error
from oracle.engines import OnnxRuntime, own_engine
from oracle.inputs import make_inputs
from rounds import ROUNDS, time_in_turns

EMPTY = '<ir_version: 8, opset_import: ["": 17]> empty (float x) => (float y) { y = Neg(x) }'


def host_microseconds(rounds: int) -> float:
    with tempfile.NamedTemporaryFile() as file:
        onnx.save(onnx.parser.parse_model(EMPTY), file.name)
        run = functools.partial(OnnxRuntime(Path(file.name)), {"x": np.zeros((), np.float32)})
    return time_in_turns([run], rounds)[0][0] * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [path for path in data.MODELS + data.FIELD_MODELS if path != data.LARGE_MODEL]
    parser.add_argument("models", nargs="*", type=Path, default=usual)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print(
        f"ONNX Runtime alone takes {host_microseconds(arguments.rounds):.1f} µs for one number.\n"
    )
    print("| Model | Error | Alone, µs | More in the host, µs | Ratio |")
    print("| --- " + "| ---: " * 4 + "|")
    for path in arguments.models:
        inputs = make_inputs(path)
        alone = functools.partial(fuselet.load(path, threads=1).run, inputs)
        hosted = functools.partial(own_engine(path)(path, plugged_in=True), inputs)
        expected = alone()
        error = max(relative_error(array, expected[name]) for name, array in hosted().items())
        (time, _), (ratio,) = time_in_turns([alone, hosted], arguments.rounds)
        cells = f"{error:.1g} | {time * 1e3:.0f} | {time * 1e3 * (ratio - 1):.1f} | {ratio:.2f}"
        print(f"| {path.stem} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
