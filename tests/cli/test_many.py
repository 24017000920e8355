import contextlib
import json
import os
import pty
import shutil
import subprocess

import numpy as np
import pytest


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def folder(tmp_path, npy):
    (tmp_path / "in/deep").mkdir(parents=True)
    for value, name in enumerate(["a.npy", "b é.npy", "deep/a.npy", ".hidden.npy"]):
        npy([value], f"in/{name}")
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (["-i", "{}"], [0, 1, 2]),
        (["{}"], [0, 1, 2]),
        (["-i", "x={}/*.npy"], [0, 1]),
        (["-i", "{}/b é.npy", "{}/a.npy"], [1, 0]),
        (["{}/deep", "{}/a.npy"], [2, 0]),
    ],
)
def test_each_file_gives_a_line(cli, identity, folder, arguments, values):
    lines = lines_of(cli("run", identity([1]), *(word.format(folder) for word in arguments)))
    assert [line["outputs"]["y"]["values"] for line in lines] == [[value] for value in values]
    assert [np.load(line["file"])[0] for line in lines] == values


def test_a_bad_file_is_reported_and_the_rest_still_run(cli, identity, folder, npy):
    (folder / "aa.txt").write_text("notes")
    npy([1, 2], "in/ab.npy")
    result = cli.start("run", identity([1]), "-i", folder)
    lines = lines_of(result.stdout)
    assert ["outputs" in line for line in lines] == [True, False, False, True, True]
    assert "not an .npy" in lines[1]["error"]
    assert "shape" in lines[2]["error"]
    assert result.returncode == 1
    assert all(text in result.stderr for text in ["aa.txt", "ab.npy", "2 of 5 files failed"])
    assert "\r" not in result.stderr


def test_one_input_may_stay_while_another_takes_turns(cli, arithmetic, npy, tmp_path):
    (tmp_path / "in").mkdir()
    npy([[1, 2, 3]], "in/first.npy")
    fixed = npy([[10, 10, 10]])
    (line,) = lines_of(cli("run", arithmetic, "-i", f"a={tmp_path / 'in'}", "-i", fixed))
    assert line["outputs"]["difference"]["values"] == [9, 8, 7]
    assert "is missing" in cli.error("run", arithmetic, "-i", tmp_path / "in")
    assert "only one" in cli.error("run", arithmetic, "-i", tmp_path, "-i", tmp_path)


def test_files_of_one_name_are_saved_apart_and_never_read_back(cli, identity, folder):
    for _ in range(2):
        lines = lines_of(cli("run", identity([1]), folder, "-o", folder / "out"))
        assert [np.load(line["outputs"]["y"]["file"])[0] for line in lines] == [0, 1, 2]


def test_labels_are_ranked(cli, demo, tmp_path):
    shutil.copy(demo / "star.png", tmp_path)
    (line,) = lines_of(cli("run", demo / "shapes.onnx", tmp_path, "--labels", demo / "labels.txt"))
    assert line["outputs"]["scores"]["labels"][0][0]["label"] == "star"


@pytest.mark.parametrize(("name", "cause"), [("", "has no files"), ("*.png", "no file matches")])
def test_finding_nothing_is_an_error(cli, identity, tmp_path, name, cause):
    assert cause in cli.error("run", identity([1]), "-i", tmp_path / name)


def test_a_terminal_shows_progress(build, identity, folder):
    reader, terminal = pty.openpty()
    command = [build / "bin/fuselet", "run", identity([1]), folder]
    assert len(lines_of(subprocess.check_output(command, stderr=terminal))) == 3
    os.close(terminal)
    # A terminal hands its text over in parts, and then raises EIO since no writer is left.
    shown = b""
    with contextlib.suppress(OSError):
        while part := os.read(reader, 4096):
            shown += part
    os.close(reader)
    assert b"2/3 files" in shown


def test_only_run_takes_a_folder(cli, identity, folder):
    assert "Is a directory" in cli.error("bench", identity([1]), "-i", folder)
