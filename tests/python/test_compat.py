"""Each script runs on the real engine and on ours, and all that it yields must be the same."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import interpreter
from ai_edge_litert.schema_py_generated import TensorType

import fuselet.compat.litert
import fuselet.compat.onnxruntime
from oracle import data
from test_reliability import COUNTING, ENDLESS, SHORT
from tflite.builder import Model, Op, Tensor, constant, options, single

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


def runner_and_tensors(engine, content):
    own = engine.Interpreter(model_content=content)
    own.allocate_tensors()
    given, output = own.get_input_details()[0]["index"], own.get_output_details()[0]["index"]
    for key, x in (("dense", X), ("dense", X.repeat(2, 0)), ("neg", 5 * X)):
        own.get_signature_runner(key)(in0=x)["out0"][...] = 0
        yield own.get_tensor(given), own.get_tensor(output)
        yield own.get_input_details(), own.get_output_details()
    own.invoke()
    yield own.get_tensor(output)


@pytest.mark.parametrize("script", [resize, signatures, inner_tensors, runner_and_tensors])
def test_a_script_for_litert(two_signatures, script):
    assert_same(
        *(list(script(each, two_signatures)) for each in (fuselet.compat.litert, interpreter))
    )


def accumulator():
    """Each run adds the sum of its input's rows to a resource variable, and gives the total."""

    def handle():
        found = Tensor(np.zeros((), "f"), fields={"type": TensorType.RESOURCE})
        return found, Op("VAR_HANDLE", [], [found], options("VarHandle", sharedName="total"))

    found, find = handle()
    setup = Model([find, Op("ASSIGN_VARIABLE", [found, constant(X[0])], [])])
    (found, find), (rows, old, new) = handle(), (Tensor(X[0]) for _ in range(3))
    ops = [
        Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=setup)),
        find,
        Op("READ_VARIABLE", [found], [old]),
        Op("SUM", [Tensor(X), constant([0], "int32")], [rows], options("Reducer")),
        Op("ADD", [old, rows], [new]),
        Op("ASSIGN_VARIABLE", [found, new], []),
    ]
    model = Model(ops, [new])
    model.signatures = {"add": model}
    return model.bytes()


def accumulate(engine):
    own = engine.Interpreter(model_content=accumulator())
    add = own.get_signature_runner()
    yield add(in0=X), add(in0=X.repeat(4, 0))
    # LiteRT allocates nothing while a runner lives.
    del add
    own.reset_all_variables()
    own.allocate_tensors()
    yield own.get_signature_runner()(in0=X)


def test_resource_variables_outlast_a_resize_and_a_reset():
    assert_same(*(list(accumulate(each)) for each in (fuselet.compat.litert, interpreter)))


def test_a_resize_that_would_lose_resource_variables_is_refused():
    add = fuselet.compat.litert.Interpreter(model_content=accumulator()).get_signature_runner()
    add(in0=X)
    with pytest.raises(RuntimeError, match="resource variables"):
        add(in0=X[None])


def test_an_interpreter_keeps_its_model_when_the_file_is_replaced(tmp_path):
    path, update = tmp_path / "model.tflite", tmp_path / "update.tflite"
    for each, factor in ((path, 2), (update, 3)):
        each.write_bytes(single("MUL", [Tensor(X), constant([factor], "f")], Tensor(X)).bytes())
    own = fuselet.compat.litert.Interpreter(path)
    update.replace(path)
    own.resize_tensor_input(0, [2, 3])
    own.allocate_tensors()
    path.unlink()
    assert list(own.get_output_details()[0]["shape"]) == [2, 3]
    own.set_tensor(0, X.repeat(2, 0))
    own.invoke()
    np.testing.assert_array_equal(own.get_tensor(2), 2 * X.repeat(2, 0))
    np.testing.assert_array_equal(own.get_tensor(1), [2])
    with pytest.raises(ValueError, match="read-only"):
        own.tensor(1)()[...] = 5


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


def convert(ort, path):
    value = ort.OrtValue.ortvalue_from_numpy(X.copy())
    yield np.asarray(value).copy(), np.array(value, np.float64), np.from_dlpack(value).copy()
    value.update_inplace(ort.OrtValue.ortvalue_from_numpy(2 * X))
    yield value.numpy().copy(), raised(value.update_inplace, np.float32([1]))
    yield raised(setattr, ort.SessionOptions(), "threads", 1)
    yield raised(setattr, ort.RunOptions(), "stop", True)


def repeat_an_output(ort, path):
    model = onnx.load(path)
    model.graph.output.append(model.graph.output[0])
    session = ort.InferenceSession(model.SerializeToString())
    yield [each.name for each in session.get_outputs()]
    for names in (None, ["difference", "sum", "difference"]):
        yield session.run(names, {"a": X, "b": 3 * X})


def terminate(ort, path):
    session, settings = ort.InferenceSession(path), ort.RunOptions()
    value, binding = ort.OrtValue.ortvalue_from_numpy(X), session.io_binding()
    feed = {"a": value, "b": value}
    for name in feed:
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("sum")
    yield settings.terminate
    settings.terminate = True
    for call, *arguments in (
        (session.run, None, feed),
        (session.run_with_ort_values, None, feed),
        (session.run_with_iobinding, binding),
    ):
        with pytest.raises(Exception, match="terminate"):
            call(*arguments, settings)
    settings.terminate = False
    yield session.run(None, feed, settings)


@pytest.mark.parametrize("script", [infer, bind, convert, repeat_an_output, terminate])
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


@pytest.mark.parametrize("delay", [0, 0.1])
def test_another_thread_terminates_an_endless_run(delay):
    ort = fuselet.compat.onnxruntime
    session, settings = ort.InferenceSession(COUNTING), ort.RunOptions()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(session.run, None, ENDLESS, settings) for _ in range(2)]
        time.sleep(delay)
        settings.terminate = True
    assert all(isinstance(each.exception(), fuselet.Stopped) for each in runs)
    assert session.run(None, SHORT) == [-1]


def test_a_session_keeps_its_model_when_the_file_is_gone(arithmetic, tmp_path):
    path = shutil.copy(arithmetic, tmp_path / "model.onnx")
    session = fuselet.compat.onnxruntime.InferenceSession(path)
    path.unlink()
    session.set_providers(["CPUExecutionProvider"])
    np.testing.assert_array_equal(session.run(["sum"], {"a": X, "b": X})[0], 2 * X)


def test_settings_that_we_cannot_honour_are_refused(arithmetic):
    ort = fuselet.compat.onnxruntime
    key = "session.model_external_initializers_file_folder_path"
    with pytest.raises(fuselet.Error, match=key):
        ort.SessionOptions().add_session_config_entry(key, "weights")
    for name, value in (("device_id", "1"), ("fast_math", "on")):
        with pytest.raises(ValueError, match=name):
            ort.InferenceSession(arithmetic, providers=[("OpenCLExecutionProvider", {name: value})])
    session = ort.InferenceSession(arithmetic)
    with pytest.raises(fuselet.Error, match="no outputs"):
        session.run_with_iobinding(session.io_binding())
