"""Measures Fuselet on an NVIDIA GPU beside PyTorch with cuDNN. See docs/gpu.md."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision

NETWORKS = ["mobilenet_v2", "resnet50", "efficientnet_b0"]
TARGETS = {1: 1.2, 32: 1.0}
MEASURES = ["resident", "transfers", "unfused"]
BOUND = 1e-4
ROUNDS = 3


def make_network(name: str) -> Any:
    """With random weights, and batch norms that keep the activations at their usual size."""
    network = getattr(torchvision.models, name)().cuda()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    network.train()(torch.rand(16, 3, 224, 224, device="cuda") * 2 - 1)
    return network.eval()


def capture(network: Any, images: Any) -> Any:
    for _ in range(3):
        network(images)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        network(images)
    return graph


def time_replays(graph: Any) -> float:
    """The median of half a second's runs, in milliseconds, each with its wait."""
    times: list[float] = []
    while sum(times) < 500:
        start = time.perf_counter()
        graph.replay()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def time_fuselet(programs: Path, model: Path, *measures: str) -> dict[str, float]:
    output = subprocess.check_output([programs / "fuselet_gpu_bench", model, *measures], text=True)
    return {line.split()[0]: float(line.split()[1]) for line in output.splitlines()}


def error_of(programs: Path, model: Path, images: Any, expected: Any) -> float:
    folder = model.with_suffix("")
    folder.mkdir()
    np.save(folder / "images.npy", images.cpu().numpy())
    flags: list[str | Path] = [
        "--backend",
        "opencl",
        "--strict",
        "-i",
        folder / "images.npy",
        "-o",
        folder,
    ]
    subprocess.run([programs / "fuselet", "run", model, *flags], check=True, capture_output=True)
    wanted = expected.cpu().numpy()
    return float(np.linalg.norm(np.load(folder / "scores.npy") - wanted) / np.linalg.norm(wanted))


def measure(programs: Path, folder: Path) -> bool:
    cases = {}
    for name in NETWORKS:
        network = make_network(name)
        for batch in TARGETS:
            images = torch.rand(batch, 3, 224, 224, device="cuda") * 2 - 1
            model = folder / f"{name}_{batch}.onnx"
            torch.onnx.export(network, (images,), model, output_names=["scores"], dynamo=False)
            cases[batch, name] = (model, images, network(images), capture(network, images), network)
    # Compiling is slow, and is not what is timed.
    with ThreadPoolExecutor(len(cases)) as pool:
        errors = list(pool.map(lambda case: error_of(programs, *case[:3]), cases.values()))
        list(pool.map(lambda case: time_fuselet(programs, case[0], "unfused"), cases.values()))

    print(f"GPU: {torch.cuda.get_device_name()}. PyTorch {torch.__version__}.\n")
    print("| Network | Batch | PyTorch | Fuselet | Ratio | With transfers | Without fusion |")
    print("| --- " + "| ---: " * 6 + "|")
    for batch, target in TARGETS.items():
        ratios = []
        for name in NETWORKS:
            model, _, _, graph, _ = cases[batch, name]
            rounds = [
                {"theirs": time_replays(graph)} | time_fuselet(programs, model, *MEASURES)
                for _ in range(ROUNDS)
            ]
            theirs, ours, transfers, unfused = (
                statistics.median(each[key] for each in rounds) for key in ["theirs", *MEASURES]
            )
            ratios.append(statistics.median(each["theirs"] / each["resident"] for each in rounds))
            print(
                f"| {name} | {batch} | {theirs:.3f} | {ours:.3f} | {ratios[-1]:.2f}x "
                f"| {transfers:.3f} | {unfused:.3f} |"
            )
        mean = statistics.geometric_mean(ratios)
        print(f"| **Geometric mean**, target {target}x | {batch} | | | {mean:.2f}x | | |")
    starts = [time_fuselet(programs, cases[1, NETWORKS[0]][0], "ready")["ready"] for _ in range(5)]
    print(f"\nWith a warm cache, {NETWORKS[0]} is ready in {statistics.median(starts):.0f} ms.")
    print(f"The largest relative error against PyTorch is {max(errors):.1e}.")
    return max(errors) <= BOUND


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's folder bin")
    parser.add_argument("--models", type=Path, help="keeps the exported networks in this folder")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        return int(not measure(options.programs, options.models or Path(temporary)))


if __name__ == "__main__":
    sys.exit(main())
