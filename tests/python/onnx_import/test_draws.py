"""Random operators: their distributions, and what a seed does."""

import math
import pickle

import numpy as np
import onnx
from onnx import TensorProto, helper

import fuselet
from onnx_import.builder import single
from onnx_import.harness import BACKENDS, each

COUNT = 200_000


def drawn(model, **options):
    (result,) = fuselet.load(model.bytes(), **options).run(model.feeds).values()
    return result


def assert_follows(draws, cumulative):
    """By Kolmogorov's test, and with no correlation between neighbours."""
    ranks = (np.arange(draws.size) + 0.5) / draws.size
    assert np.abs(cumulative(np.sort(draws, axis=None)) - ranks).max() < 2 / math.sqrt(draws.size)
    flat = draws.ravel()
    assert abs(np.corrcoef(flat[1:], flat[:-1])[0, 1]) < 4 / math.sqrt(draws.size)


@each("backend", *BACKENDS)
def test_uniform_and_normal_draws_follow_their_distributions(backend):
    uniform = single("RandomUniform", shape=[COUNT], low=-1.0, high=3.0, seed=1.0)
    assert_follows(drawn(uniform, backend=backend), lambda x: (x + 1) / 4)
    like = np.zeros((4, COUNT // 4), np.float32)
    normal = single("RandomNormalLike", like, mean=2.0, scale=3.0, seed=2.0)
    erf = np.vectorize(math.erf)
    assert_follows(drawn(normal, backend=backend), lambda x: erf((x - 2) / 18**0.5) / 2 + 0.5)


def test_draws_of_classes_have_the_given_chances():
    chances = np.float32([0, 0.1, 0.9, 1])
    coins = drawn(single("Bernoulli", np.tile(chances, (COUNT, 1)), seed=3.0))
    np.testing.assert_allclose(coins.mean(axis=0, dtype=float), chances, atol=0.003)
    assert (coins[:, 0].max(), coins[:, 3].min()) == (0, 1)
    logits = np.log(np.float32([[1, 3, 6]]))
    classes = drawn(single("Multinomial", logits, sample_size=COUNT, seed=0.0))
    np.testing.assert_allclose(np.bincount(classes[0]) / COUNT, [0.1, 0.3, 0.6], atol=0.004)


def test_a_seed_gives_the_same_draws_on_every_backend_and_thread_count():
    model = single("RandomUniform", shape=[3, 50_001], seed=0.0)
    expected = drawn(model, backend="reference")
    for threads in 1, 2, 3:
        np.testing.assert_array_equal(drawn(model, threads=threads, strict=True), expected)
    assert (drawn(single("RandomUniform", shape=[3, 50_001], seed=1.0)) != expected).mean() > 0.99


def test_the_seed_of_a_load_repeats_the_draws_of_each_node():
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        noise () => (float[999] a, float[999] b) {
            a = RandomUniform<shape = [999]>()
            b = RandomUniform<shape = [999]>()
        }""").SerializeToString()
    seeded = fuselet.load(model, backend="reference", seed=7)
    expected = seeded.run({})
    assert (expected["a"] != expected["b"]).mean() > 0.99
    others = [fuselet.load(model, threads=threads, seed=7) for threads in (1, 2)]
    for again in seeded, pickle.loads(pickle.dumps(seeded)), *others:
        np.testing.assert_equal(again.run({}), expected)
    assert (fuselet.load(model, seed=0).run({})["a"] != expected["a"]).mean() > 0.99


@each("backend", *BACKENDS)
def test_without_a_seed_each_run_draws_afresh(backend):
    model = fuselet.load(single("RandomNormal", shape=[100]).bytes(), backend=backend)
    (first,), (second,) = model.run({}).values(), model.run({}).values()
    assert (first != second).mean() > 0.9


@each(("dtype", "expected"), (None, np.float16), (TensorProto.FLOAT, np.float32), (11, np.float64))
def test_the_type_is_the_inputs_unless_it_is_given(dtype, expected):
    model = single("RandomUniformLike", np.zeros(3, np.float16), dtype=dtype)
    assert drawn(model).dtype == expected


def loop_of_draws(**attributes):
    def value(name, dtype):
        return helper.make_tensor_value_info(name, dtype, None)

    body = helper.make_graph(
        [helper.make_node("RandomUniform", [], ["draw"], shape=[4], **attributes)],
        "body",
        [value("turn", TensorProto.INT64), value("goes_on", TensorProto.BOOL)],
        [value("goes_on", TensorProto.BOOL), value("draw", TensorProto.FLOAT)],
    )
    return single("Loop", np.array(50), np.array(True), body=body)


def test_the_turns_of_a_loop_never_repeat_their_draws():
    assert len(np.unique(drawn(loop_of_draws()), axis=0)) == 50
    seeded = drawn(loop_of_draws(seed=1.0))
    assert len(np.unique(seeded, axis=0)) == 50
    np.testing.assert_array_equal(drawn(loop_of_draws(seed=1.0), backend="reference"), seeded)
