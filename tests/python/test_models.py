"""Trained public models, against the engines of their own formats."""

import functools

import pytest

import fuselet
from oracle import data
from oracle.agreement import Oracle
from oracle.inputs import SAMPLES, make_inputs

pytestmark = [
    pytest.mark.shared_data,
    pytest.mark.parametrize("path", data.CORE_MODELS, ids=lambda path: path.stem),
]


@functools.cache
def case(path, sample):
    inputs = make_inputs(path, sample)
    return inputs, Oracle(path, inputs)


# The reference backend is slow, so it sees one sample.
@pytest.mark.parametrize(
    ("backend", "sample"), [("reference", 0), *(("cpu", sample) for sample in range(SAMPLES))]
)
def test_a_model_agrees_with_its_own_engine(path, backend, sample):
    inputs, oracle = case(path, sample)
    outputs = fuselet.load(path, backend=backend).run(inputs)
    assert list(outputs) == list(oracle.plain)
    assert oracle.faults(outputs) == []


def test_no_step_falls_back_from_the_cpu(path):
    plan = fuselet.load(path).plan()
    assert plan
    assert [step for step in plan if step.backend != "cpu" or step.reason] == []
