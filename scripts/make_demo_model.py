"""Trains the demo's classifier of drawn shapes, and writes it with its labels and an input.

Needs NumPy, Pillow and onnx. The pictures are drawn here, from a fixed seed.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw

Array = NDArray[np.float32]

FOLDER = Path(__file__).resolve().parents[1] / "examples/shapes"
SIZE = 32
CHANNELS = [1, 8, 16, 32]  # Each step is a 3x3 convolution, a ReLU and a 2x2 pooling.
FEATURES = CHANNELS[-1] * (SIZE >> (len(CHANNELS) - 1)) ** 2
STEPS = 1500
BATCH = 32

# Each outline as the distances of its corners from the centre, at equal angles.
SHAPES = {
    "circle": [1.0] * 48,
    "triangle": [1.0] * 3,
    "square": [1.0] * 4,
    "star": [1.0, 0.42] * 5,
    "cross": [1.0, 1.0, 0.36] * 4,
}


def draw(shape: str, random: np.random.Generator, size: int = 3 * SIZE) -> Image.Image:
    """The shape at a random place, size and angle, light on dark or dark on light."""
    radius = random.uniform(0.28, 0.45) * size
    centre = complex(*random.uniform(radius, size - radius, 2))
    turns = random.uniform() + np.arange(len(SHAPES[shape])) / len(SHAPES[shape])
    corners = centre + radius * np.array(SHAPES[shape]) * np.exp(2j * np.pi * turns)
    paper, ink = random.permutation([random.integers(0, 100), random.integers(156, 256)]).tolist()
    image = Image.new("L", (size, size), paper)
    ImageDraw.Draw(image).polygon([(corner.real, corner.imag) for corner in corners], ink)
    return image


def make_batch(count: int, random: np.random.Generator) -> tuple[Array, NDArray[np.int64]]:
    """Noisy pictures, scaled to [-1, 1] as `fuselet run` does by default, and their classes."""
    classes = random.integers(len(SHAPES), size=count)
    images = [draw(list(SHAPES)[index], random) for index in classes]
    pixels = np.array([image.resize((SIZE, SIZE), Image.Resampling.BILINEAR) for image in images])
    noise = random.normal(size=pixels.shape) * random.uniform(0, 8, (count, 1, 1))
    return ((pixels + noise) / 127.5 - 1).astype(np.float32)[..., None], classes


def patches(x: Array) -> Array:
    """A row for each pixel of an NHWC batch: its 3x3 neighbourhood, channel by channel."""
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    return sliding_window_view(padded, (3, 3), axis=(1, 2)).reshape(-1, x.shape[3] * 9)


class Network:
    """Weights in ONNX's layouts, with the forward and backward pass in channels-last order."""

    def __init__(self, random: np.random.Generator) -> None:
        shapes: list[tuple[int, ...]] = [(new, old, 3, 3) for old, new in pairwise(CHANNELS)]
        shapes.append((len(SHAPES), FEATURES))
        self.weights = [
            random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape).astype(np.float32)
            for shape in shapes
        ]
        self.biases = [np.zeros(shape[0], np.float32) for shape in shapes]

    def forward(self, x: Array) -> Array:
        self.layers = []
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            rows, half = patches(x), x.shape[1] // 2
            y = rows @ weight.reshape(len(weight), -1).T + bias
            windows = y.reshape(len(x), half, 2, half, 2, -1)
            x = np.maximum(windows.max(axis=(2, 4)), 0)
            self.layers.append((rows, windows == x[:, :, None, :, None]))
        self.features = x.transpose(0, 3, 1, 2)
        logits = self.features.reshape(len(x), -1) @ self.weights[-1].T + self.biases[-1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def gradients(self, error: Array) -> list[Array]:
        """Those of the weights, then of the biases, given that of the latest pass's logits."""
        weights, biases = [error.T @ self.features.reshape(len(error), -1)], [error.sum(axis=0)]
        error = (error @ self.weights[-1]).reshape(self.features.shape).transpose(0, 2, 3, 1)
        for weight, (rows, chosen) in zip(self.weights[-2::-1], self.layers[::-1], strict=True):
            shape = (len(error), 2 * chosen.shape[1], 2 * chosen.shape[3], -1)
            error = (error[:, :, None, :, None] * chosen).reshape(shape)
            weights.insert(0, (error.reshape(len(rows), -1).T @ rows).reshape(weight.shape))
            biases.insert(0, error.sum(axis=(0, 1, 2)))
            if weight is not self.weights[0]:
                mirrored = weight[:, :, ::-1, ::-1].swapaxes(0, 1).reshape(weight.shape[1], -1)
                error = (patches(error) @ mirrored.T).reshape(shape)
        return weights + biases


def train(network: Network, random: np.random.Generator) -> None:
    """Adam on the cross-entropy, with new pictures at every step."""
    parameters = network.weights + network.biases
    moments = [(np.zeros_like(parameter), np.zeros_like(parameter)) for parameter in parameters]
    for step in range(STEPS):
        images, classes = make_batch(BATCH, random)
        error = network.forward(images) - np.eye(len(SHAPES), dtype=np.float32)[classes]
        gradients = network.gradients(error / BATCH)
        rate = 4e-3 * min(step / 100, 1 - step / STEPS)
        for parameter, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)


def describe_input(model: onnx.ModelProto) -> None:
    """States the scaling of `make_batch`, in ONNX's own metadata for images."""
    model.graph.input[0].type.denotation = "IMAGE"
    stated = {"Image.BitmapPixelFormat": "Gray8", "Image.NominalPixelRange": "Normalized_1_1"}
    helper.set_model_props(model, stated)


def export(network: Network) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def add(operator: str, name: str, *operands: np.ndarray, **attributes: int | list[int]) -> None:
        names = [f"{name}.{index}" for index in range(len(operands))]
        constants.extend(map(numpy_helper.from_array, operands, names))
        inputs = [nodes[-1].name if nodes else "image", *names]
        nodes.append(
            helper.make_node(operator, inputs, [name], name, None, None, None, **attributes)
        )

    layers = list(zip(network.weights, network.biases, strict=True))
    for number, layer in enumerate(layers[:-1], 1):
        add("Conv", f"conv{number}", *layer, kernel_shape=[3, 3], pads=[1] * 4)
        add("Relu", f"relu{number}")
        add("MaxPool", f"pool{number}", kernel_shape=[2, 2], strides=[2, 2])
    add("Reshape", "flatten", np.array([1, FEATURES], np.int64))
    add("Gemm", "dense", *layers[-1], transB=1)
    add("Softmax", "scores", axis=1)
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 1, SIZE, SIZE])
    scores = helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [1, len(SHAPES)])
    graph = helper.make_graph(nodes, "shapes", [image], [scores], constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    describe_input(model)
    return model


def main() -> None:
    random = np.random.default_rng(0)
    network = Network(random)
    train(network, random)
    images, classes = make_batch(2000, random)
    print(f"accuracy on new pictures: {np.mean(network.forward(images).argmax(1) == classes):.1%}")

    model = export(network)
    onnx.checker.check_model(model, full_check=True)
    FOLDER.mkdir(exist_ok=True)
    onnx.save(model, FOLDER / "shapes.onnx")
    (FOLDER / "labels.txt").write_text("".join(f"{shape}\n" for shape in SHAPES))
    draw("star", random, 256).save(FOLDER / "star.png")


if __name__ == "__main__":
    main()
