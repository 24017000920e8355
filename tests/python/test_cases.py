"""Small models that rebuild faults which users reported against other engines, or we had."""

import json
from itertools import product

import numpy as np
import pytest

import fuselet
from oracle import data

pytestmark = pytest.mark.shared_data("cases")

CASES = sorted(path.parent for path in data.FOLDER.glob("cases/*/case.json"))
ONCE_WRONG = sorted(path.parent for path in data.FOLDER.glob("wrong-answers/*/case.json"))


REFUSALS = sorted(path.parent for path in data.FOLDER.glob("refusals/*/case.json"))
CASES += REFUSALS


def test_the_cases_are_there():
    assert len(REFUSALS) >= 20
    assert len(CASES) >= 40
    assert len(ONCE_WRONG) >= 18


@pytest.mark.parametrize(
    ("folder", "backend"),
    [*product(CASES, ["reference", "cpu"]), *product(ONCE_WRONG, ["reference", "cpu", "opencl"])],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_reported_fault_is_absent(folder, backend):
    case = json.loads((folder / "case.json").read_text())
    (path,) = folder.glob("model.*")
    inputs = dict(np.load(folder / "inputs.npz"))
    if case.get("expect_error"):
        with pytest.raises(fuselet.Error) as error:
            fuselet.load(path, backend=backend).run(inputs)
        assert "not supported" not in str(error.value)
        return
    if case.get("may_refuse") and fuselet.inspect(path).missing:
        with pytest.raises(fuselet.Error, match="not supported"):
            fuselet.load(path, backend=backend)
        return
    outputs = fuselet.load(path, backend=backend).run(inputs)
    expected = dict(np.load(folder / "expected.npz"))
    assert outputs.keys() == expected.keys()
    for name, want in expected.items():
        assert (outputs[name].dtype, outputs[name].shape) == (want.dtype, want.shape)
        wide = np.promote_types(want.dtype, float)
        np.testing.assert_allclose(
            outputs[name].astype(wide), want.astype(wide), rtol=case["rtol"], atol=case["atol"]
        )
