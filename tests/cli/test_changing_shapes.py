"""Ranges in --shape, and what the command shows of planning and binding."""

import json
import re

import pytest
from onnx import helper


def bench(cli, model, *flags):
    return json.loads(cli("bench", model, "--json", *flags))


@pytest.fixture(scope="module")
def product(save_onnx):
    """Multiplies [rows, 3] by [3, 5], which is 15 multiply-adds for each row."""
    weights = helper.make_tensor("w", 1, [3, 5], range(15))
    nodes = [
        helper.make_node("Constant", [], ["w"], value=weights),
        helper.make_node("MatMul", ["x", "w"], ["y"], "product"),
    ]
    return save_onnx(nodes, {"x": ("float32", ["rows", 3])}, {"y": ("float32", ["rows", 5])})


@pytest.mark.parametrize(
    ("shape", "count"),
    [("2..13x3", 12), ("2..4x10..13", 12), ("2..9x2..9", 8), ("8..39:8x2", 4), ("0..1x2", 2)],
)
def test_timing_ends_when_every_shape_has_run_once(cli, identity, shape, count):
    report = bench(cli, identity(["a", "b"]), "--shape", shape, "--seconds", 100)
    assert (report["shapes"], report["runs"]) == (count, count - 1)


@pytest.mark.parametrize("fails_at", range(10, 22))
def test_every_value_of_a_range_is_run_and_a_failing_one_is_named(cli, save_onnx, fails_at):
    def integer(name, value):
        return helper.make_node("Constant", [], [name], value_ints=[value])

    # The index is 0, but for the one length at which it is 1000, far past the end.
    nodes = [
        *(integer("bad", fails_at), integer("far", 1000), integer("near", 0)),
        helper.make_node("Shape", ["x"], ["length"]),
        helper.make_node("Equal", ["length", "bad"], ["is_bad"]),
        helper.make_node("Where", ["is_bad", "far", "near"], ["index"]),
        helper.make_node("Gather", ["x", "index"], ["y"]),
    ]
    model = save_onnx(nodes, {"x": ("float32", ["n"])}, {"y": ("float32", [1])})
    message = cli.error("bench", model, "--shape", "x=10..21", "--seconds", 100)
    assert f"with --shape x={fails_at}: " in message


def test_equal_ranges_move_together(cli, arithmetic):
    flags = ("--seconds", 100, "--shape", "a=2..9x3", "--shape")
    assert bench(cli, arithmetic, *flags, "b=2..9x3")["shapes"] == 8
    assert "do not broadcast" in cli.error("bench", arithmetic, *flags, "b=2..8x3")


def test_more_runs_than_shapes_repeat_them_with_a_note(cli, product):
    result = cli.start("bench", product, "--json", "--shape", "20..23x3", "--runs", 9)
    report = json.loads(result.stdout)
    assert (report["shapes"], report["runs"]) == (4, 9)
    assert "only 4 shapes" in result.stderr


def test_an_image_is_resized_for_each_shape(cli, identity, demo):
    flags = ("--shape", "1x3x8x10..14", "-i", demo / "star.png", "--runs", 4)
    assert bench(cli, identity([1, 3, 8, "width"]), *flags)["shapes"] == 5


@pytest.mark.parametrize(
    "extent", ["9..2", "..9", "2..", "2...9", "2..9:0", "2..9:", "-2..9", "2..9..12", "2:3..9"]
)
def test_a_malformed_range_is_named(cli, product, extent):
    assert f'not "{extent}"' in cli.error("bench", product, f"--shape=x={extent}x3")


@pytest.mark.parametrize("shape", [f"0..{2**63 - 1}x3", "1..99999x2..99999"])
def test_too_many_shapes_are_refused(cli, product, shape):
    assert "over a billion" in cli.error("bench", product, "--shape", shape)


@pytest.mark.parametrize("command", ["run", "inspect", "compare"])
def test_only_bench_takes_a_range(cli, product, command):
    assert "only bench takes a range" in cli.error(command, product, "--shape", "2..9x3")


def test_a_repeated_shape_is_neither_planned_nor_bound_again(cli, product):
    spent = bench(cli, product, "--shape", "20x3", "--runs", 5)["preparation"]
    assert spent["first_run"]["plans"] == 1
    assert spent["first_run"]["planning_ms"] > 0
    assert spent["later_runs"] == {"plans": 0, "planning_ms": 0, "bindings": 0, "binding_ms": 0}


def test_each_new_shape_is_bound_and_every_form_of_result_shows_it(cli, product, tmp_path):
    flags = ("--shape", "100..110x3", "--runs", 10, "--profile")
    files = ("--trace", tmp_path / "trace.json", "--report", tmp_path / "page.html")
    report = bench(cli, product, *flags, *files)
    later, profile = report["preparation"]["later_runs"], report["profile"]
    assert (later["plans"], later["bindings"]) == (0, 10)
    assert min(later["binding_ms"], profile["binding_ms"]) > 0
    # The profile has ten of the eleven shapes, so their median is one of the middle two.
    assert profile["steps"][0]["multiply_adds"] in (104 * 15, 105 * 15)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert next(event["name"] for event in events if event["ph"] == "X") == "binding"
    assert re.search("All planning.*All binding", (tmp_path / "page.html").read_text())

    text = cli("bench", product, *flags)
    assert re.search(r"^planning +[\d.]+ ms for 1 plan in the first run, .* 0 plans", text, re.M)
    assert re.search(r"^binding .* [\d.]+ ms for 10 bindings in the others", text, re.M)
    assert re.search(r"^profile +[\d.]+ ms planning, [\d.]+ ms binding", text, re.M)


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "compare"])
def test_the_plan_names_the_node_that_pins_an_extent(cli, save_onnx, product, npy, command):
    # A Fourier transform is planned for its length.
    nodes = [helper.make_node("DFT", ["x"], ["y"], "spectrum")]
    model = save_onnx(nodes, {"x": ("float32", [1, "n", 1])}, {"y": ("float32", [1, "n", 2])})
    flags = ("--plan", *["--runs", 1] * (command == "bench"), "-i")
    signal = npy([[[1]] * 12])
    assert re.search(r"^pinned: .*12.* spectrum \(DFT\)", cli(command, model, *flags, signal), re.M)
    (pin,) = json.loads(cli(command, model, "--json", *flags, signal))["pins"]
    assert "spectrum (DFT)" in pin
    assert json.loads(cli(command, product, "--json", *flags, npy([[1] * 3] * 20)))["pins"] == []
