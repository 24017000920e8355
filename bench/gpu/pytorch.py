"""Measures `fuselet bench` on an NVIDIA GPU beside PyTorch with cuDNN. See docs/gpu.md."""

import argparse
import copy
import json
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision

NETWORKS = ["mobilenet_v2", "resnet50", "convnext_tiny", "vit_b_16"]
BATCHES = [1, 32]
PRECISIONS = ["fp32", "TF32", "fp16"]
BOUND = 1e-4
ROUNDS = 3
SECONDS = 0.5


@dataclass
class Case:
    network: Any
    images: np.ndarray
    expected: np.ndarray
    model: Path


def allow_tf32(is_allowed: bool) -> None:
    torch.backends.cudnn.allow_tf32 = is_allowed
    torch.backends.cuda.matmul.allow_tf32 = is_allowed


def make_network(name: str) -> Any:
    """With random weights, and batch norms that keep the activations at their usual size."""
    network = getattr(torchvision.models, name)().cuda()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
        # A transformer's last layer starts as zeros, which would hide any error.
        if isinstance(module, torch.nn.Linear) and not module.weight.any():
            module.reset_parameters()
    network.train()(torch.rand(16, 3, 224, 224, device="cuda") * 2 - 1)
    return network.eval()


def make_case(name: str, batch: int, folder: Path) -> Case:
    network = make_network(name)
    images = torch.rand(batch, 3, 224, 224, device="cuda") * 2 - 1
    model = folder / f"{name}_{batch}.onnx"
    # Without gradients, PyTorch takes a fused form of attention that it cannot export.
    with torch.enable_grad():
        torch.onnx.export(network, (images,), model, output_names=["scores"], dynamo=False)
    return Case(network, images.cpu().numpy(), network(images).cpu().numpy(), model)


class Replay:
    """PyTorch's run of a case as a CUDA graph, from and to fp32 arrays in pageable memory."""

    def __init__(self, case: Case, precision: str) -> None:
        dtype = torch.float16 if precision == "fp16" else torch.float32
        self.network = copy.deepcopy(case.network).to(dtype)
        self.source = torch.from_numpy(case.images)
        self.images = self.source.cuda()
        allow_tf32(precision == "TF32")
        for _ in range(3):
            self.network(self.images.to(dtype))
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.scores = self.network(self.images.to(dtype)).float()
        allow_tf32(False)

    def milliseconds(self) -> float:
        times: list[float] = []
        while sum(times) < SECONDS:
            start = time.perf_counter()
            self.images.copy_(self.source)
            self.graph.replay()
            self.scores.cpu()
            times.append(time.perf_counter() - start)
        return statistics.median(times) * 1e3


def fuselet(programs: Path, command: str, case: Case, *flags: object) -> Any:
    arguments = [command, case.model, "--backend", "opencl", "--strict", "--json", *flags]
    return json.loads(subprocess.check_output([programs / "fuselet", *map(str, arguments)]))


def time_fuselet(programs: Path, case: Case) -> float:
    return float(fuselet(programs, "bench", case, "--seconds", SECONDS)["latency_ms"]["p50"])


def error_of(programs: Path, case: Case) -> float:
    path = case.model.with_suffix(".npy")
    np.save(path, case.images)
    scores = fuselet(programs, "run", case, "-i", path)["outputs"]["scores"]["values"]
    return float(np.linalg.norm(scores - case.expected.ravel()) / np.linalg.norm(case.expected))


def print_row(programs: Path, name: str, batch: int, case: Case) -> list[float]:
    """Returns PyTorch's time over Fuselet's, for each of PyTorch's precisions."""
    replays = [Replay(case, precision) for precision in PRECISIONS]
    rounds = [
        [time_fuselet(programs, case), *(replay.milliseconds() for replay in replays)]
        for _ in range(ROUNDS)
    ]
    ours, *theirs = np.median(rounds, axis=0).tolist()
    print(f"| {name} | {batch} |", *(f"{each:.2f} |" for each in [ours, *theirs]))
    return [each / ours for each in theirs]


def measure(programs: Path, folder: Path) -> bool:
    cases = {(name, n): make_case(name, n, folder) for name in NETWORKS for n in BATCHES}
    # This also fills the cache: compiling is slow, and is not what is timed.
    with ThreadPoolExecutor(len(cases)) as pool:
        errors = list(pool.map(lambda case: error_of(programs, case), cases.values()))

    print(f"GPU: {torch.cuda.get_device_name()}. PyTorch {torch.__version__}.\n")
    print("| Network | Batch | Fuselet fp32 |", *(f"PyTorch {name} |" for name in PRECISIONS))
    print("| --- " + "| ---: " * (2 + len(PRECISIONS)) + "|")
    for batch in BATCHES:
        ratios = [print_row(programs, name, batch, cases[name, batch]) for name in NETWORKS]
        means = map(statistics.geometric_mean, zip(*ratios, strict=True))
        cells = (f"{mean:.2f}x |" for mean in means)
        print(f"| **Geometric mean** of the ratios | {batch} | |", *cells)
    starts = [fuselet(programs, "bench", cases[NETWORKS[0], 1], "--runs", 1) for _ in range(5)]
    ready = statistics.median(start["load_ms"] + start["first_run_ms"] for start in starts)
    print(f"\nWith a warm cache, {NETWORKS[0]} is ready in {ready:.0f} ms.")
    print(f"The largest relative error against PyTorch in fp32 is {max(errors):.1e}.")
    return all(error <= BOUND for error in errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's folder bin")
    parser.add_argument("--models", type=Path, help="keeps the exported networks in this folder")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    allow_tf32(False)
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        return int(not measure(options.programs, options.models or Path(temporary)))


if __name__ == "__main__":
    sys.exit(main())
