"""Trained public models on an OpenCL device. Each takes a compilation, so by default few run."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fuselet
from oracle import data
from oracle.agreement import Oracle
from oracle.inputs import make_inputs

pytestmark = pytest.mark.skipif(not fuselet.devices(), reason="there is no OpenCL device")

QUICK = ["mlperf_tiny_resnet8_int8", "mnist_cnn_f32"]
MODELS = [
    path
    for path in data.MODELS
    if path != data.LARGE_MODEL
    and (path.stem in QUICK or "FUSELET_TEST_OPENCL_GRAPHS" in os.environ)
]
# They have no float arithmetic beyond the exact recipes.
SAME_BYTES = ["mobilenet_v1_025_128_uint8", "mlperf_tiny_vww_96_int8", "mlperf_tiny_resnet8_int8"]


@pytest.mark.shared_data
@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_agrees_with_its_own_engine(path):
    inputs = make_inputs(path)
    outputs = fuselet.load(path, backend="opencl", strict=path in data.CORE_MODELS).run(inputs)
    assert Oracle(path, inputs).faults(outputs) == []
    if path.stem in SAME_BYTES:
        np.testing.assert_equal(outputs, fuselet.load(path).run(inputs))


def test_sessions_run_side_by_side_on_shapes_that_grow(arithmetic):
    model = fuselet.load(arithmetic, backend="opencl", device=0, strict=True)

    def work(number):
        session = model.session()
        for rows in (1, 500, 1):
            a = np.full((rows, 3), number, np.float32)
            np.testing.assert_array_equal(session.run({"b": a * 3, "a": a})["difference"], a * 2)
        return session.plan()

    with ThreadPoolExecutor(3) as pool:
        for plan in pool.map(work, range(6)):
            assert all(step.backend == "opencl" and "kernel" in step.source for step in plan)
