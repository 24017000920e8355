"""Times seeded layers and blocks beside ONNX Runtime and OpenVINO, to find the slowest kinds."""

import argparse
import functools
import os
import random
import statistics
import tempfile
from pathlib import Path

import numpy as np

import fuselet
from oracle import agreement, engines
from rounds import time_in_turns
from sweep_models import KINDS, Network


def measure(network: Network, path: Path, rounds: int) -> tuple[float, str]:
    """The fastest peer's time over ours, and a line that describes the case."""
    path.write_bytes(network.model())
    inputs = {"x": np.random.default_rng(0).standard_normal(network.input_shape, np.float32)}
    model = fuselet.load(path, threads=1, strict=True)
    # Without VNNI, OpenVINO's sums of bytes saturate.
    peers: list[engines.Run] = [engines.OnnxRuntime(path)]
    peers += [] if network.is_quantized else [engines.openvino(path, 1, inputs)]
    error = agreement.relative_error(
        model.run(inputs)[network.latest], peers[0](inputs)[network.latest]
    )
    if error > (agreement.QUANTIZED_BOUND if network.is_quantized else agreement.FLOAT_BOUND):
        raise SystemExit(f"{network.words}: the error is {error}")
    times, ratios = time_in_turns(
        [functools.partial(run, inputs) for run in [model.run, *peers]], rounds
    )
    rate = sum(step.multiply_adds for step in model.plan()) / times[0] / 1e6
    return min(
        ratios
    ), f"{min(ratios):5.2f}x {times[0]:8.3f} ms {rate:6.1f} GMAC/s  {', '.join(network.words)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=", ".join(KINDS))
    parser.add_argument("--cases", type=int, default=20, help="of each kind")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder:
        for kind in arguments.kinds:
            chance = random.Random(f"{kind} {arguments.seed}")
            results = sorted(
                measure(KINDS[kind](chance), Path(folder, "case.onnx"), arguments.rounds)
                for _ in range(arguments.cases)
            )
            mean = statistics.geometric_mean(ratio for ratio, _ in results)
            print(f"{kind}: {mean:.2f}x the fastest peer, and at worst")
            print(*(line for _, line in results[:5]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
