import json

import pytest
from onnx import helper


@pytest.fixture(scope="module")
def running_sum(save_onnx):
    nodes = [
        helper.make_node("Add", ["x", "sum"], ["next"]),
        helper.make_node("Neg", ["next"], ["y"]),
    ]
    pair = ("float32", [2])
    return save_onnx(nodes, {"sum": pair, "x": pair}, {"next": pair, "y": pair})


def test_the_state_goes_from_file_to_file_and_past_a_bad_one(cli, running_sum, npy):
    files = [npy([1, 2], "a.npy"), npy([5], "b.npy"), npy([10, 20], "c.npy")]
    result = cli.start("run", running_sum, "--state", "sum=next", *files)
    first, bad, last = map(json.loads, result.stdout.splitlines())
    assert "error" in bad
    assert first["outputs"] == {"y": {"dtype": "float32", "shape": [2], "values": [-1, -2]}}
    assert last["outputs"]["y"]["values"] == [-11, -22]


def test_bench_keeps_the_state_in_the_session(cli, running_sum, npy):
    command = ("bench", running_sum, "--state", "sum=next", "--runs", 3, "-i")
    assert "3 runs" in cli(*command, npy([1, 2]))
    assert 'no input "sum"' in cli.error(*command, f"sum={npy([1, 2])}")


def test_a_wrong_pair_is_named(cli, running_sum):
    assert "abacus" in cli.error("bench", running_sum, "--state", "sum=abacus")
    for pairs, cause in [(["sum"], "INPUT=OUTPUT"), (["sum=next", "sum=y"], "given twice")]:
        result = cli.start("bench", running_sum, *(f"--state={pair}" for pair in pairs))
        assert (result.returncode, cause in result.stderr) == (2, True)
