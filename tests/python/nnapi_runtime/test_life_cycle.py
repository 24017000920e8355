import ctypes
import mmap
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fuselet
from oracle import data
from oracle.nnapi import CODES, array_of, counted, type_of
from oracle.tflite_to_nnapi import operand, translate

from .models import addition, endless_loop, floats, integer, result, single

A, B = np.arange(4, dtype="f"), np.full(4, 10, "f")


@pytest.fixture
def adder(nn):
    return nn.compile(nn.define(addition(4)), [nn.devices()["fuselet-cpu"]])


def after(nn, execution, *events, duration=0):
    listed = array_of(ctypes.c_void_p, events)
    return nn.new(
        "Execution_startComputeWithDependencies", execution, listed, len(events), duration
    )


def test_a_reusable_execution_computes_in_every_way(nn, adder):
    a, y = A.copy(), np.zeros(4, "f")
    execution = nn.prepare(adder, [a, B], [y])
    nn("Execution_setReusable", execution, True)
    for compute in [
        lambda: nn("Execution_compute", execution),
        lambda: nn("Event_wait", nn.new("Execution_startCompute", execution)),
        lambda: nn("Execution_burstCompute", execution, nn.new("Burst_create", adder)),
        lambda: nn("Event_wait", after(nn, execution)),
    ]:
        a += 1
        compute()
        assert list(y) == list(a + 10)


def test_executions_wait_for_fences_and_each_other(nn, adder):
    a, middle, y = (np.zeros(4, "f") for _ in range(3))
    signal = os.eventfd(0)
    fence = nn.new("Event_createFromSyncFenceFd", signal)
    first = nn.prepare(adder, [a, B], [middle])
    nn("Execution_setMeasureTiming", first, True)
    last = after(nn, nn.prepare(adder, [middle, B], [y]), after(nn, first, fence))
    assert result(nn, "Execution_compute", first) == "BAD_STATE"
    a[:] = A
    copy = nn.get(ctypes.c_int, "Event_getSyncFenceFd", fence)
    os.close(signal)
    os.eventfd_write(copy, 1)
    os.close(copy)
    nn("Event_wait", last)
    assert list(y) == [20, 21, 22, 23]
    on_device, whole = (nn.get(ctypes.c_uint64, "Execution_getDuration", first, i) for i in (0, 1))
    assert 0 < on_device < whole < 2**63
    assert result(nn.get, ctypes.c_int, "Event_getSyncFenceFd", last) == "BAD_DATA"


def test_a_failed_dependency_fails_the_execution(nn, adder):
    reading, writing = os.pipe()
    fence = nn.new("Event_createFromSyncFenceFd", reading)
    y = np.zeros(4, "f")
    event = after(nn, nn.prepare(adder, [A, B], [y]), fence)
    os.close(reading)
    os.close(writing)
    assert result(nn, "Event_wait", event) == "OP_FAILED"
    assert result(after, nn, nn.prepare(adder, [A, B], [y]), event) == "OP_FAILED"
    assert not y.any()


def test_threads_share_a_compilation(nn):
    compilation = nn.compile(nn.define(addition(100_000)))
    arrays = [(np.full(100_000, i, "f"), np.zeros(100_000, "f")) for i in range(64)]
    executions = [nn.prepare(compilation, [x, x], [y]) for x, y in arrays]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda each: nn("Execution_compute", each), executions))
    assert all(np.array_equal(y, 2 * x) for x, y in arrays)


@pytest.mark.parametrize(("count", "seen"), [(32, 1), (33, 2)])
def test_short_values_are_copied_at_once_and_long_ones_referred_to(nn, count, seen):
    model = nn.new("Model_create")
    for _ in range(2):
        nn("Model_addOperand", model, type_of(CODES["TENSOR_FLOAT32"], [count]))
    values, y = np.ones(count, "f"), np.zeros(count, "f")
    nn("Model_setOperandValue", model, 0, values.ctypes.data, values.nbytes)
    values[:] = 2
    nn("Model_addOperation", model, CODES["NEG"], *counted([0]), *counted([1]))
    nn("Model_identifyInputsAndOutputs", model, *counted([]), *counted([1]))
    nn("Model_finish", model)
    nn("Execution_compute", nn.prepare(nn.compile(model), [], [y]))
    assert list(y) == [-seen] * count


