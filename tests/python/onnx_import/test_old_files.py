"""Operators and attributes that ONNX has withdrawn."""

from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each


@each(
    ("op", "attributes"),
    ("Affine", {"alpha": 0.5, "beta": -2.0}),
    ("Crop", {"border": [1, 2, 3, 0]}),
    ("Crop", {"border": [2, 1, 0, 0], "scale": [3, 4]}),
    ("ImageScaler", {"scale": 0.25, "bias": [1.0, -2.0, 3.0]}),
    ("ParametricSoftplus", {"alpha": 0.5, "beta": 2.0}),
    ("ScaledTanh", {"alpha": 0.5, "beta": 2.0}),
)
def test_an_experimental_operator(cases, op, attributes):
    check(single(op, cases.array([2, 3, 6, 7]), opset=7, **attributes))


def test_a_crop_must_lie_within_its_image(cases):
    check_refused(single("Crop", cases.array([1, 1, 4, 4]), opset=7, border=[3, 0, 3, 0]), "Crop")


def test_statistics_for_each_element(cases):
    statistics = [Const(cases.array([3, 4, 5], low=0.5)) for _ in range(4)]
    check(single("BatchNormalization", cases.array([2, 3, 4, 5]), *statistics, opset=7, spatial=0))
