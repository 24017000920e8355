"""Fixtures for the tests of the command and the Python package, both taken from the build tree."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from onnx import helper

from corpus import Corpus
from oracle import data
from oracle.nnapi import Library

BUILD = Path(os.environ.get("FUSELET_BUILD_DIR", data.ROOT / "build/release")).resolve()
sys.path.insert(0, str(BUILD / "python"))

os.environ.setdefault("FUSELET_CACHE_DIR", str(BUILD / "cache"))
# Each library reads its variable when it starts, which no test module has made it do yet.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "shared_data(folder): needs that folder of the test data")
    config.addinivalue_line("markers", "footprint: size or dependencies, which sanitizers add to")


def pytest_runtest_setup(item):
    if marker := item.get_closest_marker("shared_data"):
        folder = data.FOLDER.joinpath(*marker.args or ["models"])
        if not folder.is_dir():
            pytest.skip(f"{folder} is absent: see docs/building.md#test-data")


class Command:
    def start(self, *arguments):
        command = [BUILD / "bin/fuselet", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def __call__(self, *arguments):
        """Standard output, of a command that must succeed."""
        result = self.start(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def error(self, *arguments):
        """Standard error, of a command that must fail without a signal or a result."""
        result = self.start(*arguments)
        assert (result.returncode, result.stdout) == (1, ""), result.stderr
        return result.stderr


@pytest.fixture(scope="session", autouse=True)
def seeds_for_the_fuzzers():
    with pytest.MonkeyPatch.context() as patch:
        if folder := os.environ.get("FUSELET_FUZZ_SEEDS"):
            corpus = Corpus(folder)
            corpus.keep_cases_that_are_no_files()
            corpus.watch(patch, importlib.import_module("fuselet"), Library, Command)
        yield


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def cli():
    return Command()


@pytest.fixture(scope="session")
def demo():
    return data.ROOT / "examples/shapes"


@pytest.fixture(scope="session")
def save_onnx(tmp_path_factory):
    """Saves a model whose inputs and outputs map names to (dtype, shape)."""

    def declare(tensors):
        return [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(d)), shape)
            for name, (d, shape) in tensors.items()
        ]

    def save(nodes, inputs, outputs):
        graph = helper.make_graph(nodes, "test", declare(inputs), declare(outputs))
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        path = tmp_path_factory.mktemp("model") / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    return save


@pytest.fixture(scope="session")
def identity(save_onnx):
    """Makes a model whose outputs are its input, which shows what the model was given."""

    def make(shape, dtype="float32", source="x", targets=("y",)):
        nodes = [helper.make_node("Identity", [source], [target]) for target in targets]
        return save_onnx(nodes, {source: (dtype, shape)}, dict.fromkeys(targets, (dtype, shape)))

    return make


@pytest.fixture(scope="session")
def arithmetic(save_onnx):
    """A model of two inputs and two outputs, neither pair in alphabetical order."""
    nodes = [
        helper.make_node("Add", ["b", "a"], ["sum"], "add"),
        helper.make_node("Sub", ["b", "a"], ["difference"], "subtract"),
    ]
    matrix = ("float32", ["rows", 3])
    return save_onnx(nodes, {"b": matrix, "a": matrix}, {"sum": matrix, "difference": matrix})


@pytest.fixture(scope="session")
def unsupported(save_onnx):
    """A model with two operators and a type of input that Fuselet lacks."""
    nodes = [
        helper.make_node("ImageDecoder", ["x"], ["a"]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Mine", ["b"], ["y"], domain="my.own"),
    ]
    vector = ("float32", [3])
    return save_onnx(nodes, {"words": ("O", [1]), "x": vector}, {"y": vector})


@pytest.fixture(scope="session")
def cancelling(save_onnx):
    """A model whose fourth node leaves only rounding errors, in which backends disagree."""
    nodes = [
        helper.make_node("Abs", ["x"], ["a"], "abs"),
        helper.make_node("Exp", ["a"], ["b"], "exp"),
        helper.make_node("Log", ["b"], ["c"], "log"),
        helper.make_node("Sub", ["c", "a"], ["rest"], "subtract"),
        helper.make_node("Add", ["rest", "x"], ["y"], "add"),
    ]
    return save_onnx(nodes, {"x": ("float32", [999])}, {"y": ("float32", [999])})


@pytest.fixture(params=["missing", "empty", "cut_off", "foreign", "folder"])
def bad_model(request, tmp_path, demo):
    """A path that is no model, and a pattern for the cause that the message must name."""
    path = tmp_path / "model.onnx"
    match request.param:
        case "missing":
            return path, "No such file"
        case "folder":
            path.mkdir()
            return path, "directory|folder"
        case "empty":
            path.touch()
            return path, r"\bis empty"
        case "cut_off":
            path.write_bytes((demo / "shapes.onnx").read_bytes()[:5000])
            return path, "cut off|cut short"
        case "foreign":
            path.write_bytes((demo / "star.png").read_bytes())
            return path, "TFLite.*ONNX"
