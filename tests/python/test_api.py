import ast
import gc
import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import fuselet
from oracle import data

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = 10 * A + 1


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.fixture
def model(arithmetic):
    return fuselet.load(arithmetic)


def test_outputs_come_by_name_in_the_files_order(model):
    outputs = model.run({"a": A, "b": B})
    assert list(outputs) == ["sum", "difference"]
    np.testing.assert_array_equal(outputs["sum"], A + B, strict=True)
    np.testing.assert_array_equal(outputs["difference"], B - A, strict=True)


def test_inputs_and_outputs_are_described(model):
    assert [info.name for info in model.inputs + model.outputs] == ["b", "a", "sum", "difference"]
    first = model.inputs[0]
    assert (first.shape, first.dynamic_axes, first.has_rank) == ((-1, 3), (0,), True)
    assert isinstance(first.dtype, np.dtype)
    assert repr(first) == (
        "TensorInfo(name='b', shape=(-1, 3), dtype=dtype('float32'), quantization=None)"
    )


@pytest.mark.shared_data
def test_quantisation_is_described():
    model = fuselet.load(data.FOLDER / "models/mobilenet_v1_025_128_uint8.tflite")
    quantization = model.inputs[0].quantization
    del model
    gc.collect()
    assert (quantization.scales, quantization.zero_points) == ((1 / 128,), (128,))


@pytest.mark.parametrize("convert", [str, Path])
def test_a_model_loads_from_a_path(arithmetic, convert):
    assert fuselet.load(convert(arithmetic)).inputs[0].name == "b"


@pytest.mark.parametrize("convert", [bytes, bytearray, memoryview])
def test_a_model_loads_from_a_copy_of_bytes(demo, convert):
    inputs = {"image": np.eye(32, dtype=np.float32)[None, None]}
    content = bytearray((demo / "shapes.onnx").read_bytes())
    model = fuselet.load(convert(content))
    content[:] = bytes(len(content))
    expected = fuselet.load(demo / "shapes.onnx").run(inputs)["scores"]
    np.testing.assert_array_equal(model.run(inputs)["scores"], expected)


@pytest.mark.parametrize("code", "?bBhHiIlLqQefdFD")
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_every_type_passes_in_and_out(identity, code, shape):
    array = np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(code)
    model = fuselet.load(identity([None] * len(shape), array.dtype.name))
    assert model.outputs[0].dtype == array.dtype
    np.testing.assert_array_equal(model.run({"x": array})["y"], array, strict=True)


@pytest.mark.parametrize(
    "untidy",
    [
        np.asfortranarray(A),
        A.repeat(2, axis=1)[:, ::2],
        A[::-1].copy()[::-1],
        A.astype(A.dtype.newbyteorder()),
        unaligned(A),
        memoryview(A),
        memoryview(A.astype(A.dtype.newbyteorder())),
    ],
    ids=["fortran", "strided", "reversed", "swapped", "unaligned", "buffer", "swapped_buffer"],
)
def test_the_layout_of_an_array_makes_no_difference(model, untidy):
    outputs = model.run(MappingProxyType({"a": untidy, "b": B}))
    np.testing.assert_array_equal(outputs["sum"], A + B, strict=True)


def test_a_numpy_scalar_is_an_array(identity):
    assert fuselet.load(identity([], "int64")).run({"x": np.int64(7)})["y"] == 7


def test_outputs_belong_to_the_caller(identity):
    model = fuselet.load(identity([2, 3]))
    given = A.copy()
    references = sys.getrefcount(given)
    first = model.run({"x": given})["y"]
    assert sys.getrefcount(given) == references
    given += 1
    model.run({"x": B})
    del model
    assert first.flags.owndata and first.flags.writeable
    np.testing.assert_array_equal(first, A)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"b": B}, 'input "a" is missing'),
        ({"b": B, "c": A}, "no input 'c'; it takes ['b', 'a']"),
        ({"a": A, "b": B, "": A}, "no input ''"),
        ({0: A, "b": B}, "no input 0"),
        ({"a": A.T, "b": B}, "[3, 2]"),
        ({"a": A.ravel(), "b": B}, "[6]"),
        ({"a": A.astype(np.float64), "b": B}, "float64"),
        ({"a": A.astype(np.int32), "b": B}, "int32"),
        ({"a": "text", "b": B}, "<U4"),
        ({"a": None, "b": B}, "object"),
        ({"a": [[1], [2, 3]], "b": B}, "not an array"),
        (A, "dict"),
    ],
)
def test_a_wrong_input_is_named_and_the_session_survives(model, inputs, cause):
    with pytest.raises(fuselet.Error, match=re.escape(cause)):
        model.run(inputs)
    np.testing.assert_array_equal(model.run({"a": A, "b": B})["sum"], A + B)


