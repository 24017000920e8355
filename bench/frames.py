"""The rows of bench/functions.py that time `from_frame` beside OpenCV."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np

from fuselet.functional import from_frame
from rounds import time_in_turns

Array = Any
Region = tuple[int, int, int, int]
HEIGHT, WIDTH, STRIDE = 1080, 1920, 2048


def convert_first(frame: Array, region: Region, size: tuple[int, int]) -> Array:
    """The region in RGB, at this (width, height)."""
    x, y, width, height = region
    if frame.ndim == 3:
        return cv2.cvtColor(
            cv2.resize(frame[y : y + height, x : x + width], size), cv2.COLOR_BGR2RGB
        )
    chroma = frame[HEIGHT:].reshape(HEIGHT // 2, -1, 2)[
        y // 2 : (y + height) // 2, x // 2 : (x + width) // 2
    ]
    return cv2.resize(
        cv2.cvtColorTwoPlane(frame[y : y + height, x : x + width], chroma, cv2.COLOR_YUV2RGB_NV12),
        size,
    )


def resize_first(frame: Array, region: Region, size: tuple[int, int]) -> Array:
    """The same from NV12, sooner, but with only half as many samples of chroma as pixels."""
    x, y, width, height = region
    chroma = frame[HEIGHT:].reshape(HEIGHT // 2, -1, 2)[
        y // 2 : (y + height) // 2, x // 2 : (x + width) // 2
    ]
    planes = (
        cv2.resize(frame[y : y + height, x : x + width], size),
        cv2.resize(chroma, (size[0] // 2, size[1] // 2)),
    )
    return cv2.cvtColorTwoPlane(*planes, cv2.COLOR_YUV2RGB_NV12)


def as_blob(rgb: Array, out: Array) -> Array:
    bar = (out.shape[2] - len(rgb)) // 2
    return cv2.dnn.blobFromImage(
        cv2.copyMakeBorder(rgb, bar, bar, 0, 0, cv2.BORDER_CONSTANT), 1 / 255
    )


def into_planes(rgb: Array, out: Array) -> Array:
    bar = (out.shape[2] - len(rgb)) // 2
    for plane, target in zip(cv2.split(rgb), out[0], strict=True):
        target[:bar] = target[bar + len(rgb) :] = 0
        np.multiply(plane, np.float32(1 / 255), out=target[bar : bar + len(rgb)])
    return out


def row(frame: Array, format: str, side: int, regions: list[Region]) -> str:
    out = np.empty((1, 3, side, side), np.float32)
    size = (side, side * regions[0][3] // regions[0][2])

    def ours(source: Iterator[Region]) -> Array:
        return np.asarray(from_frame(frame, (side, side), format, next(source), threads=1))

    def theirs(
        source: Iterator[Region], first: Callable[..., Array], last: Callable[..., Array]
    ) -> Array:
        return last(first(frame, next(source), size), out)

    for region in regions:
        np.testing.assert_allclose(
            ours(iter([region])), theirs(iter([region]), convert_first, as_blob), atol=2 / 255
        )
    starts = [convert_first, resize_first][: 2 if format == "nv12" else 1]
    runs = [
        functools.partial(theirs, itertools.cycle(regions), *way)
        for way in itertools.product(starts, [as_blob, into_planes])
    ]
    times, ratios = time_in_turns([functools.partial(ours, itertools.cycle(regions)), *runs])
    kind = "a letterbox" if len(regions) == 1 else "changing crops"
    name = f"{format.upper()}, {kind} of {side}x{side}"
    return f"| {name} | {times[0]:.3g} | {min(times[1:]):.3g} | {min(ratios):.2f}x |"


def table(random: np.random.Generator) -> list[str]:
    lines = [
        "| From 1920x1080 with padded rows | Fuselet | OpenCV's best | Against OpenCV |",
        "| --- " + "| ---: " * 3 + "|",
    ]
    crops = [
        (2 * x, 2 * y, 2 * side, 2 * side)
        for x, y, side in random.integers([0, 0, 60], [600, 240, 300], (64, 3)).tolist()
    ]
    for format, shape in [("nv12", (HEIGHT * 3 // 2, STRIDE)), ("bgr", (HEIGHT, STRIDE, 3))]:
        frame = random.integers(0, 256, shape, np.uint8)[:, :WIDTH]
        lines += [row(frame, format, 640, [(0, 0, WIDTH, HEIGHT)]), row(frame, format, 192, crops)]
    return lines
