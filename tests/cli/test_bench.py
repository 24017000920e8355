import json
import re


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
