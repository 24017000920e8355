"""The stand-ins in the place of the real packages, and how much of those they cover."""

import json
import os
import re
import subprocess
import sys
import threading
import types
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert import interpreter

import fuselet
from fuselet.compat import litert as our_interpreter
from fuselet.compat import onnxruntime as ours
from onnx_import.text import Text
from test_compat import X, assert_same, raised
from tflite.builder import Tensor, single

# The names that we lack, as patterns by the reason.
LEFT_OUT = {
    "They place work or memory on a device of ONNX Runtime's own providers": (
        r"Ort(Allocator|Arena|Device|Ep|ExecutionProvider|Hardware|Mem|Sync)\w*|copy_tensors"
        r"|create_and_register_allocator\w*|get_ep_devices|(un)?register_execution_provider_library"
        r"|get_(in|out)put_(memory_infos|epdevices)|get_provider_graph_assignment_info"
        r"|[gs]et_tuning_results|release_captured_graph|set_ep_dynamic_options"
        r"|add_provider_for_devices|set_provider_selection_policy\w*"
    ),
    "They compile or package a model for those providers": (
        r"Model(Compiler|Package)\w*|OrtCompileApiFlags|\w+_ep_context_data_read_func"
        r"|set_load_cancellation_flag"
    ),
    "They change a model's weights, which we pack at load": (
        r"AdapterFormat|LoraAdapter|add_active_adapter|add_(external_)?initializer\w*"
        r"|OrtExternalInitializerInfo"
    ),
    "They load kernels that were written for ONNX Runtime": "register_custom_ops_library",
    "Our tensors are dense": r"\w*[sS]parse(Format|Tensor|_tensor)",
    "It is for training": "run_with_ortvaluevector",
    "They tell how the real package was imported": "import_capi_exception",
}
CLASSES = ["InferenceSession", "IOBinding", "ModelMetadata", "OrtValue", "RunOptions"]


def public(owner):
    names = (name for name in dir(owner) if not name.startswith("_"))
    return {name for name in names if not isinstance(getattr(owner, name), types.ModuleType)}


def test_we_have_each_public_name_or_a_reason_to_lack_it():
    pairs = [(ours, onnxruntime), (our_interpreter, interpreter)]
    for name in [*CLASSES, "NodeArg", "SessionOptions", "ExecutionOrder", "GraphOptimizationLevel"]:
        pairs.append((getattr(ours, name), getattr(onnxruntime, name)))
    for name in "Interpreter", "InterpreterWithCustomOps", "OpResolverType", "SignatureRunner":
        pairs.append((getattr(our_interpreter, name), getattr(interpreter, name)))
    lacking = {
        name
        for own, real in pairs
        for name in public(real) - {*dir(own), *getattr(own, "__annotations__", ())}
    }
    lacking -= {"name", "value"}  # The members of our enums have them.
    assert {
        name for name in lacking if not re.fullmatch("|".join(LEFT_OUT.values()), name)
    } == set()
    real, own = (each.capi.onnxruntime_pybind11_state for each in (onnxruntime, ours))
    for name, value in vars(real).items():
        if isinstance(value, type) and issubclass(value, Exception):
            assert issubclass(getattr(own, name), fuselet.Error)


PROGRAM = """
import importlib.metadata, importlib.util, multiprocessing, sys
import onnxruntime, tflite_runtime.interpreter
from ai_edge_litert.interpreter import Interpreter
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi import _pybind_state

def engine(_=None):
    return onnxruntime.InferenceSession.__module__.partition(".")[0]

if __name__ == "__main__":
    assert Interpreter is tflite_runtime.interpreter.Interpreter
    for name in "onnxruntime", "ai_edge_litert", "tflite_runtime":
        assert importlib.metadata.version(name) == sys.modules[name].__version__
        assert importlib.util.find_spec(name)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engine(), *pool.map(engine, [0]), Interpreter.__module__, *sys.argv[1:])
    sys.exit(3)
"""


@pytest.fixture
def python(build, tmp_path):
    def run(*arguments, path=()):
        environment = os.environ | {"PYTHONPATH": ":".join(map(str, [build / "python", *path]))}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment
        )

    return run


@pytest.mark.parametrize("form", [["program.py"], ["-m", "program"]])
@pytest.mark.parametrize("installed", [True, False])
def test_a_program_runs_on_the_stand_ins_unchanged(python, tmp_path, form, installed):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Without `site`, only the packages that are linked here can be imported.
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (tmp_path / "bare").mkdir(exist_ok=True)
        (tmp_path / "bare" / folder.name).symlink_to(folder)
    flags = [] if installed else ["-S"]
    result = python(*flags, "-m", "fuselet.compat", *form, "-x", "1", path=[tmp_path / "bare"])
    assert (result.stdout, result.returncode) == ("fuselet fuselet fuselet.compat.litert -x 1\n", 3)


def test_nothing_is_replaced_unless_the_user_asks(python):
    script = """
import fuselet.compat.onnxruntime, onnxruntime
print(hasattr(onnxruntime.InferenceSession, "plan"))
fuselet.compat.install()
import onnxruntime.quantization, ai_edge_litert.schema_py_generated
print(hasattr(onnxruntime.InferenceSession, "plan"))
"""
    assert python("-c", script).stdout.split() == ["False", "True"]
    assert "no script absent.py" in python("-m", "fuselet.compat", "absent.py").stderr


