"""Trained public models inside their real engines."""

import numpy as np
import pytest

import fuselet
from oracle import data
from oracle.engines import own_engine
from oracle.inputs import make_inputs

pytestmark = pytest.mark.shared_data

MODELS = [path for path in data.MODELS + data.FIELD_MODELS if path != data.LARGE_MODEL]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_plug_in_gives_what_the_file_does_run_after_run(path):
    hosted, alone = own_engine(path)(path, plugged_in=True), fuselet.load(path)
    for sample in range(2):
        inputs = make_inputs(path, sample)
        outputs = hosted(inputs)
        for name, expected in alone.run(inputs).items():
            bound = 1e-5 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(outputs[name], expected, rtol=0, atol=bound, strict=True)
