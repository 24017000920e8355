"""Slicing, padding, picking and warping against NumPy and SciPy, and graphs with open extents."""

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

import fuselet
from fuselet import functional

X = np.random.default_rng(0).standard_normal((3, 7, 5), np.float32)
AXES = st.integers(-3, 2)
BOUNDS = st.none() | st.integers(-9, 9)


@given(AXES, BOUNDS, BOUNDS, st.sampled_from([-3, -1, 1, 2]))
def test_slice(axis, start, stop, step):
    expected = X.take(np.arange(X.shape[axis])[start:stop:step], axis)
    np.testing.assert_array_equal(
        functional.slice(X, axis, start, stop, step), expected, strict=True
    )


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=3, max_size=3))
def test_pad(mode, amounts):
    expected = np.pad(X, amounts, mode, **{"constant_values": 2} if mode == "constant" else {})
    np.testing.assert_array_equal(functional.pad(X, amounts, mode, value=2), expected)


@given(AXES, st.integers(1, 3), st.booleans())
def test_top_k(axis, count, least):
    order = np.argsort(X if least else -X, axis).take(range(count), axis)
    values, indices = functional.top_k(X, count, axis, least=least)
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_array_equal(values, np.take_along_axis(X, order, axis))


@given(AXES)
def test_gather(axis):
    np.testing.assert_array_equal(
        functional.gather(X, [[2, -1], [0, 0]], axis), X.take([[2, -1], [0, 0]], axis)
    )
    with pytest.raises(fuselet.Error, match="outside"):
        functional.gather(X, [7], axis)


@pytest.mark.parametrize(
    ("border", "mode"), [("constant", "grid-constant"), ("replicate", "nearest")]
)
@given(st.lists(st.floats(-2, 2, width=32), min_size=6, max_size=6))
def test_warp_affine(border, mode, numbers):
    matrix = np.reshape(numbers, (2, 3))
    expected = [
        scipy.ndimage.affine_transform(
            plane, matrix[::-1, [1, 0, 2]], output_shape=(4, 6), order=1, mode=mode, cval=3
        )
        for plane in X
    ]
    actual = functional.warp_affine(
        X[None], matrix, (4, 6), border=border, border_value=3, layout="nchw", strict=True
    )
    np.testing.assert_allclose(actual[0], expected, atol=1e-4)


def test_non_max_suppression():
    boxes = np.float32([[0, 0, 2, 2], [0, 0, 2, 3], [5, 5, 4, 4], [8, 8, 9, 9]])
    scores = np.float32([0.6, 0.9, 0.7, 0.1])
    assert functional.non_max_suppression(boxes, scores, limit=5, min_score=0.2).tolist() == [
        1,
        2,
        -1,
        -1,
        -1,
    ]
    assert functional.non_max_suppression(boxes, scores, limit=3, max_overlap=0.7).tolist() == [
        1,
        2,
        0,
    ]
    assert functional.non_max_suppression(boxes[:0], scores[:0], limit=2).tolist() == [-1, -1]


def test_a_graph_with_open_extents_serves_many_shapes_from_one_plan():
    builder = fuselet.GraphBuilder()
    padded = functional.pad(builder.input("x", (3, -1, 5)), [(0, 0), (1, 1), (0, 0)])
    best, _ = functional.top_k(functional.slice(padded, 1, 1), 2)
    assert best.shape == (3, -1, 2)
    builder.output("y", best)
    session = builder.build(strict=True).session()
    for length in (7, 4):
        expected = -np.sort(-np.pad(X[:, :length], [(0, 0), (0, 1), (0, 0)]))[..., :2]
        np.testing.assert_array_equal(session.run({"x": X[:, :length]})["y"], expected)
    assert session.preparation().plans == 0
