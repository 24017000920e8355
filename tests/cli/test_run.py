import re

import numpy as np
import pytest


def test_the_demo_names_its_star_and_shows_its_plan(cli, demo):
    files = ("-i", demo / "star.png", "--labels", demo / "labels.txt")
    output = cli("run", demo / "shapes.onnx", *files, "--plan", "--strict", "--threads", 2)
    score, label = output.splitlines()[1].split()
    assert label == "star"
    assert float(score) > 0.9
    assert re.search(r"cpu .* conv1 \(Conv\) \+ relu1 \(Relu\)", output)


def test_the_backend_is_chosen_by_a_flag(cli, demo):
    command = ("run", demo / "shapes.onnx", "-i", demo / "star.png", "--plan", "--backend")
    assert set(re.findall(r"^ +\d+  (\w+)", cli(*command, "reference"), re.M)) == {"reference"}
    assert "abacus" in cli.error(*command, "abacus")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_an_output_is_summarised(cli, identity, npy, dtype):
    output = cli("run", identity([2, 2], dtype), "-i", npy([[1.5, np.nan], [-3, 6]], dtype=dtype))
    assert output.splitlines() == [
        f"y: {dtype} [2, 2]",
        "  values 1.5 nan -3 6",
        "  min -3  max 6  mean 1.5",
        "  NaN in 1 of 4 values",
    ]


@pytest.mark.parametrize("inputs", [["{b}", "{a}"], ["a={a}", "b={b}"], ["{a}", "b={b}"]])
def test_files_go_to_inputs_by_name_then_in_order(cli, arithmetic, npy, tmp_path, inputs):
    files = {"a": npy([[1, 2, 3]], "a=1.npy"), "b": npy([[10, 20, 30]], "b.npy")}
    flags = [word for text in inputs for word in ("-i", text.format(**files))]
    cli("run", *flags, arithmetic, "-o", tmp_path / "new/folder")
    assert np.load(tmp_path / "new/folder/sum.npy").tolist() == [[11, 22, 33]]
    assert np.load(tmp_path / "new/folder/difference.npy").tolist() == [[9, 18, 27]]


def test_an_input_name_may_hold_an_equals_sign(cli, identity, npy):
    assert "values 7" in cli("run", identity([1], source="k=v"), "-i", f"k=v={npy([7])}")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (["{}"], 'input "a" is missing'),
        (["{}", "{}", "{}"], "too many"),
        (["a={}", "a={}"], 'input "a" is given twice'),
        (["c={}", "{}"], 'no input "c"; it takes "b" (float32 [rows, 3]), "a"'),
        (["{}", "absent.npy"], "absent.npy: No such file"),
    ],
)
def test_wrong_inputs_are_named(cli, arithmetic, npy, inputs, cause):
    flags = [word for text in inputs for word in ("-i", text.format(npy([[1, 2, 3]])))]
    assert cause in cli.error("run", arithmetic, *flags)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_bad_model_is_refused_with_its_cause(cli, bad_model, command):
    path, cause = bad_model
    message = cli.error(command, path)
    assert str(path) in message
    assert re.search(cause, message.replace(str(path), ""))


def test_output_names_neither_leave_the_folder_nor_collide(cli, identity, npy, tmp_path):
    names = ["../up", "a/b", "a_b", "A_B", "a_b_2", "..", "-f", "x" * 300, "x" * 301]
    result = cli.start("run", identity([1], targets=names), "-i", npy([1]), "-o", tmp_path / "out")
    assert {path.name for path in tmp_path.iterdir()} == {"x.npy", "out"}
    assert len({path.name.lower() for path in (tmp_path / "out").iterdir()}) == len(names)
    for name, stem in {"../up": "_._up", "a_b": "a_b", "a_b_2": "a_b_2", "-f": "_f"}.items():
        assert f'wrote "{name}" to {tmp_path}/out/{stem}.npy' in result.stderr


def test_a_failed_write_is_reported_and_leaves_nothing_behind(cli, identity, npy, tmp_path):
    (tmp_path / "out/y.npy").mkdir(parents=True)
    command = ("run", identity([1]), "-i", npy([1]), "-o")
    assert "cannot write" in cli.error(*command, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["y.npy"]
    assert "cannot create the folder" in cli.error(*command, tmp_path / "x.npy/out")


def test_one_output_may_go_to_a_file(cli, identity, npy, tmp_path):
    cli("run", identity([1]), "-i", npy([7]), "-o", tmp_path / "out.npy")
    assert np.load(tmp_path / "out.npy").tolist() == [7]


def test_names_cannot_drive_the_terminal(cli, identity, npy):
    output = cli("run", identity([1], targets=["{}\x1b[2J\x9b\n"]), "-i", npy([1]))
    assert output.startswith(r"{}\x1b[2J\u009b\x0a: float32 [1]")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Subcommands"),
        (["fly"], "fly"),
        (["run"], "MODEL"),
        (["run", "model", "--threads", 0], "--threads"),
        (["bench", "model", "--runs", 0], "--runs"),
    ],
)
def test_a_wrong_command_line_exits_with_two(cli, arguments, cause):
    result = cli.start(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_help_states_the_scaling_and_version_the_tier(cli):
    assert "default to what the model's file states" in cli("run", "--help")
    assert re.fullmatch(r"fuselet \d+\.\d+\.\d+ \(\S+\)\n", cli("--version"))


def test_a_limit_and_a_timeout_are_flags(cli, demo):
    command = ("run", demo / "shapes.onnx", "-i", demo / "star.png")
    assert "(max_nodes)" in cli.error(*command, "--limit", "max_rank=9", "--limit", "max_nodes=3")
    assert 'no limit "size"' in cli.error(*command, "--limit", "size=3")
    assert "timeout" in cli.error(*command, "--timeout", 1e-9)