def kind(call, *arguments):
    error = raised(call, *arguments)
    return next(each.__name__ for each in error.__mro__ if each.__name__ != "Terminated")


def faults(ort, path):
    yield kind(ort.InferenceSession, "absent.onnx"), kind(ort.InferenceSession, b"no model")
    run = ort.InferenceSession(path).run
    for feed in {"a": X.T}, {"a": X.astype(int)}, {"c": X}:
        yield kind(run, None, {"a": X, "b": X} | feed)
    yield kind(run, ["other"], {"a": X, "b": X}), kind(run, None, {"a": X[[0, 0]], "b": X[[0] * 3]})


def settings(ort, path):
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.add_free_dimension_override_by_name("rows", 1)
    run_options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    session = ort.InferenceSession(path, options)
    session.disable_fallback()
    yield [each.shape for each in session.get_inputs() + session.get_outputs()]
    yield session._model_path, session._model_bytes, session.end_profiling()
    yield session.run(None, {"a": X, "b": X}, run_options), session.get_provider_options()
    yield kind(session.run, None, {"a": X[[0, 0]], "b": X[[0, 0]]})


def asynchronous(ort, path):
    options, results, done = ort.SessionOptions(), [], threading.Event()
    options.intra_op_num_threads = 2

    def callback(*given):
        results.extend(given)
        done.set()

    session = ort.InferenceSession(path, options)
    session.run_async(["sum"], {"a": X, "b": X}, callback, "mine")
    assert done.wait(30)
    yield results


def type_numbers(ort, path):
    session, target = ort.InferenceSession(path), np.zeros_like(X)
    value = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], onnx.TensorProto.INT64)
    yield value.element_type(), value.data_type(), value.tensor_size_in_bytes(), value.has_value()
    binding = session.io_binding()
    for name in "ab":
        binding.bind_input(name, "cpu", 0, onnx.TensorProto.FLOAT, X.shape, X.ctypes.data)
    binding.bind_output("sum", "cpu", 0, onnx.TensorProto.FLOAT, X.shape, target.ctypes.data)
    session.run_with_iobinding(binding)
    yield target


@pytest.mark.parametrize("script", [faults, settings, asynchronous, type_numbers])
def test_a_script_for_onnx_runtime(arithmetic, script):
    assert_same(*(list(script(each, arithmetic)) for each in (ours, onnxruntime)))


def test_a_past_and_a_present_in_one_buffer_are_updated_in_place():
    model = Text("""g (float[1, n, 16] q, float[1, 2, 6, 8] pk, float[1, 2, 6, 8] pv,
                       int32[1] last, int32 total)
        => (float[1, n, 16] y, float[1, 2, 6, 8] k, float[1, 2, 6, 8] v) {
        negated = Neg(q)
        y, k, v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(
            q, q, negated, pk, pv, last, total)
    }""")
    model.model.opset_import.add(domain="com.microsoft", version=1)

    def decode(ort):
        session, random = ort.InferenceSession(model.bytes()), np.random.default_rng(0)
        binding, caches = session.io_binding(), np.zeros((2, 1, 2, 6, 8), "f")
        binding.bind_output("y")
        for name, cache in zip("kv", caches, strict=True):
            value = ort.OrtValue.ortvalue_from_numpy(cache)
            binding.bind_ortvalue_input("p" + name, value)
            binding.bind_ortvalue_output(name, value)
        for count, total in (3, 3), (1, 4), (1, 5):
            binding.bind_output("y")
            binding.bind_cpu_input("q", random.random((1, count, 16), "f"))
            binding.bind_cpu_input("last", np.int32([total - 1]))
            binding.bind_cpu_input("total", np.array(total, "int32"))
            session.run_with_iobinding(binding)
            yield binding.copy_outputs_to_cpu()[0], caches[..., :total, :].copy()

    assert_same(list(decode(ours)), list(decode(onnxruntime)))


def test_a_profile_and_a_plan_name_the_nodes(arithmetic, tmp_path):
    options = ours.SessionOptions(enable_profiling=True, profile_file_prefix=str(tmp_path / "p"))
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    session = ours.InferenceSession(arithmetic, options)
    session.run(None, {"a": X, "b": X})
    assert "add (Add)" in [node for step in session.plan() for node in step.nodes]
    events = json.loads(Path(session.end_profiling()).read_text())
    assert any(each["cat"] == "Node" and "add (Add)" in each["name"] for each in events)
    assert len(ours.InferenceSession(options.optimized_model_filepath).get_outputs()) == 2


def test_our_delegate_chooses_the_backend_and_an_absent_one_is_an_error():
    content = single("ABS", [Tensor(X)], Tensor(X)).bytes()
    path = fuselet.plugins.litert_delegate_path()
    delegates = [our_interpreter.load_delegate(path, {"backend": "reference"})]
    own = our_interpreter.Interpreter(model_content=content, experimental_delegates=delegates)
    assert ([step.backend for step in own.plan()], own.num_subgraphs()) == (["reference"], 1)
    assert issubclass(
        raised(our_interpreter.load_delegate, "libabsent.so"),
        raised(interpreter.load_delegate, "libabsent.so"),
    )
