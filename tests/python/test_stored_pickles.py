"""Pickles that release de98752 wrote, of each kind, beside what that release answered.

Each file in pickles/ holds (model, inputs, outputs). Never write one again: add a file for a new
version of the format.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).with_name("pickles")
# The pickle of a model with external weights has its absolute path. This one leads to whatever the
# current folder is.
EXTERNAL = "v1_external"


@pytest.mark.parametrize("name", ["v1_onnx", "v1_tflite", EXTERNAL, "v1_built"])
def test_a_stored_pickle_gives_the_answers_of_its_release(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    model, inputs, expected = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    outputs = model.run(inputs)
    assert list(outputs) == list(expected)
    for key, want in expected.items():
        assert outputs[key].dtype == want.dtype
        np.testing.assert_allclose(outputs[key], want, rtol=1e-5, atol=1e-5, err_msg=key)
