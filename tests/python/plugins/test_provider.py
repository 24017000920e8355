"""Our execution provider in the real ONNX Runtime."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import fuselet
from onnx_import.harness import onnx_runtime
from onnx_import.test_node_suite import CASES, array
from onnx_import.text import Text
from oracle.engines import add_our_provider

X = np.float32([[1, -2, 3], [0.5, 4, -6]])


def hosted(content, whole=False, **settings):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    add_our_provider(options, **settings)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    return onnxruntime.InferenceSession(content, options, enable_fallback=0)


def with_the_hosts_own(source, **feeds):
    """In the text, `HOSTS` stands for an operator that only the host has."""
    operator = "ai.onnx.ml.Imputer<imputed_value_floats = [9.0], replaced_value_float = 1.0>"
    model = Text(source.replace("HOSTS", operator), **feeds)
    model.model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model


def check(model, capfd):
    """The provider changes no result. Returns its log."""
    outputs = hosted(model.bytes(), log=1).run(None, model.feeds)
    for got, want in zip(outputs, onnx_runtime(model), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-6, strict=True)
    return capfd.readouterr().err


def test_the_nodes_of_onnx_s_suite_give_what_they_do_from_a_file():
    compared = 0
    for name, case in CASES.items():
        if re.search("expanded|bernoulli|dropout", name):
            continue
        content = case.model.SerializeToString()
        try:
            model = fuselet.load(content, threads=1)
            feeds = {
                i.name: array(x) for i, x in zip(model.inputs, case.data_sets[0][0], strict=True)
            }
            expected = model.run(feeds).values()
            onnxruntime.InferenceSession(content, enable_fallback=0).run(None, feeds)
        except Exception:
            continue  # One of the two engines lacks it.
        outputs = hosted(content, whole=True, threads=1).run(None, feeds)
        for got, want in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-6, strict=True, err_msg=name)
        compared += 1
    assert compared >= 900


def test_a_graph_is_split_around_what_we_lack(capfd):
    source = """g (float[n, 3] x) => (float[n, 3] y, float[n, 3] b) {
        a = Tanh(x)
        b = HOSTS(a)
        c = Add(a, b)
        d = HOSTS(c)
        e = Exp(x)
        y = Sum(c, d, e)
    }"""
    log = check(with_the_hosts_own(source, x=X), capfd)
    assert "takes 4 of 6 nodes" in log
    assert "leaves b (Imputer): the operator ai.onnx.ml.Imputer is not supported" in log


def test_a_node_that_only_its_rule_refuses_stays_with_the_host(capfd):
    source = """g (float[n, 3] x) => (float[n, 3] y) {
        a = Abs(x)
        b = Cast<to = 8>(a)
        c = Cast<to = 1>(b)
        y = Neg(c)
    }"""
    log = check(Text(source, x=X), capfd)
    assert "takes 2 of 4 nodes" in log


def test_a_sequence_never_crosses_between_the_engines(capfd):
    source = """g (float[n, 3] x) => (float[m, 3] y) {
        a = Abs(x)
        list = SequenceConstruct(a)
        b = HOSTS(a)
        longer = SequenceInsert(list, b)
        y = ConcatFromSequence<axis = 0>(longer)
    }"""
    assert '"list" would cross' in check(with_the_hosts_own(source, x=X), capfd)


@pytest.mark.parametrize("inner", ["Neg", "HOSTS"])
def test_a_branch_is_taken_with_its_node_or_in_parts(capfd, inner):
    source = f"""g (float[n, 3] x, bool c) => (float[n, 3] y) <float[3] w = {{1, 2, 3}}> {{
        y = If(c) <
            then_branch = t () => (float[n, 3] r) {{ a = Mul(x, w) r = {inner}(a) }},
            else_branch = e () => (float[n, 3] s) {{ s = Add(x, w) }}
        >
    }}"""
    for condition in True, False:
        log = check(with_the_hosts_own(source, x=X, c=condition), capfd)
        assert ("leaves y (If)" in log) == (inner != "Neg")


@pytest.mark.parametrize("number", ["INT4", "UINT4", "INT2", "UINT2"])
def test_packed_weights_keep_their_type(number):
    source = "g (float[4] x) => (float[4] y) { a = DequantizeLinear<axis = 0>(w, x) y = Neg(a) }"
    model = Text(source, opset=25, x=np.ones(4, "f"))
    elements = [0, 1, 2, 3] if number.startswith("U") else [-2, -1, 0, 1]
    weights = onnx.helper.make_tensor("w", getattr(onnx.TensorProto, number), [4], elements)
    model.model.graph.initializer.append(weights)
    (y,) = hosted(model.bytes(), whole=True).run(None, model.feeds)
    assert (-y).tolist() == elements


@pytest.mark.parametrize("size", [3, 3000])
def test_an_optional_input_may_be_fed_or_left_out(size):
    model = Text(f"g (float[{size}] x, float[{size}] w) => (float[{size}] y) {{ y = Add(x, w) }}")
    x = np.arange(size, dtype="f")
    model.model.graph.initializer.append(onnx.numpy_helper.from_array(2 * x, "w"))
    session, fed = hosted(model.bytes(), whole=True), 2 * x
    for feeds in {}, {"w": fed}, {"w": fed}, {}:
        expected = x + feeds.get("w", 2 * x)
        np.testing.assert_array_equal(session.run(None, {"x": x} | feeds)[0], expected)
        fed += 1


def test_an_output_may_be_bound_to_an_input_s_memory():
    source = "g (float[2, 3] a, float[2, 3] b) => (float[2, 3] c, float[2, 3] d) {"
    session = hosted(Text(source + "c = Sub(a, b) d = Mul(a, b) }").bytes(), whole=True)
    a, b = (onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in (X.copy(), X + 1))
    binding = session.io_binding()
    for given, output, value in ("a", "c", a), ("b", "d", b):
        binding.bind_ortvalue_input(given, value)
        binding.bind_ortvalue_output(output, value)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal([a.numpy(), b.numpy()], [-np.ones_like(X), X * (X + 1)])


def test_threads_run_one_session_on_their_own_shapes(arithmetic):
    session = hosted(arithmetic, whole=True)

    def run(rows):
        return session.run(["sum"], {"a": X.repeat(rows, 0), "b": X.repeat(rows, 0)})[0]

    with ThreadPoolExecutor(4) as pool:
        for rows, total in enumerate(pool.map(run, range(40))):
            np.testing.assert_array_equal(total, 2 * X.repeat(rows, 0))


def test_a_failed_run_is_the_host_s_error_and_the_session_goes_on():
    source = "g (float[2, 3] x, int64[1] i) => (float[1, 3] y) { y = Gather(x, i) }"
    session = hosted(Text(source).bytes(), whole=True)
    with pytest.raises(onnxruntime.capi.onnxruntime_pybind11_state.Fail, match=r"\(Gather\)"):
        session.run(None, {"x": X, "i": np.int64([7])})
    np.testing.assert_array_equal(session.run(None, {"x": X, "i": np.int64([1])})[0], X[1:])


@pytest.mark.parametrize(
    "option", [{"backend": "gpu"}, {"threads": "two"}, {"fast_math": "on"}, {"speed": "1"}]
)
def test_a_wrong_option_is_named(arithmetic, option):
    with pytest.raises(Exception, match=next(iter(option))):
        hosted(arithmetic, **option)


@pytest.mark.parametrize("backend", ["cpu", "reference", "opencl"])
def test_many_sessions_are_made_and_freed(demo, backend):
    path, feeds = demo / "shapes.onnx", {"image": np.full((1, 1, 32, 32), 0.5, "f")}
    expected = fuselet.load(path, backend).run(feeds)["scores"]
    for _ in range(30 if backend == "cpu" else 2):
        (scores,) = hosted(path, whole=True, backend=backend, fast_math=False).run(None, feeds)
        np.testing.assert_array_equal(scores, expected)


def test_the_example_in_cpp(build, demo, tmp_path):
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(library)
    cache = dict(re.findall(r"^(\w+):\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M))
    link = [cache["CMAKE_CXX_COMPILER"], *cache["CMAKE_CXX_FLAGS"].split(), "-o", tmp_path / "app"]
    parts = [build / "plugins/libonnxruntime_example.a", library, f"-Wl,-rpath,{tmp_path}"]
    subprocess.run(link + parts, check=True)
    command = [tmp_path / "app", fuselet.plugins.onnxruntime_provider_path(), demo / "shapes.onnx"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.search(r"takes (\d+) of \1 nodes", result.stderr)
    expected = fuselet.load(demo / "shapes.onnx").run({"image": np.full((1, 1, 32, 32), 0.5, "f")})
    np.testing.assert_allclose(np.float32(result.stdout.split()), expected["scores"][0], rtol=1e-5)
