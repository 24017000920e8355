"""Models that work, but not with 1 for their open extents."""

import json
import re

import numpy as np
import pytest
from onnx import helper

from tflite.builder import VALID, Model, Op, Tensor, ints, options, result


@pytest.fixture(scope="module")
def pooling(save_onnx):
    node = helper.make_node("MaxPool", ["x"], ["y"], "pool", kernel_shape=[3, 3])
    shape = ["batch", 3, "height", "width"]
    return save_onnx([node], {"x": ("float32", shape)}, {"y": ("float32", None)})


@pytest.fixture(scope="module")
def framing(tmp_path_factory):
    """Averages frames of 400 samples. Its placeholder for the sound's shape is [1, 1]."""
    sound = Tensor(np.zeros((1, 1), np.float32), name="x", fields={"shapeSignature": [1, -1]})
    column = result()
    window = options(
        "Pool2D", padding=VALID, strideH=160, strideW=1, filterHeight=400, filterWidth=1
    )
    ops = [
        Op("RESHAPE", [sound, ints([1, -1, 1, 1])], [column]),
        Op("AVERAGE_POOL_2D", [column], [result()], window),
    ]
    path = tmp_path_factory.mktemp("framing") / "model.tflite"
    path.write_bytes(Model(ops).bytes())
    return path


@pytest.fixture(scope="module")
def halving(save_onnx):
    """Does not fail on a single pixel, but leaves nothing of it."""
    node = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[2, 2], strides=[2, 2])
    return save_onnx([node], {"x": ("float32", [1, 3, "h", "w"])}, {"y": ("float32", None)})


@pytest.fixture(scope="module")
def reshaping(save_onnx):
    """Works only if its input has 77 elements."""
    nodes = [
        helper.make_node("Constant", [], ["shape"], value_ints=[7, 11]),
        helper.make_node("Reshape", ["x", "shape"], ["y"], "fold"),
    ]
    return save_onnx(nodes, {"x": ("float32", [1, "n"])}, {"y": ("float32", [7, 11])})


def test_inspect_names_the_open_extents_and_plans_for_larger_ones(cli, pooling):
    text = cli("inspect", pooling)
    assert "x: float32 [batch, 3, height, width]" in text
    assert re.search(r"^planned for +x: \[1, 3, 256, 256\]", text, re.M)
    found = json.loads(cli("inspect", pooling, "--json"))
    assert (found["error"], found["needs_shape"]) == (None, None)
    assert found["inputs"][0]["axis_names"] == ["batch", "", "height", "width"]
    assert "pool (MaxPool)" in [node for step in found["plan"] for node in step["nodes"]]


def test_inspect_passes_over_extents_that_leave_nothing_to_compute(cli, halving):
    assert json.loads(cli("inspect", halving, "--json"))["planned_shapes"] == {
        "x": [1, 3, 256, 256]
    }


def test_inspect_finds_no_fault_in_a_placeholder(cli, framing):
    assert "x: float32 [1, ?], by default [1, 1]" in cli("inspect", framing)
    found = json.loads(cli("inspect", framing, "--json"))
    assert (found["error"], found["planned_shapes"]) == (None, {"x": [1, 1024]})


def test_inspect_asks_for_a_shape_that_it_cannot_guess(cli, reshaping):
    assert re.search("^no plan .*--shape", cli("inspect", reshaping), re.M)
    found = json.loads(cli("inspect", reshaping, "--json"))
    assert (found["error"], found["plan"]) == (None, None)
    assert "fold (Reshape)" in found["needs_shape"]
    assert json.loads(cli("inspect", reshaping, "--json", "--shape", "1x77"))["plan"] is not None
    assert re.search(r"^cannot run .*fold", cli("inspect", reshaping, "--shape", "1x5"), re.M)


def test_a_fault_that_no_extent_changes_is_still_a_fault(cli, save_onnx):
    inputs = {"a": ("float32", [2]), "b": ("float32", [3]), "open": ("float32", ["n"])}
    model = save_onnx(
        [helper.make_node("Add", ["a", "b"], ["y"], "sum")], inputs, {"y": inputs["a"]}
    )
    assert re.search(r"^cannot run .*sum \(Add\)", cli("inspect", model), re.M)


@pytest.mark.parametrize("command", ["bench", "compare"])
@pytest.mark.parametrize(
    ("name", "shape"),
    [("pooling", "1x3x5x5"), ("halving", "1x3x4x4"), ("framing", "1x800"), ("reshaping", "1x77")],
)
def test_generated_inputs_that_fail_ask_for_a_shape(cli, request, command, name, shape):
    arguments = (command, request.getfixturevalue(name), *["--runs", 1] * (command == "bench"))
    assert re.search(r'open extent of "x" .* --shape x=', cli.error(*arguments))
    shaped = cli.start(*arguments, "--shape", shape)
    assert (shaped.returncode, "--shape" in shaped.stderr) == (0, False)


def test_bench_says_when_it_takes_more_than_a_batch_as_1(cli, identity):
    assert "--shape" in cli.start("bench", identity([1, "samples"]), "--runs", 1).stderr
    assert cli.start("bench", identity(["batch", 4]), "--runs", 1).stderr == ""
