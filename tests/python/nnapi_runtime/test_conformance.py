"""Android's conformance cases, under the rules of its own harness."""

import copy
import gzip
import json
import os

import numpy as np
import pytest

from oracle import data
from oracle.nnapi import CODES, DTYPES, Refused, values_of

pytestmark = pytest.mark.shared_data("nnapi")
COUNTS = {
    "V1_0": 160,
    "V1_1": 220,
    "V1_2": 2407,
    "V1_3": 1251,
    "V1_3_cts_only": 160,
    "AIDL_V2": 43,
    "AIDL_V3": 72,
}
# PoCL takes a fifth of a second for each program, so CI tries one case in so many.
OPENCL_STEP = int(os.environ.get("FUSELET_TEST_NNAPI_STEP", "97"))


def cases_of(version):
    with gzip.open(data.FOLDER / f"nnapi/cases/{version}.jsonl.gz") as lines:
        cases = [json.loads(line) for line in lines]
    assert len(cases) == COUNTS[version]
    return cases


def operations_in(case):
    return {each["name"] for each in case["operations"]}


def tolerance(case, dtype):
    graphs = [case, *case["referenced"]]
    halves = any(each["type"] == CODES["TENSOR_FLOAT16"] for g in graphs for each in g["operands"])
    if dtype.kind != "f":
        return 1, 0
    if dtype == np.float16 or halves or case["relaxed"]:
        return 5 * 2**-10, 5 * 2**-10
    return 1e-5, 5 * 2**-23


def check_draws(case, drawn):
    logits = case["operands"][case["inputs"][0]]
    rows = np.exp(values_of(logits).astype(float)).reshape(logits["dimensions"])
    for row, classes in zip(rows, drawn.reshape(len(rows), -1), strict=True):
        shares = np.bincount(classes, minlength=len(row)) / len(classes)
        np.testing.assert_allclose(
            shares, row / row.sum(), rtol=0, atol=case["multinomial_tolerance"]
        )


def check(nn, case, defined=None, devices=()):
    """Runs the case. `defined` is the model to build, if that differs."""
    expected = [case["operands"][index] for index in case["outputs"]]
    inputs = [values_of(case["operands"][index]) for index in case["inputs"]]
    outputs = [
        np.zeros(len(each["values"]), DTYPES[each["type"]]) if each["values"] else np.zeros(1, "u1")
        for each in expected
    ]
    try:
        model = nn.define(defined or case, case["referenced"])
        execution = nn.prepare(nn.compile(model, devices), inputs, outputs)
        if case["expect_failure"]:
            nn("Execution_setLoopTimeout", execution, 20_000_000)
        elif devices:  # A loop whose shapes change compiles for OpenCL in each turn.
            nn("Execution_setLoopTimeout", execution, nn.functions["_getMaximumLoopTimeout"]())
        nn("Execution_compute", execution)
    except Refused:
        if case["expect_failure"]:
            return
        raise
    assert not case["expect_failure"]
    for index, (operand, actual) in enumerate(zip(expected, outputs, strict=True)):
        if operand.get("is_ignored"):
            continue
        assert nn.output_shape(execution, index) == operand["dimensions"]
        if case.get("multinomial_tolerance"):
            check_draws(case, actual)
        elif operand["values"]:
            exact = operand["type"] == CODES["TENSOR_BOOL8"]
            atol, rtol = (0, 0) if exact else tolerance(case, actual.dtype)
            np.testing.assert_allclose(
                actual.astype(float), values_of(operand).astype(float), rtol, atol
            )


def faults(nn, cases, run):
    found = []
    for case in cases:
        try:
            with nn.scope():
                run(case)
        except (AssertionError, Refused) as fault:
            found.append(f"{case['name']}: {fault}")
    return "\n".join(found)


def with_unknown_outputs(case):
    changed = case | {"operands": copy.copy(case["operands"])}
    for index in case["outputs"]:
        operand = case["operands"][index]
        changed["operands"][index] = operand | {"dimensions": [0] * len(operand["dimensions"])}
    return changed


def as_signed(case):
    def shifted(operand):
        if operand["type"] != CODES["TENSOR_QUANT8_ASYMM"]:
            return operand
        return operand | {
            "type": CODES["TENSOR_QUANT8_ASYMM_SIGNED"],
            "zero_point": operand["zero_point"] - 128,
            "values": operand["values"] and [value - 128 for value in operand["values"]],
        }

    return case | {"operands": [shifted(each) for each in case["operands"]]}


@pytest.fixture(scope="module", params=COUNTS)
def cases(request):
    return cases_of(request.param)


def test_every_case_passes(nn, cases):
    assert not faults(nn, cases, lambda case: check(nn, case))


def test_every_case_passes_with_unknown_output_dimensions(nn, cases):
    left_out = {"RANK", "IF", "WHILE"}
    chosen = [c for c in cases if not c["expect_failure"] and not operations_in(c) & left_out]
    assert not faults(nn, chosen, lambda case: check(nn, case, with_unknown_outputs(case)))


def test_unsigned_cases_pass_as_signed(nn, cases):
    left_out = {
        "CAST",
        "HASHTABLE_LOOKUP",
        "LSH_PROJECTION",
        "PAD_V2",
        "QUANTIZED_16BIT_LSTM",
        "IF",
        "WHILE",
    }
    chosen = [c for c in cases if len(c["operations"]) == 1 and not operations_in(c) & left_out]
    signed = [changed for case in chosen if (changed := as_signed(case)) != case]
    assert not faults(nn, signed, lambda case: check(nn, case))


def test_cases_pass_on_opencl_alone_exactly_where_it_supports_them(nn, cases):
    devices = nn.devices()
    device, cpu = devices["fuselet-opencl0"], devices["fuselet-cpu"]
    alone = []

    def run(case):
        if case["expect_failure"]:
            return check(nn, case, devices=[device, cpu])
        model = nn.define(case, case["referenced"])
        assert all(nn.supported(model, len(case["operations"]), [cpu]))
        if all(nn.supported(model, len(case["operations"]), [device])):
            alone.append(case["name"])
            return check(nn, case, devices=[device])
        with pytest.raises(Refused, match="Compilation_finish"):
            nn.compile(model, [device])
        return check(nn, case, devices=[device, cpu])

    chosen = cases[::OPENCL_STEP]
    assert not faults(nn, chosen, run)
    print(f"{len(chosen)} cases pass, {len(alone)} of them on the OpenCL device alone")
