"""What may happen around a loaded model: its files change, the process forks, Python ends."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import fuselet
from onnx_import.builder import Const, single


def save_product(path, weight, units, external):
    model = single("MatMul", np.ones((1, 512), "f"), Const(np.full((512, units), weight, "f")))
    onnx.save(model.proto(), path, save_as_external_data=external, location="weights")


def python(build, script, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(build / "python")}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True, timeout=120)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("units", [8, 4096])
@pytest.mark.parametrize("fate", ["overwritten", "emptied"])
def test_a_loaded_model_outlives_its_files(tmp_path, backend, external, units, fate):
    path = tmp_path / "model.onnx"
    save_product(path, 1, units, external)
    before = sorted(tmp_path.iterdir())
    model = fuselet.load(path, backend, input_shapes={"x0": [-1, 512]})
    assert sorted(tmp_path.iterdir()) == before
    for file in before:
        file.write_bytes(b"\x7f" * file.stat().st_size if fate == "overwritten" else b"")
    for runner in [model] if external else [model, pickle.loads(pickle.dumps(model))]:
        for rows in (1, 7):
            assert (runner.run({"x0": np.ones((rows, 512), "f")})["y0_0"] == 512).all()


def test_only_map_files_maps_the_file_itself(tmp_path):
    save_product(path := tmp_path / "model.onnx", 1, 4096, external=True)
    for wanted in (False, True):
        model = fuselet.load(path, map_files=wanted)
        assert (str(tmp_path / "weights") in Path("/proc/self/maps").read_text()) == wanted
        assert (model.run({"x0": np.ones((1, 512), "f")})["y0_0"] == 512).all()


def test_a_model_loads_where_no_file_may_be_written(build, tmp_path):
    save_product(path := tmp_path / "model.onnx", 1, 4096, external=False)
    script = """
import resource, signal, sys, fuselet, numpy as np
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
model = fuselet.load(sys.argv[1], input_shapes={"x0": [-1, 512]})
open(sys.argv[1], "w").close()
print(model.run({"x0": np.ones((1, 512), "f")})["y0_0"].mean())
"""
    assert python(build, script, path) == "512.0\n"


BUSY = """
import os, sys, threading, time, fuselet, numpy as np
from fuselet import functional
model = fuselet.load(sys.argv[1], threads=2, input_shapes={"x0": [-1, 512]})
def work(rows):
    x = np.ones((512, rows), "f").T
    return (model.run({"x0": x})["y0_0"] == 512).all() and functional.softmax(x[:64]).max() < 1
def keep_working():
    for turn in range(10**9):
        work(64 + turn % 50)
        started.set()
started = threading.Event()
for _ in range(2):
    threading.Thread(target=keep_working, daemon=True).start()
started.wait()
"""


def test_a_child_of_fork_takes_over_a_model_that_another_thread_was_running(build, tmp_path):
    save_product(path := tmp_path / "model.onnx", 1, 512, external=False)
    script = """
for _ in range(20):
    time.sleep(0.003)
    if os.fork() == 0:
        print(work(70) and bool(model.plan()), flush=True)
        sys.exit()
    assert os.wait()[1] == 0
"""
    assert python(build, BUSY + script, path) == "True\n" * 20


def test_python_ends_cleanly_while_daemon_threads_run(build, tmp_path):
    save_product(path := tmp_path / "model.onnx", 1, 512, external=False)
    for _ in range(5):
        assert python(build, BUSY + "print('done')", path) == "done\n"