def test_a_bad_model_is_refused_with_its_cause(bad_model):
    path, cause = bad_model
    with pytest.raises(fuselet.Error) as error:
        fuselet.load(path)
    assert re.search(cause, str(error.value).replace(str(path), ""))


@pytest.mark.parametrize(
    ("options", "cause"), [({"backend": "abacus"}, "abacus"), ({"threads": 0}, "threads")]
)
def test_a_wrong_option_is_named(arithmetic, options, cause):
    with pytest.raises(fuselet.Error, match=cause):
        fuselet.load(arithmetic, **options)


def test_bytes_that_are_not_utf8_are_escaped(identity, tmp_path):
    content = identity([1], source="QQ").read_bytes().replace(b"QQ", b"Q\xff")
    model = fuselet.load(content)
    assert model.inputs[0].name == r"Q\xff"
    assert model.run({r"Q\xff": np.ones(1, np.float32)})["y"] == 1
    with pytest.raises(fuselet.Error, match=r"\\xff"):
        fuselet.load(tmp_path / "\udcff")


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_the_plan_covers_the_nodes_before_and_after_a_run(arithmetic, backend):
    model = fuselet.load(arithmetic, backend=backend, strict=True)
    session = model.session()
    assert session.plan() == []
    before = model.plan()
    for runner in (model, session):
        runner.run({"a": A, "b": B})
    for plan in (before, model.plan(), session.plan()):
        assert {node for step in plan for node in step.nodes} == {"add (Add)", "subtract (Sub)"}
        assert all(step.backend == backend and step.kernel and step.reason is None for step in plan)


def test_a_session_outlives_its_model_and_runs_after_a_reset(arithmetic):
    session = fuselet.load(arithmetic).session()
    gc.collect()
    for rows in (1, 2):
        outputs = session.run({"a": A[:rows], "b": B[:rows]})
        np.testing.assert_array_equal(outputs["sum"], (A + B)[:rows], strict=True)
        session.reset()


@pytest.mark.parametrize("own_sessions", [False, True])
def test_threads_get_their_own_answers(model, own_sessions):
    def work(number):
        runner = model.session() if own_sessions else model
        array = np.full((2000 + number, 3), number, np.float32)
        sums = [runner.run({"a": array, "b": array})["sum"] for _ in range(50)]
        return all(np.array_equal(total, 2 * array) for total in sums)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(8)))


def test_a_run_releases_the_gil(model):
    inputs = dict.fromkeys("ab", np.ones((100_000, 3), np.float32))
    gate, passed = threading.Event(), []
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now another thread runs only if this one gives way.
    try:
        other = threading.Thread(target=lambda: passed.append(gate.wait()))
        other.start()
        gate.set()
        assert any(model.run(inputs) and passed for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
    other.join()


def test_the_stubs_declare_exactly_the_names_of_the_module():
    def public(names):
        return {name for name in names if name[0] != "_"}

    def declared(scope):
        kinds = (ast.ClassDef, ast.FunctionDef)
        return {node.name: node for node in scope.body if isinstance(node, kinds)}

    stubs = declared(ast.parse(Path(fuselet.__file__).with_name("_core.pyi").read_text()))
    assert set(stubs) == public(vars(fuselet._core))
    assert set(stubs) - set(fuselet.__all__) == {"Builder", "FromFrame", "Function", "Handle"}
    for name, node in stubs.items():
        if isinstance(node, ast.ClassDef):
            assert public(declared(node)) == public(vars(getattr(fuselet._core, name)))


def test_a_bias_does_not_stand_in_for_missing_weights():
    with pytest.raises(fuselet.Error, match="object"):
        fuselet.functional.matmul(A, None, A.T)


def test_steps_are_timed_only_while_profiling_is_on(demo):
    session = fuselet.load(demo / "shapes.onnx").session()
    for on in (False, True, False):
        session.set_profiling(on)
        session.run({"image": np.ones((1, 1, 32, 32), np.float32)})
        assert any(step.seconds > 0 for step in session.plan()) == on
