"""Measures image networks on an NVIDIA GPU beside PyTorch with cuDNN. See docs/gpu.md."""

import argparse
import copy
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from numpy.typing import NDArray
from onnxruntime import quantization
from timing import capture, in_turns

import fuselet

NETWORKS = ["mobilenet_v2", "resnet50", "convnext_tiny", "vit_b_16"]
BATCHES = [1, 32]
PRECISIONS = ["fp32", "TF32", "fp16"]
FP32_BOUND = 1e-4
SIDES = ["fp32", "fast_math", *(f"PyTorch in {each}" for each in PRECISIONS)]
PLACES = ["From and to pageable arrays of the host", "With tensors on the device"]

FIRST_LOAD = """
import sys, time, fuselet
fuselet.DeviceArray([0.0])
start = time.perf_counter()
fuselet.load(sys.argv[1], backend="opencl")
print(time.perf_counter() - start)
"""


@dataclass
class Case:
    network: Any
    images: NDArray[np.float32]
    expected: NDArray[np.float32]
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
        names = {"input_names": ["images"], "output_names": ["scores"]}
        torch.onnx.export(network, (images,), model, dynamo=False, **names)
    return Case(network, images.cpu().numpy(), network(images).cpu().numpy(), model)


def error_of(scores: NDArray[np.float32], case: Case) -> float:
    return float(np.linalg.norm(scores - case.expected) / np.linalg.norm(case.expected))


class Replay:
    """PyTorch's run of a case as a CUDA graph, from and to fp32."""

    def __init__(self, case: Case, precision: str) -> None:
        dtype = torch.float16 if precision == "fp16" else torch.float32
        self.network = copy.deepcopy(case.network).to(dtype)
        self.source = torch.from_numpy(case.images)
        self.images = self.source.cuda()
        allow_tf32(precision == "TF32")
        self.graph, self.scores = capture(lambda: self.network(self.images.to(dtype)).float())
        allow_tf32(False)
        self.graph.replay()
        self.error = error_of(self.scores.cpu().numpy(), case)

    def from_host(self) -> None:
        self.images.copy_(self.source)
        self.graph.replay()
        self.scores.cpu()

    def on_device(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()


class Ours:
    def __init__(self, case: Case, path: Path, fast_math: bool = False) -> None:
        model = fuselet.load(path, backend="opencl", strict=True, fast_math=fast_math)
        there = fuselet.DeviceArray(case.images)
        self.from_host = partial(model.run, {"images": case.images})
        self.on_device = partial(model.run, {"images": there}, on_device=True)
        self.error = error_of(self.from_host()["scores"], case)


def measure(case: Case, errors: list[float]) -> list[list[float]]:
    """For each place, the times of the `SIDES`. Raises each side's entry of `errors` to its own."""
    sides: list[Ours | Replay] = [Ours(case, case.model, is_fast) for is_fast in (False, True)]
    sides += [Replay(case, each) for each in PRECISIONS]
    errors[:] = [max(side.error, most) for side, most in zip(sides, errors, strict=True)]
    return [in_turns([s.from_host for s in sides]), in_turns([s.on_device for s in sides])]


def print_table(times: dict[tuple[str, int], list[float]]) -> None:
    print("| Network | Batch | fp32 | PyTorch fp32 | Ratio | `fast_math` | TF32 | fp16 | Ratio |")
    print("| --- " + "| ---: " * 8 + "|")
    for batch in BATCHES:
        ratios = []
        for name in NETWORKS:
            exact, fast, fp32, tf32, fp16 = times[name, batch]
            ratios.append((fp32 / exact, min(tf32, fp16) / fast))
            print(f"| {name} | {batch} | {exact:.2f} | {fp32:.2f} | {ratios[-1][0]:.2f}x", end=" ")
            print(f"| {fast:.2f} | {tf32:.2f} | {fp16:.2f} | {ratios[-1][1]:.2f}x |")
        means = [statistics.geometric_mean(each) for each in zip(*ratios, strict=True)]
        print(f"| **Geometric mean** | {batch} | | | {means[0]:.2f}x | | | | {means[1]:.2f}x |")


def quantize(case: Case) -> Path:
    class Images(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = iter([{"images": case.images}])

        def get_next(self) -> dict[str, NDArray[np.float32]] | None:
            return next(self.feeds, None)

    path = case.model.with_suffix(".int8.onnx")
    quantization.quantize_static(case.model, path, Images(), per_channel=True)
    return path


def first_load_seconds(model: Path) -> float:
    """In a new process, with neither our cache nor the driver's, once the device is open."""
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "FUSELET_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        command = [sys.executable, "-c", FIRST_LOAD, str(model)]
        return float(subprocess.check_output(command, env=variables))


def report(folder: Path) -> bool:
    cases = {(name, n): make_case(name, n, folder) for name in NETWORKS for n in BATCHES}
    errors = {name: [0.0] * len(SIDES) for name in NETWORKS}
    times = {key: measure(case, errors[key[0]]) for key, case in cases.items()}
    print(f"GPU: {torch.cuda.get_device_name()}. PyTorch {torch.__version__}.")
    for number, place in enumerate(PLACES):
        print(f"\n{place}, in milliseconds:\n")
        print_table({key: both[number] for key, both in times.items()})
    case = cases["resnet50", BATCHES[-1]]
    fp32, int8 = in_turns([Ours(case, path).on_device for path in (case.model, quantize(case))])
    print(f"\nresnet50 in int8 takes {int8:.2f} ms on the device: {fp32 / int8:.2f}x our fp32.")
    seconds = first_load_seconds(cases[NETWORKS[0], 1].model)
    print(f"With empty caches, {NETWORKS[0]} loads in {seconds:.1f} s.")
    print(f"\nRelative errors against PyTorch in fp32:\n\n| Network | {' | '.join(SIDES)} |")
    print("| --- " + "| ---: " * len(SIDES) + "|")
    for name, row in errors.items():
        print(f"| {name} | {' | '.join(f'{error:.1e}' for error in row)} |")
    return all(row[0] <= FP32_BOUND for row in errors.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=Path, help="keeps the exported networks in this folder")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    allow_tf32(False)
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        return int(not report(options.models or Path(temporary)))


if __name__ == "__main__":
    sys.exit(main())
