"""Recurrent cells over consecutive runs, against LiteRT."""

from copy import copy

import numpy as np
import pytest

import fuselet
from tflite.builder import (
    Activation,
    Model,
    Op,
    Tensor,
    constant,
    ints,
    options,
    result,
    single,
    variable,
)
from tflite.harness import check, check_stateful, run_litert, seeds

each_kind = pytest.mark.parametrize("hybrid", [False, True], ids=["float", "hybrid"])


def weights(draw, shape, hybrid=False):
    reals = draw.rng.uniform(-1, 1, shape) / np.sqrt(shape[-1])
    if not hybrid:
        return constant(reals, np.float32)
    scale = np.abs(reals).max() / 127
    return constant(np.round(reals / scale), np.int8, scale=scale)


def state(*shape):
    return variable(result(), shape)


def sequence(draw, batch, depth, time_major, dtype="float32"):
    steps = draw.integer(1, 5)
    return draw.tensor(dtype, [steps, batch, depth] if time_major else [batch, steps, depth], -2, 2)


def check_cell(draw, name, inputs, table, hybrid):
    """A float that lies at a tie may be quantised either way, which moves a sum by one step."""
    table.asymmetricQuantizeInputs = hybrid and draw.flag()
    model = single(name, inputs, result(), table)
    check_stateful(model, draw, tolerance=1e-2 if hybrid else 1e-5)


def check_both_ways(draw, name, inputs, table, hybrid, auxiliary):
    """LiteRT misplaces the rows of some batch-major forms, and of the RNN's time-major hybrid one,
    so it runs the other form. It may crash on integer weights with an auxiliary input, so there it
    gets the real weights, and the tolerance is the error of quantising the inputs."""
    table.asymmetricQuantizeInputs = hybrid and draw.flag()
    model = single(name, inputs, [result() for _ in range(2 - table.mergeOutputs)], table)
    in_floats = hybrid and auxiliary != "none"
    time_major = in_floats or not (hybrid and name.endswith("RNN"))
    order, before = ints([0, 1, 2] if table.timeMajor == time_major else [1, 0, 2]), []

    def twin_of(tensor):
        if tensor in model.inputs:
            before.append(Op("TRANSPOSE", [tensor, order], [result()]))
            return before[-1].outputs[0]
        if in_floats and tensor and tensor.scale:
            return constant(tensor.data * tensor.scale, np.float32)
        return tensor

    inner = Op(name, [twin_of(t) for t in inputs], [result() for _ in model.outputs], copy(table))
    inner.options.timeMajor = time_major
    after = [Op("TRANSPOSE", [y, order], [result()]) for y in inner.outputs]
    twin = Model([*before, inner, *after], [op.outputs[0] for op in after])
    tolerance = 5e-2 if in_floats else 1e-2 if hybrid else 1e-5
    check_stateful(model, draw, tolerance=tolerance, twin=twin)


class Lstm:
    """A random choice among an LSTM's variants."""

    def __init__(self, draw):
        self.batch, self.depth, self.cells = (draw.integer(1, n) for n in (3, 9, 20))
        self.coupled, self.peeps, self.projects, self.norms = (draw.flag() for _ in range(4))
        self.cells += 3 * self.norms
        self.width = draw.integer(1, 9) if self.projects else self.cells
        self.clips = {"cellClip": draw.choice(0, 0.3, 10), "projClip": draw.choice(0, 0.05)}

    def gates(self, make, present=True, count=4):
        """`make` gets the index of each gate that there is."""
        return [make(i) if present and (i or not self.coupled) else None for i in range(count)]

    def float_operands(self, draw, hybrid):
        return [
            *self.gates(lambda _: weights(draw, [self.cells, self.depth], hybrid)),
            *self.gates(lambda _: weights(draw, [self.cells, self.width], hybrid)),
            *self.gates(lambda _: weights(draw, [self.cells], hybrid), self.peeps, 3),
            *self.gates(lambda _: weights(draw, [self.cells])),
            weights(draw, [self.width, self.cells], hybrid) if self.projects else None,
            weights(draw, [self.width]) if self.projects and draw.flag() else None,
        ]

    def states(self):
        return [state(self.batch, self.width), state(self.batch, self.cells)]


