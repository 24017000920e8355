"""Tensors that stay on an OpenCL device."""

import ctypes

import numpy as np
import pytest

import fuselet
from fuselet import DeviceArray

pytestmark = pytest.mark.skipif(not fuselet.devices(), reason="there is no OpenCL device")

A = np.arange(12, dtype=np.float32).reshape(4, 3)


@pytest.fixture(scope="module")
def model(arithmetic):
    return fuselet.load(arithmetic, backend="opencl", strict=True)


@pytest.fixture
def opencl():
    library = ctypes.CDLL("libOpenCL.so.1")
    library.clCreateContext.restype = library.clCreateBuffer.restype = ctypes.c_void_p
    return library


@pytest.fixture
def context(opencl):
    """A context that the caller made, on the device that Fuselet takes by default."""
    device, size = ctypes.c_void_p(), ctypes.c_size_t(ctypes.sizeof(ctypes.c_void_p))
    array, context_devices = DeviceArray(A), 0x1081
    ours = ctypes.c_void_p(array.opencl_context)
    assert opencl.clGetContextInfo(ours, context_devices, size, ctypes.byref(device), None) == 0
    made = opencl.clCreateContext(None, 1, ctypes.byref(device), None, None, None)
    yield made
    opencl.clReleaseContext(ctypes.c_void_p(made))


def test_an_array_comes_back_as_it_went():
    for array in (A, A.T, A.astype(np.int8), np.float32(3), A[:0]):
        there = DeviceArray(array)
        assert (there.shape, there.dtype) == (array.shape, array.dtype)
        np.testing.assert_array_equal(there.numpy(), array, strict=True)


def test_two_models_chain_without_the_host(model, arithmetic):
    second = fuselet.load(arithmetic, backend="opencl")
    first = model.run({"b": DeviceArray(A * 3), "a": A}, on_device=True)
    assert isinstance(first["sum"], DeviceArray)
    outputs = second.run({"b": first["sum"], "a": first["difference"]})
    np.testing.assert_equal(outputs, {"sum": A * 6, "difference": A * 2})


def test_results_outlive_later_runs_and_feed_them(model):
    results = [DeviceArray(A)]
    for _ in range(5):
        results.append(model.run({"b": results[-1], "a": A}, on_device=True)["sum"])
    for number, result in enumerate(results, 1):
        np.testing.assert_array_equal(result.numpy(), A * number)


def test_a_run_writes_to_the_callers_buffer_even_if_it_reads_that(model):
    there = DeviceArray(A * 3)
    outputs = model.run({"b": there, "a": A}, out={"sum": there})
    np.testing.assert_array_equal(there.numpy(), A * 4)
    np.testing.assert_array_equal(outputs["difference"], A * 2)


def test_an_output_that_is_an_input_is_copied(identity):
    model = fuselet.load(identity([4, 3]), backend="opencl")
    there = DeviceArray(A)
    copy = model.run({"x": there}, on_device=True)["y"]
    assert copy.handle != there.handle
    np.testing.assert_array_equal(copy.numpy(), A)
    np.testing.assert_array_equal(model.run({"x": there})["y"], A)


def test_a_model_runs_in_the_callers_context(arithmetic, model, opencl, context):
    copy_host_pointer, size = ctypes.c_uint64(1 << 5), ctypes.c_size_t(A.nbytes)
    handle = opencl.clCreateBuffer(
        ctypes.c_void_p(context), copy_host_pointer, size, ctypes.c_void_p(A.ctypes.data), None
    )
    there = DeviceArray.from_handle(handle, A.shape, A.dtype)
    with pytest.raises(fuselet.Error, match="has only 48 bytes"):
        DeviceArray.from_handle(handle, (5, 3), A.dtype)
    opencl.clReleaseMemObject(ctypes.c_void_p(handle))

    own = fuselet.load(arithmetic, backend="opencl", opencl_context=context)
    feeds = {"b": there, "a": DeviceArray(A, opencl_context=context)}
    result = own.run(feeds, on_device=True)["sum"]
    assert result.opencl_context == context
    np.testing.assert_array_equal(result.numpy(), A * 2)
    with pytest.raises(fuselet.Error, match="another OpenCL context"):
        model.run(feeds)


def test_what_cannot_work_is_refused(model, arithmetic):
    with pytest.raises(fuselet.Error, match="needs the opencl backend"):
        fuselet.load(arithmetic).run({"b": DeviceArray(A), "a": A})
    with pytest.raises(fuselet.Error, match="needs the opencl backend"):
        fuselet.load(arithmetic).run({"b": A, "a": A}, on_device=True)
    with pytest.raises(fuselet.Error, match='output "sum"'):
        model.run({"b": A, "a": A}, out={"sum": DeviceArray(A[:2])})
    with pytest.raises(fuselet.Error, match="float32"):
        model.run({"b": DeviceArray(A.astype(np.int32)), "a": A})
