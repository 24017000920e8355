"""The other functions against NumPy and SciPy, and what all of them take."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.special
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import fuselet
from fuselet import functional

from .helpers import assert_close, both_ways, normal, real, stored

SHAPES = arrays.array_shapes(max_dims=4, max_side=6)
UNARY = {
    "identity": lambda x: x,
    "negate": np.negative,
    "abs": np.abs,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "erf": scipy.special.erf,
}
BINARY = {
    name: getattr(np, name)
    for name in ["add", "subtract", "multiply", "divide", "minimum", "maximum", "power"]
} | {
    "squared_difference": lambda x, y: (x - y) ** 2,
    "prelu": lambda x, y: np.where(x < 0, x * y, x),
}
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
ACTIVATIONS = {
    "relu": lambda x: x.clip(0),
    "relu6": lambda x: x.clip(0, 6),
    ("clamp", -1, 2): lambda x: x.clip(-1, 2),
    ("leaky_relu", 0.2): lambda x: np.maximum(x, x * 0.2),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "sigmoid": scipy.special.expit,
    "tanh": np.tanh,
    "swish": lambda x: x * scipy.special.expit(x),
    "hard_swish": lambda x: x * (x + 3).clip(0, 6) / 6,
    "gelu": lambda x: x * scipy.special.ndtr(x),
}


@given(SHAPES)
def test_functions_of_one_operand(shape):
    x = normal(*shape) * 4
    with np.errstate(invalid="ignore"):
        for kind, function in UNARY.items():
            assert_close(functional.elementwise(kind, x), function(x))
    for activation, function in ACTIVATIONS.items():
        assert_close(functional.activate(x, activation), function(x))


@given(arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=5))
def test_functions_of_broadcast_operands(shapes):
    x, y = (normal(*shape, seed=seed) for seed, shape in enumerate(shapes.input_shapes))
    with np.errstate(invalid="ignore"):
        for kind, function in BINARY.items():
            result = functional.elementwise(kind, x, y, activation="relu6")
            assert_close(result, np.asarray(function(x, y).clip(0, 6)))
    for kind in COMPARISONS:
        np.testing.assert_array_equal(
            functional.elementwise(kind, x.round(), y.round()),
            getattr(np, kind)(x.round(), y.round()),
        )
    for kind in ["logical_and", "logical_or"]:
        np.testing.assert_array_equal(
            functional.elementwise(kind, x > 0, y > 0), getattr(np, kind)(x > 0, y > 0)
        )
    np.testing.assert_array_equal(functional.elementwise("logical_not", x > 0), x <= 0)
    np.testing.assert_array_equal(
        functional.elementwise("select", x > 0, y, 2), np.where(x > 0, y, 2)
    )


@pytest.mark.parametrize("kind", ["add", "subtract", "multiply", "divide"])
def test_arithmetic_on_quantised_arrays(kind):
    x, y = stored((5, 40), "int8", 0.02, 3), stored((40,), "uint8", 0.01, 0)
    (result,) = both_ways(getattr(functional, kind), x, y, output=(0.03, -5))
    with np.errstate(divide="ignore"):
        assert_close(result, BINARY[kind](real(x), real(y)))


@given(st.data(), st.booleans(), st.booleans())
def test_matrix_products(data, transpose_a, transpose_b):
    shapes = data.draw(
        arrays.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=7)
    )
    a, b = (normal(*shape) for shape in shapes.input_shapes)
    bias = normal(b.shape[-1] if b.ndim > 1 else 1)
    expected = np.asarray(a @ b + (bias if b.ndim > 1 else bias[0]))
    transpose_a, transpose_b = transpose_a and a.ndim > 1, transpose_b and b.ndim > 1
    a, b = a.mT if transpose_a else a, b.mT if transpose_b else b
    for result in both_ways(
        functional.matmul, a, b, bias, transpose_a=transpose_a, transpose_b=transpose_b
    ):
        assert_close(result, expected)


def test_a_quantised_matrix_product():
    a, b = (
        stored((7, 50), "uint8", 0.02, 130),
        stored((50, 33), "int8", np.linspace(0.001, 0.01, 33), axis=1),
    )
    (result,) = both_ways(functional.matmul, a, b, output=(0.1, 128))
    assert_close(result, real(a) @ real(b))


@pytest.mark.parametrize("transposed", [False, True])
def test_an_integer_bias_takes_scales_only_from_output_channels(transposed):
    ones, bias = np.ones((2, 2), "int8"), np.array([10, 10], "int32")

    def product(axis):
        a, b = functional.Quantized(ones, 1), functional.Quantized(ones, [1, 2], axis=axis)
        return functional.matmul(a, b, bias, transpose_b=transposed)

    assert product(0 if transposed else 1).tolist() == [[12, 24]] * 2
    with pytest.raises(fuselet.Error, match="needs a quantisation of its own"):
        product(1 if transposed else 0)


@given(SHAPES, st.data(), st.booleans())
def test_softmax_reductions_and_permutation(shape, data, keep):
    x = normal(*shape)
    order = data.draw(st.permutations(range(x.ndim)))
    axes = tuple(order[: data.draw(st.integers(1, x.ndim))])
    assert_close(functional.softmax(x, axes[0], beta=2), scipy.special.softmax(x * 2, axes[0]))
    assert_close(functional.softmax(x, axes[0], log=True), scipy.special.log_softmax(x, axes[0]))
    for kind in ["sum", "mean", "max", "min", "product", "argmax", "argmin"]:
        chosen = axes[0] if kind.startswith("arg") else data.draw(st.sampled_from([axes, None]))
        expected = getattr(np, kind.removesuffix("uct"))(x, chosen, keepdims=keep)
        assert_close(functional.reduce(x, kind, chosen, keep_axes=keep), np.asarray(expected))
    np.testing.assert_array_equal(functional.permute(x, order), x.transpose(order))
    np.testing.assert_array_equal(functional.reshape(x, -1), x.ravel())
    np.testing.assert_array_equal(
        functional.concat([x, x * 2], axes[0]), np.concatenate([x, x * 2], axes[0])
    )


@given(SHAPES, st.sampled_from(["int8", "uint8", "int16"]))
def test_conversions(shape, dtype):
    x, limits = normal(*shape) * 100, np.iinfo(dtype)
    np.testing.assert_array_equal(
        functional.cast(x, dtype), x.clip(limits.min, limits.max).astype(dtype), strict=True
    )
    np.testing.assert_array_equal(functional.cast(x, "float16"), x.astype("float16"), strict=True)
    scales = np.linspace(0.5, 2, shape[-1], dtype=np.float32)
    quantized = functional.quantize(x, scales, 3, dtype, axis=x.ndim - 1)
    expected = (np.rint(x / scales) + 3).clip(limits.min, limits.max).astype(dtype)
    np.testing.assert_array_equal(quantized.array, expected, strict=True)
    assert_close(functional.dequantize(quantized), (expected.astype("float32") - 3) * scales)


class Foreign:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_form_of_an_array_gives_the_same_result():
    x = normal(6, 8)[::2, ::-1]
    for form in (x, np.asfortranarray(x), x.astype(">f4"), Foreign(x.copy())):
        np.testing.assert_array_equal(functional.multiply(form, 2), x * 2, strict=True)
    np.testing.assert_array_equal(
        functional.add(x.astype("float16"), 1), x.astype("float16") + 1, strict=True
    )


def test_threads_share_a_cached_plan():
    def work(number):
        return functional.add(np.full(9999, number, np.float32), 1).tolist() == [number + 1] * 9999

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(200)))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda x: functional.resize(x, 2, "lanczos"), "method: 'lanczos' is not one of"),
        (lambda x: functional.pool2d(x, size=(1, 2, 3)), "size: .* wrong type, length"),
        (lambda x: functional.pool2d(x, size=9), "does not fit"),
        (lambda x: functional.add(x, x.astype(float)), "differ in type"),
        (lambda x: functional.add(x.astype("uint8"), 0.5), "cannot hold"),
        (
            lambda x: functional.conv2d(x.astype("int8"), x),
            "must be floats, or have a quantisation",
        ),
        (lambda x: functional.resize(x, 2**26, "cubic"), "past the limit"),
        (
            lambda x: functional.fft1d(np.empty((0, 2**39), "c8"), inverse=True, real=True),
            "length .* must be from 1 to",
        ),
        (lambda x: functional.softmax(x.astype(str)), "not supported"),
        (lambda x: functional.softmax(x, backend="abacus"), "abacus"),
    ],
)
def test_a_mistake_is_named(mistake, cause):
    with pytest.raises(fuselet.Error, match=cause):
        mistake(np.ones((1, 4, 4, 2), np.float32))


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_built_graph_fuses_and_agrees_with_the_single_functions(backend):
    if backend == "opencl" and not fuselet.devices():
        pytest.skip("there is no OpenCL device")

    def network(x, **options):
        y = functional.conv2d(functional.resize(x, (12, 10)), normal(8, 3, 3, 3), **options)
        return functional.divide(y, normal(1, 10, 8, 8) + 9, activation="tanh")

    x, graph = normal(1, 20, 30, 3), fuselet.GraphBuilder()
    source = graph.input("x", x.shape)
    with pytest.raises(fuselet.Error, match=r"node 0 \(Conv2d\): weights have 4"):
        functional.conv2d(source, normal(8, 3, 3, 4))
    graph.output("y", network(source))
    model = graph.build(backend, strict=True)
    assert [step.backend for step in model.plan()] == [backend] * 2
    assert_close(model.run({"x": x})["y"], network(x, backend=backend))
