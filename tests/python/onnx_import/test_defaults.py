"""Initializers that are inputs too."""

import numpy as np
import pytest

import fuselet
from fuselet.compat import onnxruntime as stand_in
from onnx_import.harness import BACKENDS, each
from onnx_import.text import Text

SOURCE = Text("""g (float[1, 2] x, float[2, N] w) => (float[1, N] y, float[2, N] w)
    <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }""").bytes()
X = np.float32([[1, 10]])


@each("backend", *BACKENDS)
def test_a_default_serves_until_it_is_fed_and_again_afterwards(backend):
    model = fuselet.load(SOURCE, backend=backend)
    assert [each.name for each in model.inputs] == ["x"]
    assert [(each.name, each.shape) for each in model.optional_inputs] == [("w", (2, -1))]
    for w in None, np.float32([[1, 0, 2], [0, 1, 2]]), None, np.ones((2, 2), np.float32):
        outputs = model.run({"x": X} if w is None else {"w": w, "x": X})
        used = np.float32([[1, 2], [3, 4]]) if w is None else w
        np.testing.assert_array_equal(outputs["y"], X @ used)
        np.testing.assert_array_equal(outputs["w"], used)


def test_a_default_is_packed_like_any_weight():
    assert not any("batched" in step.kernel for step in fuselet.load(SOURCE).plan())


def test_a_fed_default_is_checked_like_any_input():
    model = fuselet.load(SOURCE)
    with pytest.raises(fuselet.Error, match='input "w" is float64'):
        model.run({"x": X, "w": np.ones((2, 2))})
    with pytest.raises(fuselet.Error, match='input "x" is missing'):
        model.run({"w": np.ones((2, 2), np.float32)})
    np.testing.assert_array_equal(model.run({"x": X})["y"], [[31, 42]])


def test_the_stand_in_lists_and_takes_it():
    session = stand_in.InferenceSession(SOURCE)
    assert [each.name for each in session.get_overridable_initializers()] == ["w"]
    (y,) = session.run(["y"], {"x": X, "w": np.eye(2, dtype=np.float32)})
    np.testing.assert_array_equal(y, X)
