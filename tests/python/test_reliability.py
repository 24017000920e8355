import bz2
import gzip
import io
import lzma
import os
import pickle
import signal
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import fuselet
from onnx_import.builder import Builder, Const, single

BACKENDS = ["reference", "cpu", "opencl"]
COUNTING = onnx.parser.parse_model("""
<ir_version: 8, opset_import: ["": 17]>
g (int64 trips, float x) => (float y) {
  y = Loop(trips, , x) <body = b (int64 i, bool go, float v) => (bool on, float w) {
    on = Identity(go)
    w = Neg(v)
  }>
}""").SerializeToString()
ENDLESS = {"trips": np.int64(2**62), "x": np.float32(1)}
SHORT = {"trips": np.int64(3), "x": np.float32(1)}


def filled(*shape):
    model = Builder()
    model.add("Add", model.add("ConstantOfShape", list(shape)), np.float32(1))
    return model.bytes()


@pytest.mark.parametrize(
    ("name", "content", "enough"),
    [
        ("max_rank", filled(*[1] * 40), 40),
        ("max_nodes", COUNTING, 3),
        ("max_nesting", COUNTING, 2),
        ("max_folded_bytes", filled(1000), 4000),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_is_exact_and_named(name, content, enough):
    assert fuselet.load(content, limits={name: enough}).outputs
    with pytest.raises(fuselet.Error, match=rf"past the limit of {enough - 1}.* \({name}\)"):
        fuselet.load(content, limits={name: enough - 1})


def test_memory_counts_for_all_sessions_and_comes_back():
    model = single("Relu", np.zeros(2**18, "f"))
    loaded = pickle.loads(
        pickle.dumps(fuselet.load(model.bytes(), limits={"max_memory_bytes": 3 << 19}))
    )
    first, second = loaded.session(), loaded.session()
    first.run(model.feeds)
    with pytest.raises(fuselet.Error, match="max_memory_bytes"):
        second.run(model.feeds)
    del first
    assert second.run(model.feeds)


@pytest.mark.parametrize(
    ("op", "shapes", "dtype"),
    [
        ("ConvTranspose", [[1, 6, 4], [6, 2**31 - 1, 3]], "float32"),
        ("MatMul", [[5], [2, 5, 2**34]], "float32"),
        ("MatMulInteger", [[5, 7], [7, 2**34]], "uint8"),
        ("Conv", [[1, 4, 8, 2**32], [4, 4, 3, 3]], "float32"),
    ],
)
def test_a_layer_too_large_for_memory_is_refused_before_its_tables_are_made(op, shapes, dtype):
    model = single(op, *[np.zeros([1] * len(shape), dtype) for shape in shapes])
    with pytest.raises(fuselet.Error, match=rf"\({op}\): .*max_memory_bytes"):
        fuselet.load(
            model.bytes(),
            input_shapes=dict(zip(model.feeds, shapes, strict=True)),
            limits={"max_memory_bytes": 2**30},
        )


@pytest.mark.parametrize("limits", [{"max_rank": 65}, {"max_nodes": 0}, {"size": 1}])
def test_a_wrong_limit_is_named(limits):
    with pytest.raises(fuselet.Error, match=next(iter(limits))):
        fuselet.load(COUNTING, limits=limits)


def test_a_timeout_stops_an_endless_loop_and_the_session_goes_on():
    model = fuselet.load(COUNTING)
    with pytest.raises(fuselet.Stopped, match="timeout"):
        model.run(ENDLESS, timeout=0.01)
    assert model.run(SHORT)["y"] == -1


def test_another_thread_cancels_an_endless_loop():
    session = fuselet.load(COUNTING).session()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(session.run, ENDLESS)
        while not running.done():
            session.cancel()
    assert isinstance(running.exception(), fuselet.Stopped)
    assert session.run(SHORT)["y"] == -1


def test_ctrl_c_stops_an_endless_loop():
    model = fuselet.load(COUNTING)
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        model.run(ENDLESS)
    signal.signal(signal.SIGINT, earlier)
    assert model.run(SHORT)["y"] == -1


FORKING = """
import itertools, os, sys, threading
import numpy as np
sys.path.insert(0, sys.argv[1])
import fuselet

def run(runner, batch):
    return runner.run({"x0": np.ones((batch, 3, 64, 64), "f")})["y0_0"][0]

def keep_planning():
    session = model.session()
    for batch in itertools.takewhile(lambda _: planning, itertools.count()):
        run(session, batch % 50 + 1)

backend = sys.argv[3]
model = fuselet.load(sys.argv[2], backend, 2, input_shapes={"x0": [-1, 3, 64, 64]})
expected, planning = run(model, 1), backend == "cpu"
other = threading.Thread(target=keep_planning)
other.start()
for _ in range(10):
    if os.fork() == 0:
        try:
            print(np.allclose([run(model, 60), run(model.session(), 1)], expected), flush=True)
        except fuselet.Error as error:
            print("after a fork" in str(error), flush=True)
        del model
        os._exit(0)
    assert os.wait()[1] == 0
planning = False
"""


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_child_of_fork_runs_or_is_told_why_not(build, tmp_path, backend):
    path = tmp_path / "model.onnx"
    path.write_bytes(
        single("Conv", np.ones((1, 3, 64, 64), "f"), Const(np.ones((8, 3, 3, 3), "f"))).bytes()
    )
    command = [sys.executable, "-c", FORKING, build / "python", path, backend]
    assert subprocess.check_output(command, text=True, timeout=300) == "True\n" * 10


NAN, INF = np.nan, np.inf
LEAST = np.iinfo("int32").min
ODD_VALUES = [
    ("Div", [np.int32([7, -7, 0, LEAST]), np.int32([0, 0, 0, -1])], {}, [0, 0, 0, LEAST]),
    ("Mod", [np.int32([7, LEAST]), np.int32([0, -1])], {}, [0, 0]),
    ("Div", [np.float32([1, -1, 0]), np.float32([0, 0, 0])], {}, [INF, -INF, NAN]),
    ("Cast", [np.float32([NAN, INF, -INF, 1e20])], {"to": 6}, [0, ~LEAST, LEAST, ~LEAST]),
    (
        "QuantizeLinear",
        [np.float32([NAN, INF, -INF]), Const(1, "f"), Const(5, "i1")],
        {},
        [5, 127, -128],
    ),
    ("Exp", [np.float32([NAN, INF, -INF])], {}, [NAN, INF, 0]),
    ("Sigmoid", [np.float32([NAN, INF, -INF])], {}, [NAN, 1, 0]),
    ("Tanh", [np.float32([NAN, INF, -INF])], {}, [NAN, 1, -1]),
    ("Log", [np.float32([NAN, INF, 0, -1])], {}, [NAN, INF, -INF, NAN]),
    ("Pow", [np.float32([-INF, -1, 4]), Const(0.5, "f")], {}, [INF, NAN, 2]),
    ("Pow", [np.float32([-INF, -0.0, 4]), Const(-0.5, "f")], {}, [0, INF, 0.5]),
    ("Relu", [np.float32([NAN, INF, -INF])], {}, [NAN, INF, 0]),
    ("Max", [np.float32([NAN, 1]), np.float32([1, NAN])], {}, [NAN, NAN]),
    (
        "ReduceMax",
        [np.float32([[NAN, 1], [1, NAN], [-INF, -INF]]), [1]],
        {"keepdims": 0},
        [NAN, NAN, -INF],
    ),
    ("Softmax", [np.float32([[NAN, 1], [-INF, 1]])], {}, [[NAN, NAN], [0, 1]]),
]


@pytest.mark.parametrize("backend", BACKENDS)
def test_odd_values_give_defined_results(backend):
    model = Builder()
    for op, operands, attributes, _ in ODD_VALUES:
        model.graph.output.add(name=model.add(op, *operands, **attributes))
    outputs = fuselet.load(model.bytes(), backend).run(model.feeds)
    actual = [
        (case[0], array.round(6).tolist())
        for case, array in zip(ODD_VALUES, outputs.values(), strict=True)
    ]
    np.testing.assert_equal(actual, [(case[0], case[3]) for case in ODD_VALUES])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("op", "cause"), [("Gather", "index -9 is outside"), ("Expand", "-9")])
def test_a_bad_value_fails_only_its_own_run(backend, op, cause):
    model = single(op, np.float32([[5], [6]]), np.int64([1]))
    loaded = fuselet.load(model.bytes(), backend)
    with pytest.raises(fuselet.Error, match=cause):
        loaded.run(model.feeds | {"x1": np.int64([-9])})
    assert loaded.run(model.feeds)["y0_0"][-1] == 6


def tar_of(content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"), io.BytesIO(content))
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("Git LFS pointer", b"version https://git-lfs.github.com/spec/v1\r\n"),
        ("web page", b"\xef\xbb\xbf\n\n<!DOCTYPE html>"),
        ("gzip archive", gzip.compress(COUNTING)),
        ("bzip2 archive", bz2.compress(COUNTING)),
        ("xz archive", lzma.compress(COUNTING)),
        ("tar archive", tar_of(COUNTING)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_stands_in_place_of_a_model_is_named(kind, content):
    with pytest.raises(fuselet.Error, match=kind):
        fuselet.load(content)


@pytest.mark.parametrize("name", ["MODEL.ONNX", "modèle 模型", "model.tflite"])
def test_a_model_s_name_says_nothing(tmp_path, name):
    (tmp_path / name).write_bytes(COUNTING)
    assert fuselet.load(tmp_path / name).run(SHORT)["y"] == -1


def test_a_step_names_the_last_nodes_of_a_very_long_chain():
    model = Builder()
    y = model.add("Transpose", np.float32([[1, 2], [3, 4]]))
    for _ in range(1000):
        y = model.add("Transpose", y)
    loaded = fuselet.load(model.bytes())
    assert [len(step.nodes) for step in loaded.plan()] == [256]
    assert loaded.run(model.feeds)[y].tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("cap", "steps"), [("", "stack(); tier = run()"), ("portable", "tier = run(); stack()")]
)
def test_a_small_signal_stack_works_without_amx(cap, steps):
    script = f"""
import ctypes, pickle, sys, fuselet, numpy as np
model, name = pickle.load(sys.stdin.buffer)
memory = ctypes.create_string_buffer(8192)
def stack():
    described = (ctypes.c_size_t * 3)(ctypes.addressof(memory), 0, len(memory))
    assert ctypes.CDLL(None).sigaltstack(described, None) == 0
def run():
    (sums,) = fuselet.load(model).run({{name: np.ones((32, 64), "uint8")}}).values()
    assert (sums == 64).all()
    return fuselet.cpu_tier()
{steps}
assert tier != "amx"
"""
    model = single("MatMulInteger", np.ones((32, 64), "uint8"), Const(np.ones((64, 32), "int8")))
    subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps((model.bytes(), *model.feeds)),
        env={**os.environ, "FUSELET_ISA": cap, "PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )


def long_chain():
    """Its planning takes far longer than its run."""
    model = Builder()
    y = model.operand(np.ones([2, 8], "f"))
    for _ in range(3000):
        y = model.add("Softmax", y)
    return model.opened(model.feeds), model.feeds


def test_a_timeout_reaches_planning():
    content, feeds = long_chain()
    session = fuselet.load(content).session()
    with pytest.raises(fuselet.Stopped, match="timeout"):
        session.run(feeds, timeout=1e-3)
    assert session.run(feeds)
    assert session.preparation().plans == 1


def test_plans_count_as_memory():
    content, feeds = long_chain()
    with pytest.raises(fuselet.Error, match="max_memory_bytes"):
        fuselet.load(content, limits={"max_memory_bytes": 1 << 19}).run(feeds)


def test_a_timeout_reaches_a_long_recurrence():
    weights = [Const(np.zeros([1, 4 * 256, width], "f")) for width in (1, 256)]
    model = single("LSTM", np.zeros([20_000, 1, 1], "f"), *weights, hidden_size=256)
    loaded = fuselet.load(model.bytes(), threads=1)
    with pytest.raises(fuselet.Stopped, match="timeout"):
        loaded.run(model.feeds, timeout=0.05)


def test_sessions_share_their_workers():
    model = single("Tanh", np.ones(1 << 20, "f"))
    loaded = fuselet.load(model.bytes(), threads=4)
    before = len(list(Path("/proc/self/task").iterdir()))
    sessions = [loaded.session() for _ in range(16)]
    for session in sessions:
        session.run(model.feeds)
    assert len(list(Path("/proc/self/task").iterdir())) <= before + 3
