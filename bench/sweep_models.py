"""Seeded layers and blocks of the kinds that real networks have, as ONNX models."""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

CHANNELS = [8, 12, 16, 20, 24, 32, 40, 48, 58, 64, 72, 96, 116, 128, 160, 192, 256, 320, 512]


class Network:
    """Each method appends a node that reads the latest result."""

    def __init__(self, shape: list[int], is_quantized: bool = False) -> None:
        self.input_shape, self.channels, self.is_quantized = shape, shape[1], is_quantized
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.words = [("int8 " if is_quantized else "") + "x".join(map(str, shape))]
        self.latest = "x"
        self.round()

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        self.weights.append(
            numpy_helper.from_array(np.asarray(values, dtype), f"w{len(self.weights)}")
        )
        return self.weights[-1].name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"t{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def add(self, operator: str, *more: str, **attributes: Any) -> str:
        self.latest = self.node(operator, self.latest, *more, **attributes)
        return self.latest

    def round(self) -> None:
        if self.is_quantized:
            parameters = self.constant(1 / 32), self.constant(128, np.uint8)
            self.add("QuantizeLinear", *parameters)
            self.add("DequantizeLinear", *parameters)

    def trained(self, shape: list[int], depth: int) -> str:
        values = np.random.default_rng(len(self.weights)).standard_normal(shape, np.float32)
        if not self.is_quantized:
            return self.constant(values / math.sqrt(depth))
        stored = self.constant(np.clip(values * 40, -127, 127).round(), np.int8)
        return self.node(
            "DequantizeLinear",
            stored,
            self.constant(1 / 40 / math.sqrt(depth)),
            self.constant(0, np.int8),
        )

    def conv(
        self, outputs: int, size: int = 1, stride: int = 1, dilation: int = 1, groups: int = 1
    ) -> "Network":
        axes = len(self.input_shape) - 2
        shape = [outputs, self.channels // groups, *[size] * axes]
        self.add(
            "Conv",
            self.trained(shape, math.prod(shape[1:])),
            strides=[stride] * axes,
            dilations=[dilation] * axes,
            pads=[size // 2 * dilation] * 2 * axes,
            group=groups,
            kernel_shape=shape[2:],
        )
        self.round()
        unusual = {"window": size, "stride": stride, "dilation": dilation, "groups": groups}
        self.words.append(
            " ".join([f"to {outputs}", *(f"{k} {v}" for k, v in unusual.items() if v > 1)])
        )
        self.channels = outputs
        return self

    def relu(self) -> "Network":
        self.add("Relu")
        self.round()
        return self

    def model(self) -> bytes:
        source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.input_shape)
        result = helper.make_tensor_value_info(self.latest, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "sweep", [source], [result], self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        return bytes(model.SerializeToString())


def picture(chance: random.Random, channels: int = 0, is_quantized: bool = False) -> Network:
    """As in a network, the sides shrink as the channels grow."""
    channels = channels or chance.choice(CHANNELS)
    side = max(int(chance.choice([600, 1200, 2400]) / channels**0.85), 5)
    return Network([1, channels, side, side * chance.choice([3, 4]) // 3], is_quantized)


def near(chance: random.Random, channels: int) -> int:
    return chance.choice([each for each in CHANNELS if channels / 4 <= each <= channels * 4])


def pointwise(chance: random.Random) -> Network:
    network = picture(chance, is_quantized=chance.random() < 0.3)
    return network.conv(near(chance, network.channels))


def dense(chance: random.Random) -> Network:
    network = picture(chance, is_quantized=chance.random() < 0.3)
    size, stride, dilation = chance.choice(
        [(3, 1, 1), (3, 2, 1), (5, 1, 1), (3, 1, 2), (3, 1, 6), (5, 2, 1)]
    )
    return network.conv(near(chance, network.channels), size, stride, dilation)


def first_layer(chance: random.Random) -> Network:
    network = Network(
        [1, chance.choice([1, 3, 3]), *[chance.choice([96, 224, 320])] * 2], chance.random() < 0.3
    )
    return network.conv(
        chance.choice(CHANNELS[:10]), *chance.choice([(3, 2), (3, 1), (5, 2), (7, 2), (4, 4)])
    )


def last_layer(chance: random.Random) -> Network:
    return picture(chance, chance.choice(CHANNELS[2:10])).conv(
        chance.choice([1, 2, 3, 4, 6]), chance.choice([1, 3, 9])
    )


def depthwise(chance: random.Random) -> Network:
    network = picture(chance, is_quantized=chance.random() < 0.3)
    window = chance.choice(
        [(3, 1, 1), (3, 2, 1), (5, 1, 1), (5, 2, 1), (7, 1, 1), (3, 1, 4), (13, 1, 1)]
    )
    return network.conv(network.channels, *window, groups=network.channels)


def grouped(chance: random.Random) -> Network:
    groups = chance.choice([2, 4, 8, 32])
    network = picture(chance, groups * chance.choice([2, 4, 8, 16, 24]))
    return network.conv(network.channels, chance.choice([1, 3, 3]), groups=groups)


def sound(chance: random.Random) -> Network:
    channels = chance.choice([1, *CHANNELS[5:]])
    network = Network(
        [
            1,
            channels,
            16_000 if channels == 1 else chance.choice([4_000, 40_000, 100_000]) // channels,
        ]
    )
    if channels == 1:
        return network.conv(
            chance.choice([32, 128, 258]), *chance.choice([(10, 5), (64, 16), (256, 128)])
        )
    if chance.random() < 0.3:
        return network.conv(channels, chance.choice([7, 15, 31]), groups=channels)
    return network.conv(
        near(chance, channels),
        *chance.choice([(1, 1, 1), (3, 1, 1), (3, 2, 1), (7, 1, 3), (11, 1, 5)]),
    )


def product(chance: random.Random) -> Network:
    depth, columns = (chance.choice([96, 257, 384, 768, 1536, 3072]) for _ in range(2))
    network = Network([chance.choice([1, 2, 3, 5, 9, 17, 50, 197]), depth], chance.random() < 0.3)
    network.add("MatMul", network.trained([depth, columns], depth))
    network.round()
    network.words.append(f"to {columns}")
    return network


def bottleneck(chance: random.Random) -> Network:
    network = picture(chance, chance.choice(CHANNELS[:12]), chance.random() < 0.4)
    narrow, wide = network.channels, network.channels * chance.choice([2, 4, 6])
    network.conv(wide).relu().conv(wide, chance.choice([3, 5]), chance.choice([1, 2]), groups=wide)
    return network.relu().conv(narrow)


KINDS: dict[str, Callable[[random.Random], Network]] = {
    kind.__name__: kind
    for kind in [
        pointwise,
        dense,
        first_layer,
        last_layer,
        depthwise,
        grouped,
        sound,
        product,
        bottleneck,
    ]
}
