"""The OpenCL backend from the command line: devices, the disk cache and tuning."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import helper

import fuselet

needs_device = pytest.mark.skipif(not fuselet.devices(), reason="there is no OpenCL device")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSELET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def add(cli, arithmetic, npy, tmp_path):
    """Runs on OpenCL, and checks the answer."""
    inputs = ("-i", npy([[1, 2, 3]], "b.npy"), "-i", npy([[10, 20, 30]], "a.npy"))

    def run(folder="out"):
        cli("run", arithmetic, *inputs, "--backend", "opencl", "--strict", "-o", tmp_path / folder)
        assert np.load(tmp_path / folder / "sum.npy").tolist() == [[11, 22, 33]]

    return run


def test_without_a_driver_the_error_says_what_to_install(cli, demo, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    assert "pocl-opencl-icd" in cli.error("devices")
    assert "pocl-opencl-icd" in cli.error("bench", demo / "shapes.onnx", "--backend", "opencl")


@needs_device
def test_devices_are_listed_and_chosen_by_number_or_name(cli, arithmetic):
    device = fuselet.devices()[0]
    assert cli("devices").startswith(f"0  {device.name}")
    for choice in ("0", device.name.swapcase()):
        report = json.loads(cli("bench", arithmetic, "--device", choice, "--runs", 1, "--json"))
        assert report["backend"] == "opencl"
    assert f"choose from 0 ({device.name})" in cli.error("bench", arithmetic, "--device", "abacus")
    assert "need the opencl" in cli.error("bench", arithmetic, "--device", 0, "--backend", "cpu")


@needs_device
def test_inspect_shows_the_devices_memory(cli, demo):
    on_host, on_device = (
        json.loads(cli("inspect", demo / "shapes.onnx", "--json", "--backend", backend))
        for backend in ("cpu", "opencl")
    )
    assert not on_host["device_weight_bytes"]
    assert 0.9 < on_device["device_weight_bytes"] / on_host["weight_bytes"] < 2
    assert on_device["device_arena_bytes"] >= 32 * 32 * 4


@needs_device
def test_the_plan_shows_source_that_holds_no_name_of_the_model(cli, save_onnx):
    name = "*/ #error"
    tensor = ("float32", [8])
    model = save_onnx(
        [helper.make_node("Tanh", [name], ["y"], name)], {name: tensor}, {"y": tensor}
    )
    flags = ("--backend", "opencl", "--runs", 2, "--source", "--profile", "--json")
    report = json.loads(cli("bench", model, *flags))
    (step,) = report["plan"]
    assert "tanh(" in step["source"]
    assert name not in step["source"]
    assert report["profile"]["steps"][0]["ms"] > 0


@needs_device
def test_a_cached_program_is_reused_and_a_damaged_one_rebuilt(add, cache):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, "abc"))
    (entry,) = cache.iterdir()
    written = entry.stat().st_ino
    add()
    assert entry.stat().st_ino == written

    whole = entry.read_bytes()
    flipped = whole[:-99] + bytes([whole[-99] ^ 1]) + whole[-98:]
    for damaged in (b"", whole[:-1], flipped, whole.replace(b"cache 1", b"cache 0", 1)):
        entry.write_bytes(damaged)
        add()
        assert entry.read_bytes() != damaged


@needs_device
def test_a_cache_that_cannot_be_written_is_no_error(add, cache):
    cache.touch()
    add()
    assert cache.read_bytes() == b""


@needs_device
def test_tuning_stores_a_choice_that_later_loads_take(cli, save_onnx, cache):
    inputs = {"a": ("float32", [40, 24]), "b": ("float32", [24, 32])}
    nodes = [helper.make_node("MatMul", ["a", "b"], ["y"])]
    model = save_onnx(nodes, inputs, {"y": ("float32", [40, 32])})
    assert "steps after" in cli("tune", model)
    (entry,) = (file for file in cache.iterdir() if b"\ntiling " in file.read_bytes()[:60])
    choice = entry.read_text().splitlines()[-1]
    flags = ("--backend", "opencl", "--runs", 1, "--plan", "--json")
    assert json.loads(cli("bench", model, *flags))["plan"][0]["kernel"].endswith(choice)


@needs_device
def test_tuning_heeds_the_timeout(cli, arithmetic, cache):
    assert "timeout" in cli.error("tune", arithmetic, "--timeout", 1e-9)
