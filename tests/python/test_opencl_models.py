"""Trained public models on an OpenCL device. Each takes a compilation, so by default few run."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fuselet
from onnx_import.builder import Const, single
from onnx_import.harness import Cases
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


def test_a_new_length_compiles_nothing_and_a_recurrent_layer_is_one_kernel():
    cases = Cases(0)
    weights = [Const(cases.array([1, 32, depth]) / 8) for depth in (5, 8)]
    lstm = single("LSTM", cases.array([6, 1, 5]), *weights, hidden_size=8).bytes()
    gpu, cpu = (
        fuselet.load(lstm, backend, strict=True, input_shapes={"x0": [-1, 1, 5]}).session()
        for backend in ("opencl", "cpu")
    )
    plans = 0
    for length in (6, 40, 17):
        feeds = {"x0": cases.array([length, 1, 5])}
        np.testing.assert_allclose(gpu.run(feeds)["y0_0"], cpu.run(feeds)["y0_0"], atol=1e-5)
        plans += gpu.preparation().plans
    assert plans == 1
    assert len(gpu.plan()) <= 3


def test_one_plan_serves_frames_of_every_size(identity):
    path = identity([1, 4, 4, 3])
    session = fuselet.load(path, "opencl", frames={"x": {"fit": "stretch"}}).session()
    plans = []
    for height, width in [(8, 8), (30, 52), (200, 10)]:
        frame = fuselet.Frame(np.full((height, width, 3), 51, np.uint8), "rgb")
        np.testing.assert_allclose(session.run({"x": frame})["y"], 0.2, rtol=1e-6)
        plans.append(session.preparation().plans)
    assert plans[1:] == [0, 0]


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
