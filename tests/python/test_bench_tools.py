"""The oracle and the benchmark must themselves be right, or they would pass anything."""

import math
import os
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx import helper

import fuselet
import pages
import table
from changing_shapes import deal
from changing_workloads import ChangingWorkload, changing
from measures import Method
from oracle import data
from oracle.agreement import Oracle, relative_error
from results import GROWN, LITERT, ONNX_RUNTIME, OPENVINO, OURS, REPEAT, Record, Result
from summaries import Summary, summaries
from workloads import Workload


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        (np.float32([3, 5]), np.float32([3, 4]), 0.2),
        (np.int8([-125, -123]), np.int8([-125, -124]), 0.2),
        (np.uint8([3, 3]), np.uint8([3, 4]), 0.2),
        (np.float32([0, np.nan, np.inf]), np.float32([0, np.nan, np.inf]), 0),
        (np.float32([1]), np.float32([0]), math.inf),
        (np.float32([np.nan]), np.float32([1]), math.inf),
        (np.float32([[1]]), np.float32([1]), math.inf),
        (np.float64([1]), np.float32([1]), math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(actual, expected) == pytest.approx(error)


def test_the_oracle_holds_a_float_model_to_its_bound(identity):
    ones = np.ones(4, np.float32)
    oracle = Oracle(identity([4]), {"x": ones})
    assert oracle.faults({"y": ones + 0.9e-4}) == []
    assert "past the bound" in oracle.faults({"y": ones + 1.1e-4})[0]
    assert oracle.faults({}) == ["y is missing"]


@pytest.fixture
def record():
    rounds = {OURS: [0.001, 0.002, 0.004], LITERT: [0.004, 0.002, 0.016], OPENVINO: [0.001] * 3}
    results = [
        Result("a<", LITERT, rounds, wrong=[OPENVINO]),
        Result("b", LITERT, {OURS: [0.1], LITERT: [0.8]}),
    ]
    return Record("Conditions.", {"1 thread": results})


def test_the_table_takes_the_median_of_the_rounds_ratios(record):
    assert table.table(record.tables["1 thread"], table.SPEED).splitlines()[2:5] == [
        r"| a< | 2.00 | 4.00 | 1.00\* | 4.00x | 0.50x |",
        "| b | 100 | 800 | - | 8.00x | 8.00x |",
        "| **Geometric mean** |  |  |  | 5.66x | 2.00x |",
    ]


def test_a_wrong_peer_still_counts_as_the_fastest(record):
    (summary,) = summaries("suite", record)
    assert summary == Summary(summary.name, pytest.approx(2), 0.5, "a<")


def test_the_worst_growth_is_the_largest():
    results = [Result(str(time), LITERT, {OURS: [1], GROWN: [time]}) for time in (9, 12)]
    (summary,) = summaries("scaling", Record("", {"1 thread": results}))
    assert summary.worst == 12


@pytest.mark.parametrize("failure", [{"wrong": [OURS]}, {"rounds": {LITERT: [1]}}])
def test_a_part_has_no_summary_once_fuselet_fails_on_a_model(record, failure):
    assert table.summary({"suite": record}).endswith("| 2.00x | 0.50x | a< |")
    vars(record.tables["1 thread"][1]).update(failure)
    assert table.summary({"suite": record}).endswith("| Fuselet failed |  |  |")


def test_the_headline_needs_all_its_parts_from_one_run(record, tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text(before := (data.ROOT / "README.md").read_text())
    pages.publish_headline(tmp_path, {"suite": record})
    assert readme.read_text() == before
    pages.publish_headline(tmp_path, dict.fromkeys(pages.HEADLINE_PARTS, record))
    assert "against the fastest peer | 2.00x | 0.50x | a< |" in readme.read_text()


def test_each_part_and_setting_rewrites_only_its_own_section(record, tmp_path):
    (tmp_path / "docs").mkdir()
    page = tmp_path / pages.PAGE
    page.write_text((data.ROOT / pages.PAGE).read_text())

    def outside(name):
        begin, end = pages.markers(name)
        return page.read_text().partition(begin)[0], page.read_text().partition(end)[2]

    before = outside("suite")
    pages.publish(tmp_path, "suite", [], record)
    assert outside("suite") == before
    assert table.section("suite", record) in page.read_text()
    assert {"a<", "0.50", "8.00", "2.00"} <= set(
        ElementTree.parse(tmp_path / pages.CHART).getroot().itertext()
    )

    for conditions in ("Stale.", "Fresh."):
        pages.publish(tmp_path, "suite", ["some_tier"], Record(conditions, record.tables))
    assert [page.read_text().count(word) for word in ("Conditions.", "Stale.", "Fresh.")] == [
        1,
        0,
        1,
    ]


@pytest.mark.shared_data
def test_open_extents_grow_tenfold(identity):
    def grown_shapes(shape):
        model = identity(shape)
        grown = Workload(model).grown_inputs(fuselet.load(model).inputs)
        return {what: inputs["x"].shape for what, inputs in grown.items()}

    shapes = grown_shapes(["batch", 3, "height", "width"])
    assert shapes == {"batch": (10, 3, 128, 128), "pixels": (1, 3, 256, 640)}
    assert grown_shapes([1, 4]) == {}


@pytest.mark.shared_data
def test_the_benchmark_reports_and_saves_each_part(build, arithmetic, tmp_path):
    command = [sys.executable, data.ROOT / "bench/peers.py", "others", "start", "scaling"]
    command += [arithmetic, "--rounds", "1", "--results", tmp_path]
    environment = os.environ | {"PYTHONPATH": str(build / "python")}
    printed = subprocess.check_output(command, env=environment, text=True)
    assert (printed.count("\n| model |"), printed.count("\n| model, batch |")) == (3, 1)
    assert subprocess.check_output([*command, "--saved"], env=environment, text=True) == printed


@pytest.mark.parametrize(("timed_calls", "rounds_of_each"), [(2, [3, 3, 1]), (50, [1] * 7)])
def test_no_process_sees_a_shape_twice(timed_calls, rounds_of_each):
    processes = list(deal([(length,) for length in range(10)], timed_calls, 7))
    assert [len(rounds) for rounds in processes] == rounds_of_each
    for rounds in processes:
        assert {len(calls) for calls in rounds} == {min(timed_calls + 1, 10)}
        seen = [extents for calls in rounds for extents in calls]
        assert len(set(seen)) == len(seen)


def test_changing_shapes_have_their_own_columns():
    rounds = {OURS: [0.002], REPEAT: [0.0016], ONNX_RUNTIME: [0.003]}
    memory = {OURS: 5 << 20, ONNX_RUNTIME: 9 << 20}
    results = [Result("a", ONNX_RUNTIME, rounds, shapes=40, plans=2, added_bytes=memory)]
    assert table.changing_table(results).splitlines()[2:] == [
        "| a | 2.00 | 3.00 | 1.50x | 1.25x | 40 | 2 | 5 | 9 |"
    ]


def three_values(_, length):
    return {"x": np.ones(length, np.float32), "y": np.ones(3, np.float32)}


def test_a_shape_that_cannot_run_fails_the_benchmark(save_onnx):
    inputs = {"x": ("float32", ["n"]), "y": ("float32", [3])}
    model = save_onnx([helper.make_node("Add", ["x", "y"], ["z"])], inputs, {"z": inputs["y"]})
    workload = ChangingWorkload("sum", model, (range(2, 5),), three_values)
    assert Method([1], rounds=1, peers=False).changing(workload).failed()


@pytest.mark.shared_data
def test_each_call_of_a_changing_workload_has_shapes_of_its_own(tmp_path):
    # The other three read their vocabularies from beside the downloaded models.
    for workload in changing(tmp_path)[3:]:
        calls = map(workload.inputs, workload.all_extents())
        shapes = {tuple(array.shape for array in inputs.values()) for inputs in calls}
        assert len(shapes) == len(workload.all_extents()), workload.name


@pytest.mark.shared_data
def test_the_benchmark_times_changing_shapes_beside_onnx_runtime(build, tmp_path):
    command = [sys.executable, data.ROOT / "bench/peers.py", "shapes", "ppocr_v2_cls_f32"]
    command += ["--rounds", "2", "--results", tmp_path]
    environment = os.environ | {"PYTHONPATH": str(build / "python")}
    assert "| ppocr_v2_cls_f32 |" in subprocess.check_output(command, env=environment, text=True)
    (result,) = Record.load(tmp_path / "shapes-named.json").tables["1 thread"]
    assert [len(result.rounds[name]) for name in (OURS, REPEAT, ONNX_RUNTIME)] == [2, 2, 2]
    assert 1 <= result.plans <= result.shapes
    assert min(result.added_bytes[OURS], result.added_bytes[ONNX_RUNTIME]) > 0
