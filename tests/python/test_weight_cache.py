"""The option `cache`: stored weights give the same bits, and anything amiss is packed again."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import fuselet

X = {"x": np.random.default_rng(0).standard_normal((8, 600), np.float32)}


def save(path, seed, external=False):
    """Two products, of which the second has weights that fit 16 bits."""
    a, b = np.random.default_rng(seed).standard_normal((2, 600, 600), np.float32)
    weights = [
        numpy_helper.from_array(a, "a"),
        numpy_helper.from_array(np.float32(np.float16(b)), "b"),
    ]
    nodes = [
        helper.make_node("MatMul", *names) for names in [(["x", "a"], ["t"]), (["t", "b"], ["y"])]
    ]
    declared = [[helper.make_tensor_value_info(name, 1, [8, 600])] for name in "xy"]
    for name in "ab":
        (path.parent / name).unlink(missing_ok=True)
    graph = helper.make_graph(nodes, "", *declared, weights)
    onnx.save(
        helper.make_model(graph),
        path,
        save_as_external_data=external,
        all_tensors_to_one_file=False,
    )
    return fuselet.load(path, threads=1).run(X)["y"]


def entries(folder):
    return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("external", [False, True])
def test_another_process_maps_what_one_stored_until_the_weights_change(tmp_path, build, external):
    path, cache = tmp_path / "m.onnx", tmp_path / "new/cache"
    expected = save(path, 1, external)
    program = "import fuselet, sys; fuselet.load(sys.argv[1], cache=sys.argv[2])"
    environment = os.environ | {"PYTHONPATH": str(build / "python")}
    subprocess.run([sys.executable, "-c", program, path, cache], check=True, env=environment)
    stored = entries(cache)
    assert len(stored) == 2
    model = fuselet.load(path, threads=2, cache=cache)
    np.testing.assert_array_equal(model.run(X)["y"], expected)
    assert entries(cache) == stored
    assert all(str(entry) in Path("/proc/self/maps").read_text() for entry in stored)
    changed = save(path, 2, external)
    np.testing.assert_array_equal(fuselet.load(path, cache=cache).run(X)["y"], changed)


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"",
        lambda old: old[:-64],
        lambda old: old[:5000] + bytes(8) + old[5008:],
        lambda old: b"?" + old[1:],
    ],
)
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    path, cache = tmp_path / "m.onnx", tmp_path / "cache"
    expected = save(path, 1)
    fuselet.load(path, cache=cache)
    sizes = {entry: entry.stat().st_size for entry in entries(cache)}
    for entry in sizes:
        entry.write_bytes(damage(entry.read_bytes()))
    np.testing.assert_array_equal(fuselet.load(path, cache=cache).run(X)["y"], expected)
    assert {entry: entry.stat().st_size for entry in entries(cache)} == sizes


def test_a_cache_that_cannot_be_written_only_costs_time(tmp_path):
    expected = save(tmp_path / "m.onnx", 1)
    model = fuselet.load(tmp_path / "m.onnx", cache=tmp_path / "m.onnx/cache")
    np.testing.assert_array_equal(model.run(X)["y"], expected)
