"""PyTorch's exporters spell atan2 out in arithmetic that is NaN at the origin."""

import numpy as np

from onnx_import.builder import Builder, Const
from onnx_import.harness import check, each, specification

# The origin, both halves of each axis, and each quadrant.
Y, X = np.meshgrid([-2, 0, 1], [-3, 0, 0.5])


def add_atan2(model, y, x, dtype="float32", turn=np.pi, threshold=0):
    """Returns the result's name. Another `turn` or `threshold` makes it another function."""
    turn, threshold = Const(turn, dtype), Const(threshold, dtype)
    angle = model.add("Atan", model.add("Div", y, x))
    turned = [model.add(op, angle, turn) for op in ("Add", "Sub")]
    left = model.add("Where", model.add("Greater", y, threshold), *turned)
    return model.add("Where", model.add("Less", x, threshold), left, angle)


@each("dtype", "float16", "float32", "float64")
@each("stored", "", "y", "x")
@each("replaces_nan", False, True)
def test_the_spelling_is_the_function(dtype, stored, replaces_nan):
    model = Builder()
    y = model.operand(Const(Y, dtype) if stored == "y" else Y.astype(dtype))
    x = model.operand(Const(X, dtype) if stored == "x" else X.astype(dtype))
    angle = add_atan2(model, y, x, dtype)
    if replaces_nan:
        model.add("Where", model.add("IsNaN", angle), Const(0, dtype), angle)
    check(model, [np.arctan2(Y, X).astype(dtype)])


@each("change", {"turn": 3.14}, {"threshold": 0.75})
def test_similar_arithmetic_is_computed_as_written(change):
    model = Builder()
    add_atan2(model, model.operand(np.float32(Y)), model.operand(np.float32(X)), **change)
    with np.errstate(divide="ignore", invalid="ignore"):
        check(model, specification)


def test_the_phase_of_silence_is_0():
    model = Builder()
    spectrum = model.add("STFT", np.zeros([1, 40, 1], np.float32), [5], None, [20])
    real, imaginary = (model.add("Gather", spectrum, Const(i, "int64"), axis=3) for i in (0, 1))
    add_atan2(model, imaginary, real)
    check(model, [np.zeros([1, 5, 11], np.float32)])
