"""No output of a command replaces a file that the command reads."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

READ = ["model.onnx", "weights", "constant", "x.npy"]


@pytest.fixture(autouse=True)
def folder(save_onnx, npy, tmp_path, monkeypatch):
    """The working folder, with a model whose external data is in two files, and what it takes."""
    ones = np.ones(3, np.float32)
    nodes = [
        helper.make_node("Constant", [], ["c"], value=numpy_helper.from_array(ones, "constant")),
        helper.make_node("Sum", ["x", "c", "weights"], ["y"]),
    ]
    model = onnx.load(save_onnx(nodes, {"x": ("float32", [3])}, {"y": ("float32", [3])}))
    model.graph.initializer.append(numpy_helper.from_array(ones, "weights"))
    monkeypatch.chdir(tmp_path)
    external = {"all_tensors_to_one_file": False, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, **external)
    npy([1, 2, 3])
    (tmp_path / "labels.txt").write_text("a\nb\nc\n")
    return tmp_path


@pytest.fixture
def refused(cli, folder):
    """The message of a command that must fail, and leave the folder as it was."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def run(*arguments):
        before = contents()
        message = cli.error(*arguments)
        assert contents() == before
        return message

    return run


@pytest.mark.parametrize("flag", ["--report", "--trace"])
@pytest.mark.parametrize("name", READ)
def test_bench_refuses_before_it_times_anything(refused, flag, name):
    message = refused("bench", "model.onnx", "-i", "x=x.npy", "--seconds", 86400, flag, name)
    assert "would overwrite" in message
    assert name in message


@pytest.mark.parametrize("spelling", ["soft", "hard", "here/model.onnx", "{}/./model.onnx"])
def test_links_and_other_spellings_are_seen_through(refused, folder, spelling):
    (folder / "soft").symlink_to("model.onnx")
    (folder / "here").symlink_to(".")
    os.link(folder / "model.onnx", folder / "hard")
    other = spelling.format(folder)
    assert "would overwrite the model" in refused("bench", "model.onnx", "--report", other)
    assert "would overwrite the model" in refused("bench", other, "--report", "model.onnx")


def test_a_trace_and_a_report_need_a_file_each(refused):
    assert "both" in refused("bench", "model.onnx", "--trace", "out", "--report", "./out")


@pytest.mark.parametrize("output", [".", "missing/.."])
def test_run_keeps_an_input_that_has_an_outputs_name(refused, npy, output):
    npy([1, 2, 3], "y.npy")
    assert "would overwrite the input y.npy" in refused(
        "run", "model.onnx", "-i", "y.npy", "-o", output
    )


@pytest.mark.parametrize("name", [*READ, "labels.txt"])
def test_run_keeps_each_file_that_an_output_links_to(refused, folder, name):
    (folder / "y.npy").symlink_to(name)
    command = ("run", "model.onnx", "-i", "x.npy", "--labels", "labels.txt", "-o", ".")
    assert "would overwrite" in refused(*command)


def test_many_files_are_all_checked_before_the_first_runs(refused, folder, npy):
    (folder / "out/x.npy").mkdir(parents=True)
    inputs = [npy([1, 2, 3], name) for name in ["first.npy", "x.npy", "out/x.npy/y.npy"]]
    assert "would overwrite the input" in refused("run", "model.onnx", *inputs, "-o", "out")


def test_an_earlier_output_is_replaced(cli, npy):
    npy([0], "y.npy")
    cli("run", "model.onnx", "-i", "x.npy", "-o", ".")
    assert np.load("y.npy").tolist() == [3, 4, 5]
