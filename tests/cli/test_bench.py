import json
import re

import pytest


def test_text_gives_times_and_memory(cli, demo):
    output = cli("bench", demo / "shapes.onnx", "-i", demo / "star.png", "--seconds", 0)
    for line in [r"load +[\d.]+ ms", r"first run +[\d.]+ ms", r"peak memory +[\d.]+ MiB"]:
        assert re.search(line, output)
    assert re.search(r"p50 [\d.]+  p90 [\d.]+  p99 [\d.]+ .* 1 runs", output)


def test_json_gives_ordered_percentiles_and_the_plan(cli, arithmetic):
    flags = ("--runs", 30, "--threads", 2, "--backend", "reference", "--json", "--plan")
    report = json.loads(cli("bench", arithmetic, *flags))
    assert (report["runs"], report["threads"], report["backend"]) == (30, 2, "reference")
    assert min(report["load_ms"], report["first_run_ms"], report["peak_memory_bytes"]) > 0
    latencies = [report["latency_ms"][key] for key in ("min", "p50", "p90", "p99", "max")]
    assert latencies == sorted(latencies)
    nodes = {node for step in report["plan"] for node in step["nodes"]}
    assert nodes == {"add (Add)", "subtract (Sub)"}


def test_inputs_without_a_file_are_generated(cli, arithmetic, npy):
    command = ("bench", arithmetic, "--runs", 1, "--json", "-i")
    assert json.loads(cli(*command, npy([[1, 2, 3]])))["runs"] == 1
    assert "[1, 2]" in cli.error(*command, npy([[1, 2]]))


def test_shape_sizes_generated_inputs(cli, arithmetic):
    command = ("bench", arithmetic, "--runs", 1, "--shape", "a=4x3", "--shape")
    assert "1 runs" in cli(*command, "b=4x3")
    assert "[5, 3] and [4, 3] do not broadcast" in cli.error(*command, "b=5x3")


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("a=2x4", "the model expects [any, 3]"),
        ("c=2x3", "names no input"),
        ("2x3", "names no input"),
        *((f"a={bad}", "extents such as") for bad in ("2,3", "2x", "x3", "-2x3", "9" * 20)),
        ("a=4000000000x4000000000", "4000000000"),
    ],
)
def test_a_wrong_shape_is_named(cli, arithmetic, argument, cause):
    assert cause in cli.error("bench", arithmetic, "--shape", argument)


def test_shape_resizes_an_image_and_must_fit_an_array(cli, identity, demo, npy):
    command = ("run", identity(["n", 3, "h", "w"]), "--shape", "1x3x20x10", "-i")
    assert "[1, 3, 20, 10]" in cli(*command, demo / "star.png", "--mean", 0, "--std", 1)
    assert "but --shape says" in cli.error(*command, npy([[[[1]], [[2]], [[3]]]]))
