"""Measures how Fuselet stands damaged files, long runs and long graphs. See docs/reliability.md."""

import argparse
import json
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import fuselet
from oracle import data

COPIES, SECONDS, ADDRESS_SPACE = 10_000, 10, 4 << 30
COMMAND = data.ROOT / "build/release/bin/fuselet"
RAN, REFUSED = 0, 3
# Allocators keep some of what is freed.
MOST_GROWTH_MIB = 4


def in_child(action: Callable[[], int]) -> tuple[int, float]:
    """Its exit status or negative signal, and its seconds."""
    start = time.perf_counter()
    if (child := os.fork()) == 0:
        status = 1
        try:
            status = action()
        finally:
            os._exit(status)
    _, status = os.waitpid(child, 0)
    return os.waitstatus_to_exitcode(status), time.perf_counter() - start


def zeros_for(model: fuselet.Model, shapes: dict[str, tuple[int, ...]]) -> dict[str, np.ndarray]:
    return {
        each.name: np.zeros(shapes.get(each.name, [abs(n) for n in each.shape]), each.dtype)
        for each in model.inputs
    }


def damaged(content: bytes, seed: int) -> bytes:
    """Weights are most of a file, and harmless. Its structure lies near its two ends."""
    draw = random.Random(seed)
    if draw.random() < 0.2:
        return content[: draw.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(draw.choice([1, 2, 4, 16])):
        at = draw.randrange(min(len(content), draw.choice([2_000, 20_000, len(content)])))
        changed[draw.choice([at, -1 - at])] = draw.choice(
            [0, 1, 127, 128, 255, draw.randrange(256)]
        )
    return bytes(changed)


def damage() -> bool:
    models = [
        (p, p.read_bytes(), data.listed_shapes(p)) for p in data.MODELS if p != data.LARGE_MODEL
    ]

    def attempt() -> int:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        signal.alarm(SECONDS)
        try:
            model = fuselet.load(damaged(content, seed), threads=1)
            model.run(zeros_for(model, shapes))
        except (fuselet.Error, MemoryError):  # The latter is NumPy's, for a huge input.
            return REFUSED
        return RAN

    outcomes: Counter[int] = Counter()
    longest = 0.0
    for seed in range(COPIES):
        path, content, shapes = models[seed % len(models)]
        status, seconds = in_child(attempt)
        outcomes[status] += 1
        longest = max(longest, seconds)
        if status not in (RAN, REFUSED):
            print(f"{path.name} with seed {seed} ended with status {status}", flush=True)
    print(f"Of {COPIES} damaged copies, {outcomes[RAN]} ran and {outcomes[REFUSED]} were refused.")
    print(f"The slowest took {longest:.2f} s.")
    return outcomes[RAN] + outcomes[REFUSED] == COPIES


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def stays_flat(name: str, count: int, action: Callable[[int], object]) -> bool:
    for number in range(count):
        if number == count // 5:
            early = resident_mib()
        action(number)
    growth = resident_mib() - early
    print(f"Over the last four fifths of {count} {name}, resident memory grew by {growth:.2f} MiB.")
    return growth <= MOST_GROWTH_MIB


def memory() -> bool:
    path = data.FOLDER / "models/mlperf_tiny_kws_dscnn_int8.tflite"
    model = fuselet.load(path)
    inputs = zeros_for(model, {})
    detector = fuselet.load(data.FOLDER / "models/ppocr_v2_cls_f32.onnx")
    shapes = [(1, 3, height, width) for height in range(40, 50) for width in range(100, 200)]
    random.Random(0).shuffle(shapes)
    name = detector.inputs[0].name
    return all(
        [
            stays_flat("runs", 100_000, lambda _: model.run(inputs)),
            stays_flat(
                "shapes", len(shapes), lambda i: detector.run({name: np.zeros(shapes[i], "f")})
            ),
            stays_flat("loads", 1000, lambda _: fuselet.load(path).run(inputs)),
        ]
    )


def long_graph(nodes: int, far_skips: bool) -> bytes:
    """Blocks of a convolution, an activation and a sum. That takes the block's input or, as in a
    U-Net, one from the first half, which keeps many tensors live."""
    draw, chain, weights = np.random.default_rng(0), [], []
    for i in range(nodes // 3):
        skipped = min(i, nodes // 3 - i) if far_skips else i
        weights.append(
            numpy_helper.from_array(draw.normal(0, 0.01, (16, 16, 3, 3)).astype("f"), f"w{i}")
        )
        chain += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"a{i}"], pads=[1] * 4),
            helper.make_node("Relu", [f"a{i}"], [f"b{i}"]),
            helper.make_node("Add", [f"b{i}", f"x{skipped}"], [f"x{i + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, 16, 32, 32])
        for i in (0, nodes // 3)
    )
    graph = helper.make_graph(chain, "long", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return bytes(model.SerializeToString())


def load_cost(path: Path) -> tuple[float, float]:
    """From the command, since a fresh process has no freed memory to reuse."""
    command = [str(COMMAND), "bench", str(path), "--runs=1", "--threads=1", "--json"]
    report = json.loads(subprocess.check_output(command))
    return report["load_ms"], report["peak_memory_bytes"]


def grows_in_proportion(nodes: int, far_skips: bool) -> bool:
    """The lengths take turns, and the cost of a single block is taken off."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {count: Path(folder, str(count)) for count in (3, nodes, 10 * nodes)}
        for count, path in paths.items():
            path.write_bytes(long_graph(count, far_skips))
        rounds = [[load_cost(path) for path in paths.values()] for _ in range(20)]
    least, short, long = np.transpose(rounds, (1, 0, 2))
    growth = np.median((long - least) / (short - least), axis=0)
    skips = "far" if far_skips else "near"
    print(f"With {skips} skips, {10 * nodes} nodes load in {np.median(long[:, 0]):.0f} ms.")
    print(f"Against {nodes}, that is {growth[0]:.1f}x the time and {growth[1]:.1f}x the memory.")
    return bool(max(growth) <= 15)


def length() -> bool:
    nodes = max(sum(fuselet.inspect(path).operators.values()) for path in data.MODELS)
    return all([grows_in_proportion(nodes, False), grows_in_proportion(nodes, True)])


def main() -> int:
    parts = {"length": length, "damage": damage, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default all of {', '.join(parts)}")
    verdicts = [parts[name]() for name in parser.parse_args().parts or parts]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
