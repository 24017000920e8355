"""Small models that rebuild faults which users reported against other engines."""

import json

import numpy as np
import pytest

import fuselet
from oracle import data

pytestmark = pytest.mark.shared_data

CASES = sorted(path.parent for path in data.FOLDER.glob("cases/*/case.json"))


def test_the_cases_are_there():
    assert len(CASES) >= 40


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_a_reported_fault_is_absent(folder, backend):
    case = json.loads((folder / "case.json").read_text())
    (path,) = folder.glob("model.*")
    inputs = dict(np.load(folder / "inputs.npz"))
    if case.get("expect_error"):
        with pytest.raises(fuselet.Error) as error:
            fuselet.load(path, backend=backend).run(inputs)
        assert "not supported" not in str(error.value)
        return
    outputs = fuselet.load(path, backend=backend).run(inputs)
    expected = dict(np.load(folder / "expected.npz"))
    assert outputs.keys() == expected.keys()
    for name, want in expected.items():
        assert (outputs[name].dtype, outputs[name].shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(
            outputs[name].astype(float), want.astype(float), rtol=case["rtol"], atol=case["atol"]
        )
