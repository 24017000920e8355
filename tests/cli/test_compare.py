import json

import numpy as np
import pytest

import fuselet


def test_backends_that_agree_succeed(cli, demo):
    text = cli("compare", demo / "shapes.onnx", "-i", demo / "star.png", "--all")
    assert "from conv1 (Conv)" in text
    assert 'output "scores" of the fused model' in text
    assert text.splitlines()[-1].startswith("All ")


def test_the_first_tensor_beyond_the_bound_is_named(cli, cancelling):
    result = cli.start("compare", cancelling)
    assert result.returncode == 3
    assert 'The first is "rest", from subtract (Sub)' in result.stdout
    found = json.loads(cli.start("compare", cancelling, "--json", "--all").stdout)
    assert (found["bound"], found["differing"], found["first"]["name"]) == (1e-4, 1, "rest")
    assert [each["name"] for each in found["tensors"]] == ["a", "b", "c", "rest", "y", "y"]
    assert cli("compare", cancelling, "--bound", 100).startswith("All 6 ")


def test_the_number_of_threads_changes_no_bit(cli, cancelling):
    assert "largest error is 0," in cli(
        "compare", cancelling, "--against", "cpu,threads=1", "--bound", 0
    )


def test_python_finds_the_same_errors(cli, cancelling, npy):
    x = np.linspace(-1, 1, 999, dtype=np.float32)
    found = json.loads(cli.start("compare", cancelling, "-i", npy(x), "--json", "--all").stdout)
    errors = [each.error for each in fuselet.compare(cancelling, {"x": x}).tensors]
    assert [each["error"] for each in found["tensors"]] == pytest.approx(errors)


def test_the_plan_is_that_of_the_fused_model(cli, demo):
    command = ("compare", demo / "shapes.onnx", "--plan")
    assert "conv1 (Conv) + relu1 (Relu)" in cli(*command)
    assert "relu1 (Relu)" in json.loads(cli(*command, "--json"))["plan"][0]["nodes"]


@pytest.mark.parametrize("side", ["abacus", "threads=two", "threads=", "threads=99999999999"])
def test_a_wrong_side_is_named(cli, cancelling, side):
    assert side in cli.error("compare", cancelling, "--against", side)


def test_an_inner_tensor_can_be_saved(cli, cancelling, npy):
    outputs = json.loads(cli("run", cancelling, "-i", npy([-2] * 999), "--tensor", "a", "--json"))
    assert outputs["outputs"]["a"]["values"] == [2] * 999
