"""TensorFlow's own operators, against NumPy, since LiteRT's wheel does not run them."""

import math

import numpy as np
import pytest
from flatbuffers import flexbuffers

import fuselet
from tflite.builder import Tensor, result, single

X = np.float32([-2.5, -0.3, 0.7, 1.5, 4])
POSITIVE = np.float32([0.2, 3, 1, 2.5, 7])
BITS = np.int32([5, -3, 12])
CASES = {
    "Abs": (np.abs, X),
    "AddV2": (np.add, X, POSITIVE),
    "Atan2": (np.arctan2, X, POSITIVE),
    "BitwiseAnd": (np.bitwise_and, BITS, BITS + 3),
    "BitwiseOr": (np.bitwise_or, BITS, BITS + 3),
    "Ceil": (np.ceil, X),
    "Cos": (np.cos, X),
    "Erf": (np.vectorize(math.erf), X),
    "Exp": (np.exp, X),
    "Floor": (np.floor, X),
    "Log": (np.log, POSITIVE),
    "Maximum": (np.maximum, X, POSITIVE),
    "Minimum": (np.minimum, X, POSITIVE),
    "Mul": (np.multiply, X, POSITIVE),
    "Neg": (np.negative, X),
    "Pow": (np.power, POSITIVE, X),
    "RealDiv": (np.divide, X, POSITIVE),
    "Round": (np.round, X),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), X),
    "Sign": (np.sign, X),
    "Sin": (np.sin, X),
    "Softplus": (lambda x: np.logaddexp(x, 0), X),
    "Sqrt": (np.sqrt, POSITIVE),
    "Sub": (np.subtract, X, POSITIVE),
    "Tanh": (np.tanh, X),
}


@pytest.mark.parametrize("name", CASES)
def test_an_element_wise_flex_operator(name):
    function, *arrays = CASES[name]
    node = bytes(flexbuffers.Dumps([name, f"\x12{chr(len(name))}{name}"]))
    model = single(f"Flex{name}", [*map(Tensor, arrays)], result(arrays[0].dtype), node)
    (got,) = fuselet.load(model.bytes()).run(model.feeds()).values()
    np.testing.assert_allclose(got, function(*arrays), rtol=1e-5)
