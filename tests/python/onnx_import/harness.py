"""Seeded random operands, and the comparison of a model's outputs with ONNX Runtime's."""

import random

import numpy as np
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import fuselet
from onnx_import.builder import Const
from open_extents import run_with_open_extents

BACKENDS = ["reference", "cpu"]
NEWEST_OPSET = 29


class Cases(random.Random):
    def coin(self):
        return self.randint(0, 1)

    def shape(self, rank=None, longest=6):
        return [self.randint(1, longest) for _ in range(rank or self.randint(1, 4))]

    def axes(self, rank, count=None):
        """Distinct, in any order, and counted from either end."""
        chosen = self.sample(range(rank), count or self.randint(1, rank))
        return [axis - rank * self.coin() for axis in chosen]

    def axis(self, rank):
        return self.axes(rank, 1)[0]

    def array(self, shape, dtype="float32", low=-4, high=4):
        reals = np.random.default_rng(self.getrandbits(32)).uniform(low, high, shape)
        if dtype == "bool":
            return np.asarray(reals > 0)
        return np.asarray(np.abs(reals) if np.dtype(dtype).kind == "u" else reals).astype(dtype)

    def bytes_of(self, shape, dtype):
        """Over the whole range of an 8-bit type."""
        return self.array(shape, "uint8", 0, 256).view(dtype)

    def fed_or_stored(self, array, dtype=None):
        return Const(array, dtype) if self.coin() else np.asarray(array, dtype)

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.randint(0, len(shape)) :]
        return [self.choice([1, extent, extent]) for extent in kept]

    def window(self, rank, dilated=True):
        """The attributes of a window with explicit padding, and an image size that it fits."""
        sizes = self.shape(rank, 3)
        dilations = self.shape(rank, 2) if dilated else [1] * rank
        attributes = {
            "kernel_shape": sizes,
            "strides": self.shape(rank, 3),
            "pads": [self.randrange(size) for size in sizes * 2],
        }
        image = [
            size * gap + self.randint(0, 5) for size, gap in zip(sizes, dilations, strict=True)
        ]
        return attributes | ({"dilations": dilations} if dilated else {}), image


def repeat(count):
    """Runs a test with that many seeds for its `cases`."""
    return pytest.mark.parametrize("cases", range(count), indirect=True)


def each(name, *values):
    return pytest.mark.parametrize(name, values)


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.bytes(), options).run(None, model.feeds)


def specification(model):
    """For what ONNX Runtime lacks, or does otherwise than ONNX's own reference code."""
    return ReferenceEvaluator(model.proto()).run(None, model.feeds)


def check(model, expected=onnx_runtime, steps=0):
    """Every backend gives `expected`, a list or an oracle: floats to 1e-5 of the largest (2e-3 for
    float16), and integers to `steps`."""
    wanted = [np.asarray(want) for want in (expected(model) if callable(expected) else expected)]
    runs = {name: fuselet.load(model.bytes(), backend=name).run(model.feeds) for name in BACKENDS}
    runs["open extents"] = run_with_open_extents(model.opened, model.feeds)
    for backend, outputs in runs.items():
        for got, want in zip(outputs.values(), wanted, strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), backend
            if want.dtype.kind == "f":
                largest = float(np.abs(want).max(initial=0.1, where=np.isfinite(want)))
                bound = largest * (2e-3 if want.dtype == np.float16 else 1e-5)
                np.testing.assert_allclose(got, want, rtol=0, atol=bound, err_msg=backend)
            elif steps:
                np.testing.assert_allclose(
                    got.astype(int), want, atol=steps, rtol=0, err_msg=backend
                )
            else:
                np.testing.assert_array_equal(got, want, err_msg=backend)


def check_refused(model, message):
    with pytest.raises(fuselet.Error, match=message):
        fuselet.load(model.bytes()).run(model.feeds)
