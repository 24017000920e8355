"""Random graphs with open extents, over random sequences of shapes."""

import numpy as np

import fuselet
from onnx_import.builder import Builder, Const
from onnx_import.harness import repeat
from open_extents import outcome


class RandomGraph(Builder):
    """Each method takes and gives a tensor [batch, channels, length], and may change `channels`."""

    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.channels = cases.choice([1, 3, 8, 20])
        x = self.operand(cases.array([1, self.channels, 1]))
        dimensions = self.graph.input[0].type.tensor_type.shape.dim
        dimensions[0].dim_param, dimensions[2].dim_param = "batch", "length"
        blocks = [getattr(self, name) for name in dir(self) if name.startswith("with_")]
        for _ in range(cases.randint(2, 6)):
            x = cases.choice(blocks)(x)
        self.add("Identity", x)

    def weights(self, *shape):
        return Const(self.cases.array(shape, low=-1, high=1) / np.float32(np.sqrt(max(shape[1:]))))

    def widen(self):
        before, self.channels = self.channels, self.cases.choice([1, 4, 16, 24])
        return self.channels, before

    def turned(self, x):
        return self.add("Transpose", x, perm=[0, 2, 1])

    def extent(self, x, axis):
        return self.add("Gather", self.add("Shape", x), Const(axis, np.int64))

    def with_convolution(self, x):
        size, stride = self.cases.choice([1, 3, 5]), self.cases.randint(1, 2)
        padding = self.cases.choice([{"auto_pad": "SAME_UPPER"}, {"pads": [size // 2] * 2}])
        y = self.add("Conv", x, self.weights(*self.widen(), size), strides=[stride], **padding)
        return self.add("Relu", y)

    def with_depthwise_residual(self, x):
        weights = self.weights(self.channels, 1, 3)
        return self.add("Add", x, self.add("Conv", x, weights, group=self.channels, pads=[1, 1]))

    def with_picture(self, x):
        column, row = self.add("Unsqueeze", x, [3]), self.add("Unsqueeze", x, [2])
        y = self.add("Add", column, row)
        y = self.add("Conv", y, self.weights(*self.widen(), 3, 3), pads=[1] * 4)
        return self.add("ReduceMean", y, [self.cases.randint(2, 3)], keepdims=0)

    def with_transposed_convolution(self, x):
        weights = self.weights(*self.widen()[::-1], 4)
        return self.add("ConvTranspose", x, weights, strides=[2], pads=[1, 1])

    def with_pooling(self, x):
        op = self.cases.choice(["MaxPool", "AveragePool"])
        return self.add(op, x, kernel_shape=[3], strides=[2], pads=[1, 1])

    def with_excitation(self, x):
        return self.add("Mul", x, self.add("Sigmoid", self.add("GlobalAveragePool", x)))

    def with_dense_layer(self, x):
        y = self.add("MatMul", self.turned(x), self.weights(*self.widen()[::-1]))
        return self.turned(self.add("Gelu", y))

    def with_causal_attention(self, x):
        one = Const(1, np.int64)
        positions = self.add("Range", Const(0, np.int64), self.extent(x, 2), one)
        is_past = self.add("LessOrEqual", positions, self.add("Unsqueeze", positions, [1]))
        scores = self.add("Tanh", self.add("MatMul", self.turned(x), x))
        shares = self.add("Softmax", self.add("Where", is_past, scores, Const(-1e4, "f")))
        return self.turned(self.add("MatMul", shares, self.turned(x)))

    def with_slice(self, x):
        start, step = self.cases.randint(-3, 2), self.cases.randint(1, 2)
        return self.add("Slice", x, [start], [self.cases.choice([-1, 9, 2**62])], [2], [step])

    def with_concatenation(self, x):
        axis = self.cases.randint(0, 2)
        self.channels *= 2 if axis == 1 else 1
        return self.add("Concat", x, self.add("Neg", x), axis=axis)

    def with_padding(self, x):
        return self.add("Pad", x, [0, 0, self.cases.randint(0, 2), 0, 0, 1])

    def with_resize(self, x):
        mode = self.cases.choice(["nearest", "linear"])
        return self.add("Resize", x, None, Const([1, 1, 2], "f"), mode=mode)

    def with_rows_and_back(self, x):
        y = self.turned(x)
        rows = self.add("Softmax", self.add("Reshape", y, [-1, self.channels]))
        return self.turned(self.add("Reshape", rows, self.add("Shape", y), allowzero=1))

    def with_selection(self, x):
        """As many columns as the data has: about two in three."""
        counts = self.add("CumSum", self.add("Exp", self.add("Sub", x, x)), Const(2, np.int64))
        marks = self.add(
            "Mod", self.add("ReduceMax", counts, [0, 1], keepdims=0), Const(3, "f"), fmod=1
        )
        return self.add("Gather", x, self.add("Squeeze", self.add("NonZero", marks), [0]), axis=2)

    def with_recurrence(self, x):
        op, gates = self.cases.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        units, features = self.widen()
        weights = [self.weights(1, gates * units, width) for width in (features, units)]
        steps = self.add("Transpose", x, perm=[2, 0, 1])
        direction = self.cases.choice(["forward", "reverse"])
        y = self.add(op, steps, *weights, hidden_size=units, direction=direction)
        return self.add("Transpose", self.add("Squeeze", y, [1]), perm=[1, 2, 0])


@repeat(150)
def test_a_result_is_right_and_has_the_same_bits_whatever_came_before(cases):
    graph = RandomGraph(cases)
    content = graph.bytes()
    model = fuselet.load(content, threads=cases.randint(1, 3))
    session = model.session()
    for turn in range(10):
        batch = cases.choice([0, 1, 1, 2, 3, 5]) if turn else 2
        length = cases.choice([0, 1, 2, 3, cases.randint(4, 40), cases.randint(4, 40)])
        x = cases.array([batch, graph.feeds["x0"].shape[1], length if turn else 24], low=-1, high=1)
        for dimension, extent in zip(
            graph.graph.input[0].type.tensor_type.shape.dim, x.shape, strict=True
        ):
            dimension.dim_value = extent
        try:
            (want,) = fuselet.load(graph.bytes(), backend="reference").run({"x0": x}).values()
        except fuselet.Error:
            assert outcome(model, {"x0": x}) is None, x.shape
            continue
        (got,) = session.run({"x0": x}).values()
        bound = 2e-5 * np.abs(want).max(initial=1, where=np.isfinite(want))
        np.testing.assert_allclose(got, want, rtol=0, atol=bound, strict=True)
        assert [(got.dtype, got.shape, got.tobytes())] == outcome(content, {"x0": x}), x.shape