def test_operations_come_in_any_order(nn):
    graph = single("NEG", [floats(4)], [floats(4)])
    graph["operands"].append(floats(4))
    graph["operations"].insert(0, {"type": CODES["EXP"], "inputs": [1], "outputs": [2]})
    y = np.zeros(4, "f")
    nn("Execution_compute", nn.prepare(nn.compile(nn.define(graph | {"outputs": [2]})), [A], [y]))
    np.testing.assert_allclose(y, np.exp(-A), 1e-6)


def test_files_hold_inputs_and_outputs_at_any_offset(nn, adder, tmp_path):
    path = tmp_path / "tensors"
    path.write_bytes(bytes(5001) + A.tobytes() + bytes(17))
    with path.open("r+b") as file:
        memory = nn.new(
            "Memory_createFromFd", 34, mmap.PROT_READ | mmap.PROT_WRITE, file.fileno(), 5000
        )
    execution = nn.new("Execution_create", adder)
    for index in range(2):
        nn("Execution_setInputFromMemory", execution, index, None, memory, 1, 16)
    nn("Execution_setOutputFromMemory", execution, 0, None, memory, 18, 16)
    nn("Execution_compute", execution)
    assert path.read_bytes()[5018:] == (2 * A).tobytes()


def test_described_memory_links_two_executions(nn, adder):
    desc = nn.new("MemoryDesc_create")
    nn("MemoryDesc_addOutputRole", desc, adder, 0, 1)
    nn("MemoryDesc_addInputRole", desc, adder, 0, 0.5)
    nn("MemoryDesc_finish", desc)
    memory, other = (nn.new("Memory_createFromDesc", desc) for _ in range(2))
    y = np.zeros(4, "f")

    def add_ten(source, target=None):
        execution = nn.new("Execution_create", adder)
        nn("Execution_setInputFromMemory", execution, 0, None, source, 0, 0)
        assert (
            result(nn, "Execution_setInputFromMemory", execution, 1, None, source, 0, 0)
            == "BAD_DATA"
        )
        nn("Execution_setInput", execution, 1, None, B.ctypes.data, 16)
        if target:
            nn("Execution_setOutputFromMemory", execution, 0, None, target, 0, 0)
        else:
            nn("Execution_setOutput", execution, 0, None, y.ctypes.data, 16)
        nn("Execution_compute", execution)

    assert result(add_ten, memory) == "OP_FAILED"
    assert result(nn, "Memory_copy", memory, other) == "BAD_DATA"
    assert result(nn, "Memory_copy", nn.memory_of(bytes(15)), memory) == "BAD_DATA"
    nn("Memory_copy", nn.memory_of(A.tobytes()), memory)
    add_ten(memory, other)
    add_ten(other)
    assert list(y) == [20, 21, 22, 23]


@pytest.mark.parametrize("room", [3, 4, 9])
def test_shapes_come_with_the_execution_and_a_short_output_tells_its_own(nn, room):
    execution = nn.new("Execution_create", nn.compile(nn.define(addition(0, 2))))
    y = np.zeros(10, "f")
    for index, array in enumerate([A, B]):
        nn(
            "Execution_setInput",
            execution,
            index,
            type_of(CODES["TENSOR_FLOAT32"], [2, 2]),
            array.ctypes.data,
            16,
        )
    nn("Execution_setOutput", execution, 0, None, y.ctypes.data, 4 * room)
    expected = "OUTPUT_INSUFFICIENT_SIZE" if room < 4 else "NO_ERROR"
    assert result(nn, "Execution_compute", execution) == expected
    dimensions = (ctypes.c_uint32 * 2)()
    assert result(nn, "Execution_getOutputOperandDimensions", execution, 0, dimensions) == expected
    assert list(dimensions) == [2, 2]
    assert list(y) == ([0] * 10 if room < 4 else [10, 11, 12, 13] + [0] * 6)


def test_padding_allows_longer_buffers_and_an_output_can_be_omitted(nn):
    graph = single("SPLIT", [floats(4), integer(0), integer(2)], [floats(2), floats(2)])
    execution = nn.new("Execution_create", nn.compile(nn.define(graph)))
    x, y = np.arange(16, dtype="f"), np.zeros(16, "f")
    nn("Execution_enableInputAndOutputPadding", execution, True)
    nn("Execution_setInput", execution, 0, None, x.ctypes.data, 64)
    nn("Execution_setOutput", execution, 0, None, None, 0)
    nn("Execution_setOutput", execution, 1, None, y.ctypes.data, 64)
    nn("Execution_compute", execution)
    assert list(y[:2]) == [2, 3]


