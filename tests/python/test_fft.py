"""fuselet.fft, against SciPy in double precision."""

import inspect

import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

import fuselet
from fuselet import functional
from oracle.agreement import relative_error

NAMES = fuselet.fft.__all__


def signal(shape, dtype, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0] * 9).astype(dtype)


def check(name, x, **arguments):
    ours = getattr(fuselet.fft, name)(x, **arguments)
    theirs = getattr(scipy.fft, name)
    assert ours.dtype == theirs(x, **arguments).dtype
    exact = theirs(x.astype(np.result_type(x.dtype, np.float64)), **arguments)
    bound = 1e-5 if ours.real.dtype == np.float32 else 1e-12
    assert relative_error(ours.astype(exact.dtype), exact) < bound, (name, x.shape)


@pytest.mark.parametrize("signals", [1, 19])
def test_every_length_up_to_1024(signals):
    for length in range(1, 1025):
        check("fft", signal((signals, length), np.complex64))
        check("rfft", signal((signals, length), np.float32))


@pytest.mark.parametrize("length", [2310, 4096, 10007, 44100, 65537, 2 * 100003, 2**20, 300007])
def test_large_and_prime_lengths(length):
    for name in ["fft", "ifft", "irfft"]:
        check(name, signal((2, length), np.complex64), n=length)


@pytest.mark.parametrize("name", NAMES)
@given(st.data())
def test_the_arguments_mean_what_scipys_do(name, data):
    shape = data.draw(st.lists(st.integers(2, 12), min_size=2, max_size=4))
    reals = ["float32", "float32", "float64", "float16", "int16"]
    dtype = data.draw(st.sampled_from(reals + ["complex64", "complex128"] * (name[0] != "r")))
    axes = data.draw(st.permutations(range(-len(shape), 0)))
    length = st.integers(1, 20)
    if name.endswith("2"):
        arguments = {"axes": axes[: data.draw(st.sampled_from([1, 2, 2, 2, 3]))]}
        arguments["s"] = data.draw(st.none() | st.tuples(*[length] * len(arguments["axes"])))
    else:
        arguments = {"axis": axes[0], "n": data.draw(st.none() | length)}
    norm = data.draw(st.sampled_from([None, "backward", "ortho", "forward"]))
    x = signal(shape, dtype)
    check(
        name, data.draw(st.sampled_from([x, x[::-1], np.asfortranarray(x)])), norm=norm, **arguments
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_signature_is_scipys(name):
    def plain(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert plain(fuselet.fft) == plain(scipy.fft)


@pytest.mark.parametrize(
    ("name", "x", "arguments"),
    [
        ("fft", [], {}),
        ("fft", [1.0], {"n": 0}),
        ("fft", [1.0], {"axis": 1}),
        ("fft", [1.0], {"norm": "half"}),
        ("fft", [1.0], {"workers": 0}),
        ("rfft", [1j], {}),
        ("irfft", [1j], {}),
        ("fft2", [1.0], {}),
        ("fft2", [[1.0]], {"axes": (0, 0)}),
        ("fft2", [[1.0]], {"s": (2,)}),
    ],
)
def test_a_mistake_raises_what_scipy_does(name, x, arguments):
    with pytest.raises((IndexError, TypeError, ValueError)) as theirs:
        getattr(scipy.fft, name)(x, **arguments)
    with pytest.raises(theirs.type):
        getattr(fuselet.fft, name)(x, **arguments)


def test_it_serves_as_scipys_backend_and_declines_the_rest():
    x = signal((3, 50), np.complex64)
    with scipy.fft.set_backend(fuselet.fft, only=True):
        np.testing.assert_array_equal(scipy.fft.ifft(x, 60, workers=-1), fuselet.fft.ifft(x, 60))
        with pytest.raises(NotImplementedError):
            scipy.fft.dct(x.real)


@pytest.mark.parametrize("axes", [(0, 2), (2, 1), (1, 1)])
def test_fft2d_takes_any_pair_of_axes(axes):
    x = signal((6, 10, 7), np.complex64)
    exact = scipy.fft.fft(scipy.fft.fft(x.astype(complex), axis=axes[1]), axis=axes[0])
    spectrum = functional.fft2d(x, axes)
    assert relative_error(spectrum.astype(complex), exact) < 1e-5
    assert relative_error(functional.fft2d(spectrum, axes, inverse=True), x) < 1e-5
    halves = functional.fft2d(x.real, (2, 1), real=True)
    assert relative_error(functional.fft2d(halves, (2, 1), real=True, inverse=True), x.real) < 1e-5


@pytest.mark.parametrize("length", [16, 64, 72, 136, 256, 400, 1920, 8 * 1009])
@pytest.mark.parametrize("name", ["fft", "ifft"])
def test_a_signal_that_is_dealt_out_to_the_lanes(name, length):
    x = np.random.default_rng(0).standard_normal((3, length + 2, 2), np.float32).view("c8")[..., 0]
    expected = getattr(scipy.fft, name)(x.astype("c16"), length)
    error = getattr(fuselet.fft, name)(x, length) - expected
    assert np.linalg.norm(error) <= 1e-6 * np.linalg.norm(expected)
