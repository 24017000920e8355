"""What a session keeps between runs, and what a loop keeps between turns."""

import pickle

import numpy as np
import onnx
import pytest

import fuselet
from onnx_import.builder import single
from tflite.builder import Model, Op, Tensor, ints, result


def parsed(graph):
    return onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>' + graph
    ).SerializeToString()


TOTALS = parsed("""
g (float[2] x, float[2] total) => (float[2] before, float[2] next) {
  before = Identity(total)
  next = Add(total, x)
}""")
# Writes a row of the table, and then reads one.
TABLE = parsed("""
g (float[1000, 4] table, int64[1, 1] to, float[1, 4] row, int64 from)
  => (float[4] y, float[1000, 4] next) {
  next = ScatterND(table, to, row)
  y = Gather(next, from)
}""")
ONES = {"x": np.ones(2, "f")}


def write_and_read(session, to, value, source):
    feeds = {"to": np.array([[to]]), "row": np.full([1, 4], value, "f"), "from": np.int64(source)}
    return session.run(feeds)["y"][0]


@pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])
def test_each_session_keeps_its_own_state_from_zeros(backend):
    model = fuselet.load(TOTALS, backend=backend, state={"total": "next"})
    assert [tensor.name for tensor in (*model.inputs, *model.outputs)] == ["x", "before"]
    session = model.session()
    assert [session.run(ONES)["before"][0] for _ in range(3)] == [0, 1, 2]
    assert model.session().run(ONES)["before"][0] == 0
    session.reset()
    assert session.run(ONES)["before"][0] == 0


def test_a_pickled_model_keeps_the_option():
    model = pickle.loads(pickle.dumps(fuselet.load(TOTALS, state={"total": "next"})))
    assert [model.run(ONES)["before"][0] for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(
    ("content", "state", "cause"),
    [
        (TOTALS, {"sum": "next"}, '"sum"'),
        (TOTALS, {"total": "later"}, '"later"'),
        (TABLE, {"table": "y"}, '"table"'),
    ],
    ids=["input", "output", "shape"],
)
def test_a_wrong_pair_is_named(content, state, cause):
    with pytest.raises(fuselet.Error, match=cause):
        fuselet.load(content, state=state)


def test_a_scatter_updates_the_state_in_place():
    # The limit leaves room for the model's first state and the session's, but not for a third.
    limits = {"max_memory_bytes": 16_000 * 2 + 15_000}
    session = fuselet.load(TABLE, state={"table": "next"}, limits=limits, threads=1).session()
    assert [write_and_read(session, i, i + 5, 0) for i in range(3)] == [5, 5, 5]
    assert write_and_read(session, 0, 9, 2) == 7


def test_a_failed_run_takes_its_update_back():
    session = fuselet.load(TABLE, state={"table": "next"}).session()
    write_and_read(session, 3, 1, 3)
    with pytest.raises(fuselet.Error, match="outside"):
        write_and_read(session, 3, 2, 1000)
    assert write_and_read(session, 4, 0, 3) == 1


def test_a_scatter_leaves_the_caller_s_input_alone():
    table = np.zeros([1000, 4], "f")
    feeds = {"to": np.array([[1]]), "row": np.ones([1, 4], "f"), "from": np.int64(1)}
    assert fuselet.load(TABLE).run(feeds | {"table": table})["y"][0] == 1
    assert not table.any()


def test_a_loop_that_slices_by_its_counter_takes_a_few_plans():
    content = parsed("""
    g (float[n, 4] x) => (float[1, 4] y) <int64[1] zero = {0}, int64[1] one = {1}> {
      trips = Shape<end = 1>(x)
      first = Slice(x, zero, one)
      y = Loop(trips, , first)
        <body = b (int64 i, bool go, float[1, 4] sum) => (bool on, float[1, 4] next) {
        on = Identity(go)
        start = Unsqueeze(i, zero)
        end = Add(start, one)
        row = Slice(x, start, end)
        next = Add(sum, row)
      }>
    }""")
    x = np.arange(20_000, dtype="f").reshape(-1, 4) % 7
    session = fuselet.load(content).session()
    np.testing.assert_array_equal(session.run({"x": x})["y"][0], x.sum(0) + x[0])
    assert session.preparation().plans <= 8


def test_a_slice_of_a_cache_is_updated_in_place():
    cache = Tensor(np.zeros([1, 4, 1000, 16], "f"), name="cache")
    row, start = Tensor(np.ones([1, 4, 1, 16], "f")), Tensor(np.int32([0, 0, 0, 0]))
    updated, y = Tensor(np.zeros((), "f"), name="next"), result()
    update = Op("DYNAMIC_UPDATE_SLICE", [cache, row, start], [updated])
    model = Model([update, Op("SUM", [updated, ints([0, 1, 2, 3])], [y])], [y, updated])
    limits = {"max_memory_bytes": cache.data.nbytes * 3 - 1}
    loaded = fuselet.load(model.bytes(), state={"cache": "next"}, limits=limits, threads=1)
    for position in range(4):
        feeds = {model.name(row): row.data, model.name(start): np.int32([0, 0, position, 0])}
        assert loaded.run(feeds)[model.name(y)] == 64 * (position + 1)


def test_a_model_need_not_work_at_its_placeholders():
    x, y = Tensor(np.ones([1, 1], "f")), result()
    model = Model([Op("RESHAPE", [x, ints([-1, 160])], [y])])
    loaded = fuselet.load(model.opened(model.feeds()))
    for frames in (3, 7):
        outputs = loaded.run({model.name(x): np.ones([1, 160 * frames], "f")})
        assert outputs[model.name(y)].shape == (frames, 160)


def test_large_outputs_outlast_later_runs_and_their_model():
    model = fuselet.load(single("Neg", np.zeros(50_000, "f")).bytes())
    kept = {}
    for turn in range(12):
        (kept[turn],) = model.run({"x0": np.full(50_000, turn, "f")}).values()
        # The session may use again what is dropped, but not what a view still holds.
        kept[turn] = kept[turn][::7]
        if turn % 3 == 1:
            del kept[turn]
    del model
    for turn, array in kept.items():
        assert (array == -turn).all()
