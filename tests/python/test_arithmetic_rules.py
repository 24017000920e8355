"""An output depends only on its own window, and no sum wraps, on every backend."""

import numpy as np
import pytest

import fuselet
from onnx_import.builder import Builder, Const

BACKENDS = ["reference", "cpu", "opencl"]


def by_definition(x, weights, stride, dilation, groups, transposed):
    """Tap by tap in float64, without padding, so that no input meets a zero that we added."""
    taps, size = np.array(weights.shape[2:]), np.array(x.shape[2:])
    span = (taps - 1) * dilation + 1
    result_size = (size - 1) * stride + span if transposed else (size - span) // stride + 1
    channels = weights.shape[1] * groups if transposed else weights.shape[0]
    result = np.zeros((len(x), channels, *result_size))
    for tap in np.ndindex(*taps):
        count = size if transposed else result_size
        at = [
            slice(t * dilation, t * dilation + (n - 1) * stride + 1, stride)
            for t, n in zip(tap, count, strict=True)
        ]
        parts = [np.split(result, groups, 1), np.split(x, groups, 1), np.split(weights, groups)]
        for to, source, w in zip(*parts, strict=True):
            if transposed:
                to[(..., *at)] += np.einsum("nc...,co->no...", source, w[(..., *tap)])
            else:
                to += np.einsum("nc...,oc->no...", source[(..., *at)], w[(..., *tap)])
    return result


def uneven(rng, shape):
    x = rng.normal(size=shape)
    x[..., shape[-1] // 2 :] *= rng.choice([0, 1e-6])
    x.flat[rng.choice(x.size, 4, replace=False)] = [1e8, np.nan, np.inf, -np.inf]
    return x.astype("f")


# The input's shape, output channels, the window, stride, dilation, groups, and whether transposed.
LAYERS = [
    ((1, 32, 26, 26), 32, (3, 3), 1, 1, 1, False),
    ((1, 16, 4, 18, 18), 32, (3, 3, 3), 1, 1, 1, False),
    ((1, 1, 20000), 1, (900,), 1, 1, 1, False),
    ((1, 1, 150, 150), 1, (31, 31), 1, 1, 1, False),
    ((2, 19, 20, 21), 19, (5, 3), 2, 1, 19, False),
    ((1, 35, 12, 20), 2, (2, 3), 1, 2, 1, False),
    ((1, 3, 17, 30), 20, (3, 3), 2, 1, 1, False),
    ((1, 8, 9, 10), 8, (3, 3), 2, 1, 1, True),
    ((2, 6, 7, 8), 4, (5, 4), 3, 1, 2, True),
    ((1, 4, 8, 9), 3, (1, 2), 3, 1, 1, True),
    ((1, 4, 30), 5, (5,), 4, 2, 1, True),
    ((1, 2, 3, 4, 6), 2, (3, 2, 3), 2, 1, 2, True),
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_outliers_silence_nan_and_infinity_stay_within_their_windows(backend):
    rng, model, expected = np.random.default_rng(0), Builder(), []
    for shape, outputs, taps, stride, dilation, groups, transposed in LAYERS:
        x = uneven(rng, shape)
        first = (shape[1], outputs // groups) if transposed else (outputs, shape[1] // groups)
        weights = rng.uniform(-1, 1, (*first, *taps)).astype("f")
        y = model.add(
            "ConvTranspose" if transposed else "Conv",
            x,
            Const(weights),
            strides=[stride] * len(taps),
            dilations=[dilation] * len(taps),
            group=groups,
        )
        model.graph.output.add(name=y)
        rest, x = (stride, dilation, groups, transposed), x.astype(float)
        sizes = by_definition(abs(x), np.ones(weights.shape), *rest)
        expected.append((by_definition(x, weights, *rest), sizes))
    results = fuselet.load(model.bytes(), backend).run(model.feeds).values()
    for layer, actual, (wanted, sizes) in zip(LAYERS, results, expected, strict=True):
        finite = np.isfinite(wanted)
        np.testing.assert_array_equal(actual[~finite], wanted[~finite], str(layer))
        assert (abs(actual - wanted)[finite] <= 2e-5 * sizes[finite]).all(), layer


def dequantized(model, stored, scale, zero_point=None):
    return model.add("DequantizeLinear", stored, Const(scale, "f"), zero_point, axis=0)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("groups", [1, 2])
def test_a_bias_at_the_limit_of_int32_keeps_its_sign(backend, groups):
    model, limits = Builder(), np.iinfo("int32")
    x = dequantized(model, np.full((1, 2, 3, 3), 100, "int8"), 1)
    filters = np.ones((2, 2 // groups, 3, 3), "int8") * np.int8([100, -100]).reshape(2, 1, 1, 1)
    weights = dequantized(model, Const(filters), [1e-9, 2e-9])
    bias = dequantized(model, Const([limits.max, limits.min], "int32"), [1e-9, 2e-9])
    y = model.add("Conv", x, weights, bias, group=groups)
    model.add("QuantizeLinear", y, Const(0.1, "f"), Const(0, "int8"))
    (result,) = fuselet.load(model.bytes(), backend).run(model.feeds).values()
    assert result.ravel().tolist() == [21, -43]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("op", "input_shape", "weights_shape"),
    [
        ("MatMul", (2, 90_000), (90_000, 3)),
        ("Conv", (1, 10_000, 3, 3), (2, 10_000, 3, 3)),
        ("Conv", (1, 1, 300, 300), (2, 1, 300, 300)),
    ],
)
def test_a_long_quantised_sum_does_not_wrap(backend, op, input_shape, weights_shape):
    model = Builder()
    x = dequantized(model, np.full(input_shape, 255, "uint8"), 1)
    model.add(op, x, dequantized(model, Const(np.full(weights_shape, -128, "int8")), 1))
    (result,) = fuselet.load(model.bytes(), backend).run(model.feeds).values()
    np.testing.assert_allclose(result, -90_000 * 255 * 128, rtol=1e-7)
