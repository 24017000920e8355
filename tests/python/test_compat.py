"""Each script runs on the real engine and on ours, and all that it yields must be the same."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import interpreter

import fuselet.compat.litert
import fuselet.compat.onnxruntime
from oracle import data
from tflite.builder import Model, Op, Tensor, constant, options

X = np.float32([[1, -2, 3]])


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert set(ours) == set(theirs)
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple):
        assert type(ours) is type(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        step = 1 if theirs.dtype.itemsize == 1 else 1e-5
        assert ours.dtype == theirs.dtype
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), atol=step, strict=True)
    else:
        assert ours == theirs


def raised(call, *arguments, **keywords):
    with pytest.raises(Exception) as caught:
        call(*arguments, **keywords)
    return caught.type


@pytest.fixture(scope="module")
def two_signatures():
    def dense():
        x = Tensor(X, name="x", fields={"shapeSignature": [-1, 3]})
        sums, y = (Tensor(X[:, :2], name=name, fields={"shapeSignature": [-1, 2]}) for name in "sy")
        weights = constant([[1, 2, 3], [4, 5, -6]], "f", name="w")
        product = Op("FULLY_CONNECTED", [x, weights, None], [sums], options("FullyConnected"))
        return Model([product, Op("ABS", [sums], [y])])

    model = dense()
    model.signatures = {
        "dense": model,
        "neg": Model([Op("NEG", [Tensor(X, name="a")], [Tensor(X)])]),
    }
    return model.bytes()


def classify(engine, path):
    own = engine.Interpreter(model_path=str(path), num_threads=1)
    own.allocate_tensors()
    (given,), (output,) = own.get_input_details(), own.get_output_details()
    yield given, output, own.get_signature_list()
    values = np.random.default_rng(0).uniform(0, 1, given["shape"])
    scale, zero_point = given["quantization"]
    values = (values / scale + zero_point if scale else values).astype(given["dtype"])
    for resets in (False, True, False):
        own.set_tensor(given["index"], values)
        own.invoke()
        yield own.get_tensor(output["index"])
        if resets:
            own.reset_all_variables()


def resize(engine, content):
    own = engine.Interpreter(model_content=content)
    given, output = own.get_input_details()[0]["index"], own.get_output_details()[0]["index"]
    yield raised(own.invoke), raised(own.set_tensor, given, X)
    for shape in ([4, 3], [2, 3], [2, 1, 3]):
        own.resize_tensor_input(given, shape, strict=len(shape) == 2)
        own.allocate_tensors()
        yield own.get_input_details(), own.get_output_details()
        own.tensor(given)()[...] = X
        own.invoke()
        yield own.tensor(output)().copy()
    yield raised(own.set_tensor, given, X), raised(own.set_tensor, given, np.zeros(shape))
    yield raised(own.get_tensor, 99), raised(engine.Interpreter, "absent.tflite")
    yield raised(engine.Interpreter(model_content=content).resize_tensor_input, given, [1, 4], True)


def signatures(engine, content):
    own = engine.Interpreter(model_content=content)
    yield own.get_signature_list(), raised(own.get_signature_runner)
    for key in ("neg", "dense"):
        runner = own.get_signature_runner(key)
        yield runner.get_input_details(), runner.get_output_details()
        yield runner(in0=X), runner(in0=X.repeat(3, 0)), runner.get_output_details()
        yield raised(runner, other=X)


def inner_tensors(engine, content):
    own = engine.Interpreter(model_content=content, experimental_preserve_all_tensors=True)
    own.allocate_tensors()
    own.set_tensor(0, X)
    own.invoke()
    for details in own.get_tensor_details():
        yield details, own.get_tensor(details["index"])


@pytest.mark.parametrize("script", [resize, signatures, inner_tensors])
def test_a_script_for_litert(two_signatures, script):
    assert_same(
        *(list(script(each, two_signatures)) for each in (fuselet.compat.litert, interpreter))
    )


@pytest.mark.shared_data
@pytest.mark.parametrize(
    "name", ["mobilenet_v1_025_224_f32", "mnist_lstm_f32", "micro_speech_int8"]
)
def test_litert_s_tutorial(name):
    path = data.FOLDER / f"models/{name}.tflite"
    assert_same(*(list(classify(each, path)) for each in (fuselet.compat.litert, interpreter)))


def infer(ort, path):
    settings = ort.SessionOptions()
    settings.intra_op_num_threads = 2
    settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(path, sess_options=settings, providers=["CPUExecutionProvider"])
    yield [
        (each.name, each.type, each.shape) for each in session.get_inputs() + session.get_outputs()
    ]
    yield session.get_providers(), "CPUExecutionProvider" in ort.get_available_providers()
    meta = session.get_modelmeta()
    yield meta.custom_metadata_map, meta.producer_name, meta.graph_name, meta.version, meta.domain
    yield session.run(None, {"a": X, "b": 2 * X})
    yield session.run(["difference"], {"a": [[1, 2, 3]], "b": ort.OrtValue.ortvalue_from_numpy(X)})
    yield raised(session.run, None, {"a": X})
    with ThreadPoolExecutor(4) as pool:
        yield list(
            pool.map(lambda n: session.run(None, {"a": X.repeat(n, 0), "b": X}), range(1, 9))
        )


def bind(ort, path):
    session = ort.InferenceSession(path.read_bytes())
    binding, target = session.io_binding(), np.zeros_like(X)
    a = ort.OrtValue.ortvalue_from_numpy(X.copy())
    yield a.shape(), a.data_type(), a.device_name(), a.is_tensor()
    binding.bind_input("a", "cpu", 0, np.float32, a.shape(), a.data_ptr())
    binding.bind_cpu_input("b", X)
    binding.bind_output("difference")
    binding.bind_output("sum", "cpu", 0, np.float32, target.shape, target.ctypes.data)
    a.update_inplace(3 * X)
    session.run_with_iobinding(binding)
    yield binding.copy_outputs_to_cpu(), target
    yield [each.numpy().copy() for each in session.run_with_ort_values(["sum"], {"a": a, "b": a})]


@pytest.mark.parametrize("script", [infer, bind])
def test_a_script_for_onnx_runtime(arithmetic, tmp_path, script):
    model, path = onnx.load(arithmetic), tmp_path / "model.onnx"
    model.producer_name, model.model_version = "tests", 3
    model.metadata_props.add(key="names", value="{0: 'cat'}")
    onnx.save(model, path)
    assert_same(*(list(script(each, path)) for each in (fuselet.compat.onnxruntime, onnxruntime)))


def test_a_provider_that_we_lack_gives_way_to_the_next(arithmetic):
    with pytest.warns(UserWarning, match="CUDA"):
        session = fuselet.compat.onnxruntime.InferenceSession(
            arithmetic,
            providers=[
                ("CUDAExecutionProvider", {}),
                ("OpenCLExecutionProvider", {"fast_math": "0"}),
            ],
        )
    assert session.get_providers() == ["OpenCLExecutionProvider", "CPUExecutionProvider"]
    np.testing.assert_array_equal(session.run(["sum"], {"a": X, "b": X})[0], 2 * X)
