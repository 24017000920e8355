"""Lifelike inputs for any model, from photographs and speech. Zeros would hide most faults."""

import functools
import wave
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from . import data
from .engines import Arrays, Input, own_engine

SAMPLES = len(data.PHOTOGRAPHS)
OPEN_EXTENT = 128
SAMPLING_RATE = 16000


def photograph(shape: tuple[int, ...], sample: int) -> NDArray[np.float64] | None:
    """Pixels in [0, 1], if the shape is that of pictures or clips with channels first or last."""
    if len(shape) not in (4, 5):
        return None
    if shape[1] in (1, 3) and shape[-1] not in (1, 3):
        pixels = photograph((shape[0], *shape[2:], shape[1]), sample)
        return None if pixels is None else np.moveaxis(pixels, -1, 1)
    height, width, channels = shape[-3:]
    if channels not in (1, 3):
        return None
    if shape[0] > 1:
        batch = [photograph((1, *shape[1:]), sample + i) for i in range(shape[0])]
        return np.array(batch).reshape(shape)
    image = Image.open(data.PHOTOGRAPHS[sample % SAMPLES]).convert("RGB" if channels == 3 else "L")
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    return np.broadcast_to(np.asarray(image).reshape(shape[-3:]) / 255, shape)


def speech(shape: tuple[int, ...], sample: int) -> NDArray[np.float64]:
    """Samples in [-1, 1], from the loudest moment on, so that a short input is not silence."""
    with wave.open(str(data.SPEECH)) as file:
        sound = np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float64)
    start = np.abs(sound).argmax() + 500 * sample
    return np.resize(np.roll(sound, -start) / np.abs(sound).max(), shape)


def make_input(tensor: Input, shape: tuple[int, ...], sample: int) -> NDArray[Any]:
    pixels = photograph(shape, sample)
    if tensor.dtype.kind == "f":
        return speech(shape, sample) if pixels is None else pixels
    if tensor.dtype.kind == "b":
        return speech(shape, sample) > 0
    limits = np.iinfo(tensor.dtype)
    if pixels is not None and (tensor.quantized or limits.bits == 8):
        return np.rint(limits.min + pixels * (limits.max - limits.min))
    if tensor.quantized:
        steps = np.rint(speech(shape, sample) * 2 ** (limits.bits - 1))
        return np.asarray(np.clip(tensor.zero_point + steps, limits.min, limits.max))
    # A lone integer goes with sound, and a list of them indexes a table.
    if not shape:
        return np.array(SAMPLING_RATE)
    return np.random.default_rng(sample).integers(1, 100, shape)


@functools.cache
def declared_inputs(model: Path) -> list[Input]:
    return own_engine(model)(model).inputs()


def make_inputs(
    model: Path, sample: int = 0, shapes: dict[str, tuple[int, ...]] | None = None
) -> Arrays:
    """An array for each input. Each `sample` gives another sound, or one of `SAMPLES` pictures."""
    listed = data.listed_shapes(model) | (shapes or {})
    inputs = {}
    for tensor in declared_inputs(model):
        filled = [
            n if n >= 0 else OPEN_EXTENT if axis else 1 for axis, n in enumerate(tensor.shape)
        ]
        values = make_input(tensor, listed.get(tensor.name, tuple(filled)), sample)
        inputs[tensor.name] = np.array(values, tensor.dtype, order="C")
    return inputs
