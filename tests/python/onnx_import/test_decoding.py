"""A small transformer with a cache of keys and values, written as exporters write them."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper

import fuselet
from onnx_import.builder import Builder, Const

WORDS, HEADS, HEAD_SIZE, LAYERS = 50, 4, 8, 2
WIDTH = HEADS * HEAD_SIZE
CACHE = {f"past{i}": f"present{i}" for i in range(2 * LAYERS)}


class Transformer(Builder):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        declare = helper.make_tensor_value_info
        self.graph.input.append(declare("tokens", TensorProto.INT64, ["batch", "length"]))
        for name in CACHE:
            shape = ["batch", HEADS, "past", HEAD_SIZE]
            self.graph.input.append(declare(name, TensorProto.FLOAT, shape))
        past, length = self.extent("past0", 2), self.extent("tokens", 1)
        end, one = self.add("Add", past, length), Const(1, np.int64)
        positions = self.add("Range", past, end, one)
        keys = self.add("Range", Const(0, np.int64), end, one)
        self.is_visible = self.add("LessOrEqual", keys, self.add("Unsqueeze", positions, [1]))
        words = self.add("Gather", self.weights(WORDS, WIDTH), "tokens")
        x = self.add("Add", words, self.add("Gather", self.weights(512, WIDTH), positions))
        for layer in range(LAYERS):
            x = self.add("Add", x, self.attention(self.normalized(x), layer))
            hidden = self.add("Gelu", self.dense(self.normalized(x), WIDTH, 2 * WIDTH))
            x = self.add("Add", x, self.dense(hidden, 2 * WIDTH, WIDTH))
        self.publish(self.dense(self.normalized(x), WIDTH, WORDS), "logits")

    def publish(self, tensor, name):
        self.graph.node.append(helper.make_node("Identity", [tensor], [name]))
        self.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))

    def weights(self, *shape):
        return Const(self.cases.array(shape, low=-0.3, high=0.3))

    def extent(self, x, axis):
        return self.add("Gather", self.add("Shape", x), Const(axis, np.int64))

    def dense(self, x, inputs, outputs):
        return self.add("MatMul", x, self.weights(inputs, outputs))

    def normalized(self, x):
        return self.add("LayerNormalization", x, Const(np.ones(WIDTH, "f")))

    def attention(self, x, layer):
        shape = self.add("Concat", self.add("Shape", x, end=2), [HEADS, HEAD_SIZE], axis=0)

        def heads():
            y = self.add("Reshape", self.dense(x, WIDTH, WIDTH), shape)
            return self.add("Transpose", y, perm=[0, 2, 1, 3])

        def cached(index):
            joined = self.add("Concat", f"past{index}", heads(), axis=2)
            self.publish(joined, f"present{index}")
            return joined

        keys = self.add("Transpose", cached(2 * layer), perm=[0, 1, 3, 2])
        scores = self.add("MatMul", heads(), keys)
        shares = self.add("Softmax", self.add("Where", self.is_visible, scores, Const(-1e9, "f")))
        y = self.add("MatMul", shares, cached(2 * layer + 1))
        y = self.add("Transpose", y, perm=[0, 2, 1, 3])
        return self.dense(self.add("Reshape", y, self.add("Shape", x)), WIDTH, WIDTH)


def empty_cache(batch):
    return {name: np.zeros([batch, HEADS, 0, HEAD_SIZE], "f") for name in CACHE}


@pytest.mark.parametrize("keeps_state", [False, True])
def test_two_hundred_tokens_take_a_few_plans(cases, keeps_state):
    content = Transformer(cases).bytes()
    peer = onnxruntime.InferenceSession(content)
    session = fuselet.load(content, strict=True, state=CACHE if keeps_state else None).session()
    tokens, cache, plans = np.array([[3, 1, 4, 1, 5]]), empty_cache(1), 0
    for _ in range(200):
        logits, *presents = peer.run(["logits", *CACHE.values()], {"tokens": tokens} | cache)
        outputs = session.run({"tokens": tokens} | ({} if keeps_state else cache))
        np.testing.assert_allclose(outputs["logits"], logits, atol=1e-4, strict=True)
        plans += session.preparation().plans
        tokens, cache = logits[:, -1:].argmax(-1), dict(zip(CACHE, presents, strict=True))
    assert plans <= 3
    assert session.preparation().pins == []


def test_two_hundred_lengths_take_a_few_plans(cases):
    session = fuselet.load(Transformer(cases).bytes()).session()
    plans = 0
    for length in cases.sample(range(1, 201), 200):
        batch = cases.randint(1, 3)
        session.run({"tokens": np.zeros([batch, length], np.int64)} | empty_cache(batch))
        plans += session.preparation().plans
    assert plans <= 4