@each_kind
@pytest.mark.parametrize("name", ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"])
@seeds(12)
def test_lstm(draw, name, hybrid):
    lstm = Lstm(draw)
    fields = {"fusedActivationFunction": draw.choice(Activation.TANH, Activation.RELU6)}
    if name == "LSTM":
        x, kind = draw.tensor("float32", [lstm.batch, lstm.depth]), "LSTM"
    else:
        fields["timeMajor"], kind = draw.flag(), "UnidirectionalSequenceLSTM"
        x = sequence(draw, lstm.batch, lstm.depth, fields["timeMajor"])
    norms = lstm.gates(lambda _: weights(draw, [lstm.cells]), lstm.norms)
    inputs = [x, *lstm.float_operands(draw, hybrid), *lstm.states(), *norms]
    check_cell(draw, name, inputs, options(kind, **fields, **lstm.clips), hybrid)


@each_kind
@pytest.mark.parametrize("auxiliary", ["none", "linked", "backward"])
@seeds(4)
def test_bidirectional_lstm(draw, auxiliary, hybrid):
    lstm, merges, time_major = Lstm(draw), draw.flag(), draw.flag()
    x = sequence(draw, lstm.batch, lstm.depth, time_major)
    inputs = [x, *lstm.float_operands(draw, hybrid), *lstm.float_operands(draw, hybrid)]
    inputs += [*lstm.states(), *lstm.states()]
    inputs += [None if auxiliary == "none" else draw.tensor("float32", x.data.shape, -2, 2)]
    for _ in range(2):
        shape = [lstm.cells, lstm.depth]
        inputs += lstm.gates(lambda _, s=shape: weights(draw, s, hybrid), auxiliary == "linked")
    table = options("BidirectionalSequenceLSTM", mergeOutputs=merges, timeMajor=time_major)
    vars(table).update(lstm.clips, fusedActivationFunction=Activation.TANH)
    check_both_ways(draw, "BIDIRECTIONAL_SEQUENCE_LSTM", inputs, table, hybrid, auxiliary)


def test_recurrent_weights_may_be_diagonals(draw):
    lstm = Lstm(draw)
    lstm.projects, lstm.width = False, lstm.cells
    operands = lstm.float_operands(draw, False)
    operands[4:8] = lstm.gates(lambda _: weights(draw, [lstm.cells]))
    inputs = [sequence(draw, lstm.batch, lstm.depth, False), *operands, *lstm.states()]
    table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=Activation.TANH)
    table.diagonalRecurrentTensors = True
    check_cell(draw, "UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, table, False)


@pytest.mark.parametrize("name", ["LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"])
@seeds(30)
def test_an_integer_lstm_gives_the_same_bytes(draw, name):
    lstm, time_major = Lstm(draw), draw.flag()
    # LiteRT reads as many peephole weights as there are outputs, not cells.
    lstm.width = lstm.cells if lstm.peeps else lstm.width
    x = sequence(draw, lstm.batch, lstm.depth, time_major, "int8")
    table = options("UnidirectionalSequenceLSTM", timeMajor=time_major)
    if name == "LSTM":
        x, table = draw.tensor("int8", [lstm.batch, lstm.depth], -2, 2), options("LSTM")
    vars(table).update(lstm.clips, fusedActivationFunction=Activation.TANH)
    y = draw.result("int8", -0.6, 0.8)
    hidden = draw.result("int8", -0.8, 0.6) if lstm.projects else y.like()

    def matrix(*shape):
        tensor = weights(draw, shape, True)
        tensor.scale *= draw.choice(1, 3, 10)
        return tensor

    def vector(dtype, reach, size=lstm.cells):
        return constant(draw.rng.integers(-reach, reach, size), dtype, scale=1 / reach)

    inputs = [
        x,
        *lstm.gates(lambda _: matrix(lstm.cells, lstm.depth)),
        *lstm.gates(lambda _: matrix(lstm.cells, lstm.width)),
        *lstm.gates(lambda _: vector(np.int16, 30000), lstm.peeps, 3),
        *lstm.gates(lambda _: vector(np.int32, 10**7 if lstm.norms else 5000)),
        matrix(lstm.width, lstm.cells) if lstm.projects else None,
        vector(np.int32, 2000, lstm.width) if lstm.projects and draw.flag() else None,
        variable(y, [lstm.batch, lstm.width]),
        variable(result(np.int16, 2.0 ** draw.integer(-15, -9)), [lstm.batch, lstm.cells]),
        *lstm.gates(lambda _: vector(np.int16, 30000), lstm.norms),
    ]
    inner = [*(result(np.int16, draw.rng.uniform(2e-4, 1e-3)) for _ in range(4)), hidden]
    check_stateful(Model([Op(name, inputs, [y], table, inner)]), draw, steps=0)


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@seeds(4)
def test_basic_lstm(draw, dtype):
    batch, depth, cells = draw.shape(3, 12)
    like, wide = result(), result()
    if dtype == "uint8":
        like, wide = result(np.uint8, 1 / 128, 128), result(np.int16, 2**-11)
    x, y = (draw.tensor(dtype, [batch, n], -1, 1, like=like) for n in (depth, cells))
    cell = draw.tensor(wide.data.dtype.name, [batch, cells], like=wide)
    matrix = draw.tensor(dtype, [4 * cells, depth + cells], -1, 1.5)
    bias = weights(draw, [4 * cells])
    if dtype == "uint8":
        # Under a smaller scale there is a shift, whose ties LiteRT's matrix library rounds up.
        matrix.scale = draw.rng.uniform(1, 2) / 64
        bias = constant(bias.data * 10000, np.int32, scale=matrix.scale / 128)
    matrix.is_constant = True
    outputs = [like.like(), wide.like(), like.like(), wide.like()]
    table = options("LSTM", kernelType=1, fusedActivationFunction=Activation.TANH)
    check(Model([Op("LSTM", [x, y, matrix, bias, cell], outputs, table)], outputs[:2]), steps=0)


def rnn_operands(draw, batch, depth, units, hybrid):
    matrices = [weights(draw, [units, n], hybrid) for n in (depth, units)]
    return [*matrices, weights(draw, [units]), state(batch, units)]


@each_kind
@pytest.mark.parametrize("name", ["RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"])
@seeds(5)
def test_rnn(draw, name, hybrid):
    batch, depth, units = draw.shape(3, 9)
    x, table = draw.tensor("float32", [batch, depth]), options("RNN")
    if name != "RNN":
        table = options("SequenceRNN", timeMajor=draw.flag())
        x = sequence(draw, batch, depth, table.timeMajor)
    table.fusedActivationFunction = draw.choice(Activation.TANH, draw.activation())
    check_cell(draw, name, [x, *rnn_operands(draw, batch, depth, units, hybrid)], table, hybrid)


@each_kind
@pytest.mark.parametrize("auxiliary", ["none", "linked", "backward"])
@seeds(4)
def test_bidirectional_rnn(draw, auxiliary, hybrid):
    (batch, depth, units), merges, time_major = draw.shape(3, 9), draw.flag(), draw.flag()
    x = sequence(draw, batch, depth, time_major)
    inputs = [x, *(t for _ in range(2) for t in rnn_operands(draw, batch, depth, units, hybrid))]
    inputs += [None if auxiliary == "none" else draw.tensor("float32", x.data.shape, -2, 2)]
    inputs += [weights(draw, [units, depth], hybrid) if auxiliary == "linked" else None] * 2
    table = options("BidirectionalSequenceRNN", mergeOutputs=merges, timeMajor=time_major)
    table.fusedActivationFunction = Activation.TANH
    check_both_ways(draw, "BIDIRECTIONAL_SEQUENCE_RNN", inputs, table, hybrid, auxiliary)


@each_kind
@seeds(6)
def test_svdf(draw, hybrid):
    (batch, depth, units, memory), rank = draw.shape(4), draw.integer(1, 3)
    inputs = [
        draw.tensor("float32", [batch, depth]),
        *(weights(draw, [units * rank, n], hybrid) for n in (depth, memory)),
        weights(draw, [units]) if draw.flag() else None,
        state(batch, memory * units * rank),
    ]
    table = options("SVDF", rank=rank, fusedActivationFunction=draw.activation())
    check_cell(draw, "SVDF", inputs, table, hybrid)


@seeds(6)
def test_integer_svdf(draw):
    (batch, depth, units, memory), rank = draw.shape(4), draw.integer(1, 3)
    times = constant(draw.rng.integers(-500, 500, [units * rank, memory]), np.int16, scale=1e-3)
    inputs = [
        draw.tensor("int8", [batch, depth]),
        weights(draw, [units * rank, depth], True),
        times,
        constant(draw.rng.integers(-(10**6), 10**6, units), np.int32, scale=1e-6),
        variable(result(np.int16, 1e-3), [batch, memory * units * rank]),
    ]
    table = options("SVDF", rank=rank, fusedActivationFunction=Activation.RELU)
    check_stateful(single("SVDF", inputs, draw.result("int8", 0, 4), table), draw)


def test_sessions_keep_their_own_state(draw):
    inputs = [draw.tensor("float32", [2, 3]), *rnn_operands(draw, 2, 3, 4, False)]
    source = single("RNN", inputs, result(), options("RNN"))
    model, (first,) = fuselet.load(source.bytes()), run_litert(source)
    used = model.session()
    used.run(source.feeds())
    for runner, is_fresh in [(used, False), (model.session(), True), (model, True)]:
        (y,) = runner.run(source.feeds()).values()
        assert np.allclose(y, first, atol=1e-6) == is_fresh


def test_a_batch_that_the_state_does_not_fit_is_named(draw):
    x = Tensor(np.zeros((2, 3), np.float32), name="x", fields={"shapeSignature": [-1, 3]})
    source = single("RNN", [x, *rnn_operands(draw, 2, 3, 4, False)], result(), options("RNN"))
    with pytest.raises(fuselet.Error, match="4 elements for each of 5 sequences"):
        fuselet.load(source.bytes()).run({"x": np.zeros((5, 3), np.float32)})
