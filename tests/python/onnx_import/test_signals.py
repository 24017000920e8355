"""Spectra. NumPy is the oracle for transforms, as it works in double precision."""

import numpy as np

from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each, repeat


def numbers(pairs):
    return pairs.astype(float) @ np.array([1, 1j])[: pairs.shape[-1]]


def as_pairs(spectrum, dtype="float32"):
    return np.stack([spectrum.real, spectrum.imag], axis=-1).astype(dtype)


@each("length", 1, 2, 3, 4, 6, 7, 16, 30, 97, 400, 512, 100_003)
@each("inverse", 0, 1)
@each("parts", 1, 2)
def test_a_transform_of_any_length(cases, parts, inverse, length):
    x = cases.array([2, length, parts])
    transform = np.fft.ifft if inverse else np.fft.fft
    check(single("DFT", x, inverse=inverse), [as_pairs(transform(numbers(x)))])


@repeat(10)
@each("opset", 17, 20)
def test_a_transform_cuts_or_pads_any_axis(cases, opset):
    x = cases.array([*cases.shape(3, 9), 1], cases.choice(["float32", "float64"]))
    axis, length, onesided = cases.randint(0, 2), cases.randint(1, 12), cases.coin()
    given = axis - 4 * cases.coin()
    operands = [x, cases.fed_or_stored(length, "int64")] + [Const(given)] * (opset == 20)
    model = single(
        "DFT", *operands, axis=given if opset == 17 else None, onesided=onesided, opset=opset
    )
    transform = np.fft.rfft if onesided else np.fft.fft
    check(model, [as_pairs(transform(x[..., 0].astype(float), length, axis), x.dtype)])


@each("length", None, 7, 8, 9, 12)
def test_the_inverse_of_one_side_is_real(cases, length):
    x = cases.array([3, 5, 2])
    model = single("DFT", x, length and Const(length), inverse=1, onesided=1)
    check(model, [np.fft.irfft(numbers(x), length)[..., None].astype("float32")])


@repeat(10)
def test_stft(cases):
    length, step, onesided = cases.choice([8, 16, 25]), cases.randint(1, 30), cases.coin()
    signal = cases.array([2, length + cases.randint(0, 70), 1 if onesided else cases.randint(1, 2)])
    window = cases.array([length]) if cases.coin() else None
    frames = np.lib.stride_tricks.sliding_window_view(numbers(signal), length, 1)[:, ::step]
    spectra = np.fft.fft(frames * (1 if window is None else window))
    given = Const(length) if window is None or cases.coin() else None
    model = single("STFT", signal, Const(step), window, given, onesided=onesided)
    check(model, [as_pairs(spectra[..., : length // 2 + 1 if onesided else length])])


def test_stft_takes_a_signal_without_its_last_axis(cases):
    check(single("STFT", cases.array([2, 50]), Const(4), cases.array([16]), Const(16)))


@repeat(6)
def test_mel_weights(cases):
    counts = cases.randint(1, 40), cases.choice([16, 400, 512]), 16000
    edges = cases.choice([0, 20, 125]), cases.choice([3800, 7600, 8000])
    check(single("MelWeightMatrix", *map(Const, counts), *(Const(e, "float32") for e in edges)))


def test_what_has_no_spectrum_is_named(cases):
    check_refused(single("DFT", cases.array([1, 8, 1]), onesided=1, inverse=1), "needs complex")
    check_refused(single("DFT", cases.array([1, 8, 3])), "last axis of 1 or 2")
    check_refused(single("DFT", cases.array([1, 8, 1]), Const(2**40)), "length 1099511627776")
    check_refused(single("STFT", cases.array([1, 8, 1]), Const(0), None, Const(4)), "steps of 0")
    edges = Const(0, "float32"), Const(1e6, "float32")
    check_refused(
        single("MelWeightMatrix", *map(Const, (8, 16, 8000)), *edges), "outside the spectrum"
    )