@pytest.mark.parametrize("limit", ["Execution_setTimeout", "Execution_setLoopTimeout", "fence"])
def test_deadlines_stop_an_endless_loop(nn, limit):
    compilation = nn.compile(nn.define(*endless_loop()), [nn.devices()["fuselet-cpu"]])
    y = np.zeros(1, "f")
    execution = nn.prepare(compilation, [A[:1]], [y])
    if limit != "fence":
        nn(limit, execution, 5_000_000)
    event = after(nn, execution, duration=5_000_000 if limit == "fence" else 0)
    assert result(nn, "Event_wait", event) == "MISSED_DEADLINE_TRANSIENT"


def test_any_byte_but_zero_is_true(nn):
    flags = operand("TENSOR_BOOL8", [3])
    compilation = nn.compile(nn.define(single("LOGICAL_AND", [flags, flags], [flags])))
    a, b, y = np.array([[2, 255, 0], [1, 4, 8], [9, 9, 9]], "u1")
    nn("Execution_compute", nn.prepare(compilation, [a, b], [y]))
    assert list(y) == [1, 1, 0]


def test_of_equal_elements_top_k_takes_the_later_first(nn):
    graph = single("TOPK_V2", [floats(4), integer(3)], [floats(3), operand("TENSOR_INT32", [3])])
    x, values, indexes = np.array([5, 7, 5, 7], "f"), np.zeros(3, "f"), np.zeros(3, "i4")
    nn("Execution_compute", nn.prepare(nn.compile(nn.define(graph)), [x], [values, indexes]))
    assert list(indexes) == [3, 1, 2]


def test_devices_describe_themselves_and_cache_where_they_are_told(nn, tmp_path):
    devices = nn.devices()
    assert {"fuselet-cpu", "fuselet-opencl0", "nnapi-reference"} <= set(devices)
    for device in devices.values():
        nn("Device_wait", device)
        assert (
            nn.get(ctypes.c_char_p, "Device_getVersion", device)
            .decode()
            .startswith(fuselet.__version__)
        )
        assert nn.get(ctypes.c_int64, "Device_getFeatureLevel", device) == CODES["FEATURE_LEVEL_8"]
        compilation = nn.open_compilation(nn.define(addition(4)), [device])
        nn("Compilation_setCaching", compilation, bytes(tmp_path), bytes(32))
        nn("Compilation_setPreference", compilation, CODES["PREFER_LOW_POWER"])
        nn("Compilation_finish", compilation)
        y = np.zeros(4, "f")
        nn("Execution_compute", nn.prepare(compilation, [A, B], [y]))
        assert list(y) == [10, 11, 12, 13]
    assert any((tmp_path / "fuselet").iterdir())


def test_the_log_gives_refusals_and_fallbacks(build):
    script = f"""
from pathlib import Path
from nnapi_runtime.models import *
from oracle.nnapi import Library
nn = Library(Path({str(build)!r}))
result(nn.define, single("FLOOR", [operand("TENSOR_INT32", [1])], [floats(1)]))
seeds, drawn = operand("TENSOR_INT32", [2], [1, 2]), operand("TENSOR_INT32", [1, 3])
nn.compile(nn.define(single("RANDOM_MULTINOMIAL", [floats(1, 2), integer(3), seeds], [drawn])))
"""

    def log(setting):
        paths = f"{data.ROOT}/bench:{data.ROOT}/tests/python"
        environment = os.environ | {"FUSELET_NNAPI_LOG": setting, "PYTHONPATH": paths}
        return subprocess.run(
            [sys.executable, "-c", script],
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        ).stderr

    assert "addOperation: operation 0 (FLOOR): input 0 is TENSOR_INT32[1]" in (logged := log("1"))
    assert "operation 0 (RANDOM_MULTINOMIAL) falls back to reference: there is no kernel" in logged
    assert "nnapi" not in log("0")


@pytest.mark.shared_data
def test_mobilenet_gives_what_its_file_does(nn):
    path = data.FOLDER / "models/mobilenet_v2_224_int8.tflite"
    x = np.random.default_rng(0).integers(0, 256, (1, 224, 224, 3), "u1")
    model = fuselet.load(path)
    (expected,) = model.run({model.inputs[0].name: x}).values()
    y = np.zeros_like(expected)
    nn("Execution_compute", nn.prepare(nn.compile(nn.define(translate(path))), [x], [y]))
    assert expected.any()
    np.testing.assert_array_equal(y, expected)
