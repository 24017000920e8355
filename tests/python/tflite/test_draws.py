"""Random operators. The ONNX tests have the generator's distributions."""

import numpy as np
import pytest

import fuselet
from tflite.builder import Tensor, ints, options, result, single
from tflite.harness import BACKENDS


def draws(model, backend="cpu"):
    loaded = fuselet.load(model.bytes(), backend=backend, strict=True)
    return [next(iter(loaded.run(model.feeds()).values())) for _ in range(2)]


@pytest.mark.parametrize(
    ("name", "mean", "variance"),
    [("RANDOM_UNIFORM", 0.5, 1 / 12), ("RANDOM_STANDARD_NORMAL", 0, 1)],
)
def test_draws_have_their_moments_and_repeat_only_with_a_seed(name, mean, variance):
    shape = Tensor(np.int32([200, 500]))
    seeded = single(name, [shape], result(), options("Random", seed=0, seed2=7))
    first, *others = (draw for backend in BACKENDS for draw in draws(seeded, backend))
    assert first.shape == (200, 500)
    np.testing.assert_allclose([first.mean(), first.var()], [mean, variance], atol=0.015)
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-4)
    assert np.not_equal(*draws(single(name, [shape], result(), options("Random")))).mean() > 0.99


def test_classes_are_drawn_by_their_softmax():
    chances = np.float32([[0, 0.1, 0.3, 0.6, 0], [1, 0, 0, 0, 0]])
    with np.errstate(divide="ignore"):
        operands = [Tensor(np.log(chances)), ints(100_000)]
    classes, _ = draws(single("MULTINOMIAL", operands, result(np.int64), options("Random", seed=3)))
    shares = np.array([np.bincount(row, minlength=5) for row in classes]) / 100_000
    np.testing.assert_allclose(shares, chances, atol=0.006)
    assert (shares[chances == 0] == 0).all()
