"""Measures the FFT, resizing and frames beside SciPy, FFTW and OpenCV. See docs/performance.md."""

import functools
import os
import statistics
from collections.abc import Callable
from importlib import metadata
from typing import Any

import cv2
import numpy as np
import pyfftw
import scipy.fft

import frames
import fuselet
import pages
from measures import Method
from oracle import data
from rounds import ROUNDS, time_in_turns

LENGTHS = [64, 400, 512, 1009, 1920, 2310, 4096]
SIZES = [((1080, 1920), (224, 224)), ((224, 224), (448, 448)), ((1080, 1920), (2160, 3840))]


def compare(name: str, runs: list[Callable[[], Any]]) -> tuple[str, list[float]]:
    """A table's row, and each other's time over the first's."""
    times, ratios = time_in_turns(runs)
    cells = [name, *(f"{each:.3g}" for each in times), *(f"{each:.2f}x" for each in ratios)]
    return f"| {' | '.join(cells)} |", ratios


def transforms(random: np.random.Generator) -> list[str]:
    lines = [
        "| Length | Fuselet | SciPy | FFTW | Against SciPy | Against FFTW |",
        "| ---: " * 6 + "|",
    ]
    all_ratios = []
    for length in LENGTHS:
        x = random.standard_normal((64, length, 2), np.float32).view(np.complex64)[..., 0]
        planned = pyfftw.builders.fft(
            pyfftw.byte_align(x.copy()), planner_effort="FFTW_MEASURE", threads=1
        )
        np.testing.assert_allclose(fuselet.fft.fft(x), scipy.fft.fft(x), atol=1e-5 * length)
        runs = [functools.partial(each.fft, x) for each in (fuselet.fft, scipy.fft)]
        line, ratios = compare(str(length), [*runs, planned.execute])
        lines.append(line)
        all_ratios.append(ratios)
    means = [f"{statistics.geometric_mean(each):.2f}x" for each in zip(*all_ratios, strict=True)]
    return [*lines, f"| **Geometric mean** | | | | {' | '.join(means)} |"]


def resizes(random: np.random.Generator) -> list[str]:
    lines = [
        "| RGB, bilinear | Fuselet | OpenCV | Against OpenCV |",
        "| --- " + "| ---: " * 3 + "|",
    ]
    for dtype in ("uint8", "float32"):
        for old, new in SIZES:
            x = random.integers(0, 256, (1, *old, 3)).astype(dtype)
            ours = functools.partial(fuselet.functional.resize, x, new, threads=1)
            theirs = functools.partial(cv2.resize, x[0], new[::-1])
            np.testing.assert_allclose(ours()[0].astype(float), theirs(), atol=1)
            name = f"{dtype}, {old[1]}x{old[0]} to {new[1]}x{new[0]}"
            lines.append(compare(name, [ours, theirs])[0])
    return lines


def main() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    cv2.setNumThreads(1)
    random = np.random.default_rng(0)
    packages = {"SciPy": "scipy", "pyFFTW": "pyfftw", "OpenCV": "opencv-python-headless"}
    section = "\n".join(
        [
            Method([1], ROUNDS).conditions().splitlines()[0],
            ", ".join(f"{name} {metadata.version(each)}" for name, each in packages.items()) + ".",
            "\nMilliseconds for 64 complex64 signals:\n",
            *transforms(random),
            "\nMilliseconds for one picture:\n",
            *resizes(random),
            "\nMilliseconds from a frame to a float32 tensor in planes:\n",
            *frames.table(random),
        ]
    )
    print(section)
    pages.replace(data.ROOT / pages.PAGE, "functions", section)


if __name__ == "__main__":
    main()
