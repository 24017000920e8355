"""Spectra and complex numbers, against LiteRT."""

import numpy as np
import pytest

import fuselet
from tflite.builder import Model, Op, Tensor, ints, result, single
from tflite.harness import check, each_type, run_litert, seeds


@seeds(10)
def test_rfft_2d_cuts_or_pads_both_axes(draw):
    x = draw.tensor("float32", draw.shape(draw.integer(2, 4), 9))
    lengths = ints([draw.choice(1, 2, 4, 8), draw.choice(2, 4, 8, 16)])
    spectrum, parts = result("complex64"), [result() for _ in range(3)]
    ops = [Op("RFFT2D", [x, lengths], [spectrum])]
    names = "REAL", "IMAG", "COMPLEX_ABS"
    ops += [Op(name, [spectrum], [part]) for name, part in zip(names, parts, strict=True)]
    check(Model(ops, parts))


@pytest.mark.parametrize("lengths", [(1, 5), (3, 6), (7, 1)])
def test_rfft_2d_takes_any_lengths_and_gives_complex_numbers(draw, lengths):
    x = draw.tensor("float32", [2, 4, 5])
    model = single("RFFT2D", [x, ints(lengths)], result("complex64"))
    (got,) = fuselet.load(model.bytes()).run(model.feeds()).values()
    want = np.fft.rfft2(x.data.astype(float), lengths).astype("complex64")
    np.testing.assert_allclose(got, want, atol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("name", "function"), [("ADD", np.add), ("SUB", np.subtract), ("MUL", np.multiply)]
)
def test_complex_arithmetic_broadcasts(name, function):
    a, b = np.complex64([[1 + 2j], [-3 + 0.5j]]), np.complex64([2 - 1j, 4j, 5])
    model = single(name, [Tensor(a), Tensor(b)], result("complex64"))
    (got,) = fuselet.load(model.bytes()).run(model.feeds()).values()
    np.testing.assert_array_equal(got, function(a, b), strict=True)


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (np.complex64([1.5 + 2j, -3 - 1j]), "float32"),
        (np.complex64([1.5 + 2j, -3 - 1j]), "int32"),
        (np.float32([1.5, -3]), "complex64"),
    ],
)
def test_a_cast_keeps_the_real_part(given, dtype):
    model = single("CAST", [Tensor(given)], result(dtype))
    (got,) = fuselet.load(model.bytes()).run(model.feeds()).values()
    np.testing.assert_array_equal(got, run_litert(model)[0], strict=True)


@each_type("complex64", "complex128")
def test_a_magnitude_neither_overflows_nor_underflows(dtype):
    x = Tensor(
        np.array([0, 3 - 4j, 3e30 + 4e30j, -3e-30 + 4e-30j, complex(np.inf, -np.inf)], dtype)
    )
    model = single("COMPLEX_ABS", [x], result(x.data.real.dtype))
    (got,) = fuselet.load(model.bytes()).run(model.feeds()).values()
    np.testing.assert_allclose(got, run_litert(model)[0], rtol=1e-6, strict=True)
