"""Tables, diagonals, sequences and MediaPipe's pooling."""

import numpy as np
import pytest

import fuselet
from tflite.builder import Tensor, constant, ints, options, result, single
from tflite.harness import check, check_exact, each_type, seeds


@each_type("float32", "float64", "int32", "int64")
@seeds(4)
def test_bucketize(draw, dtype):
    bounds = np.float32(np.sort(draw.rng.integers(-8, 8, draw.integer(1, 11))) / 2)
    x = Tensor((draw.rng.integers(-10, 10, draw.shape()) / 2).astype(dtype))
    check(single("BUCKETIZE", [x], result(np.int32), options("Bucketize", boundaries=bounds)))


@seeds(5)
def test_hashtable_lookup(draw):
    keys = np.unique(draw.rng.integers(-9, 9, draw.integer(1, 12)))
    wanted = Tensor(np.int32(draw.rng.integers(-10, 10, 15)))
    rows = draw.operand("float32", [len(keys), *draw.shape(2)][: draw.integer(1, 3)])
    check(single("HASHTABLE_LOOKUP", [wanted, ints(keys), rows], [result(), result(np.uint8)]))


@pytest.mark.parametrize("item_bytes", [1, 3, 4, 12, 13, 28, 29, 60, 61, 124, 200])
@pytest.mark.parametrize("kind", [1, 2])
@seeds(2)
def test_lsh_projection(draw, kind, item_bytes):
    count = draw.integer(1, 4)
    inputs = [draw.tensor("float32", [5, 7]), draw.tensor("uint8", [count, item_bytes])]
    inputs += [draw.tensor("float32", [count])] * draw.flag()
    table = options("LSHProjection", type=kind)
    check_exact(single("LSH_PROJECTION", inputs, result(np.int32), table))


@pytest.mark.parametrize("combiner", range(3))
@seeds(3)
def test_embedding_lookup_sparse(draw, combiner):
    shape = [*draw.shape(draw.integer(1, 2), 3), 4]
    indices = np.int32(np.argwhere(draw.rng.random(shape) < 0.4))
    ids = Tensor(np.int32(draw.rng.integers(0, 5, len(indices))))
    weights, table = draw.tensor("float32", [len(indices)], 0.5, 2), draw.operand("float32", [5, 3])
    inputs = [ids, Tensor(indices), ints(shape), weights, table]
    fields = options("EmbeddingLookupSparse", combiner=combiner)
    check(single("EMBEDDING_LOOKUP_SPARSE", inputs, result(), fields))


@pytest.mark.parametrize("index", [-1, 3])
def test_an_id_outside_an_embedding_is_an_error(index):
    inputs = [Tensor(np.int32([index])), constant(np.ones((3, 2)), np.float32)]
    model = single("EMBEDDING_LOOKUP", inputs, result())
    with pytest.raises(fuselet.Error, match=f"index {index}"):
        fuselet.load(model.bytes()).run(model.feeds())


@each_type("float32", "int32")
@seeds(4)
def test_diagonals(draw, dtype):
    x = draw.tensor(dtype, draw.shape(draw.integer(2, 4)))
    diagonal = draw.tensor(dtype, [*x.data.shape[:-2], min(x.data.shape[-2:])])
    check(single("MATRIX_DIAG", [diagonal], x.like()))
    check(single("MATRIX_SET_DIAG", [x, diagonal], x.like()))


@each_type("float32", "uint8")
@seeds(6)
def test_reverse_sequence(draw, dtype):
    x = draw.tensor(dtype, draw.shape(draw.integer(2, 4)))
    batch, time = (int(axis) for axis in draw.rng.permutation(x.data.ndim)[:2])
    lengths = Tensor(np.int32(draw.rng.integers(0, x.data.shape[time] + 1, x.data.shape[batch])))
    table = options("ReverseSequence", seqDim=time, batchDim=batch)
    check_exact(single("REVERSE_SEQUENCE", [x, lengths], x.like(), table))


@seeds(6)
def test_fake_quant(draw):
    low = draw.rng.uniform(-3, 0.5)
    table = options("FakeQuant", min=low, max=low + draw.rng.uniform(1, 4))
    table.numBits = draw.choice(2, 8, 16)
    check(single("FAKE_QUANT", [draw.tensor("float32", [50])], result(), table))


def pool_parameters(same, strides, sizes):
    return np.int32([2 - same, *strides[::-1], *sizes[::-1], 0, 0, 0, 0, 0]).tobytes()


@seeds(8)
def test_mediapipes_pooling_notes_the_first_maximum(draw):
    same, sizes, strides = draw.flag(), np.array(draw.shape(2, 3)), np.array(draw.shape(2, 3))
    x = np.float32(draw.rng.integers(-4, 0, [2, *(sizes + draw.shape(2)), 3]))
    padding = np.maximum(
        (x.shape[1:3] - np.ones(2, int)) // strides * strides + sizes - x.shape[1:3], 0
    )
    margins = [(0, 0), *((n // 2, n - n // 2) for n in padding * same), (0, 0)]
    padded = np.pad(x, margins, constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, sizes, (1, 2))
    windows = windows[:, :: strides[0], :: strides[1]]
    cells = windows.reshape(*windows.shape[:4], -1)
    table = pool_parameters(same, strides, sizes)
    model = single("MaxPoolingWithArgmax2D", [Tensor(x)], [result(), result()], table)
    check(model, expected=[cells.max(-1), np.float32(cells.argmax(-1) + 0.1)])
    with pytest.raises(fuselet.Error, match="max_nodes"):
        fuselet.load(model.bytes(), limits={"max_nodes": 3})


def test_mediapipes_unpooling_puts_each_value_at_its_position():
    x, positions = (Tensor(np.float32(v).reshape(1, 1, 2, 1)) for v in ([7, -8], [4.1, 2.1]))
    model = single("MaxUnpooling2D", [x, positions], result(), pool_parameters(1, [2, 3], [2, 3]))
    expected = np.float32([[0, 0, 0, 0, 0, -8], [0, 7, 0, 0, 0, 0]]).reshape(1, 2, 6, 1)
    check(model, expected=[expected])
    model.ops[0].options = pool_parameters(1, [1, 1], [2, 3])
    with pytest.raises(fuselet.Error, match="MaxUnpooling2D with strides other than its window"):
        fuselet.load(model.bytes())
