"""A small decoder of our own, in the forms that exporters and quantisers give such models."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from onnx_import.builder import Builder, Const

WORDS, HEADS, SHARED_HEADS, HEAD_SIZE, LAYERS, LONGEST = 150, 4, 2, 32, 2, 700
WIDTH, BLOCK = HEADS * HEAD_SIZE, 32


def packed(integers, bits):
    """Each row's unsigned integers in bytes, the first in the lowest bits."""
    fields = np.unpackbits(integers.astype(np.uint8)[..., None], axis=-1, bitorder="little")
    rows = fields[..., :bits].reshape(*integers.shape[:-1], -1)
    return np.packbits(rows, axis=-1, bitorder="little")


class Llama(Builder):
    """`attention` is "spelled", "onnx" or "grouped". `weights` is "float", "blocks", "rounded" for
    blocks that allow int8 activations, or "dynamic" for dynamic int8."""

    def __init__(self, cases, attention="spelled", weights="float", dtype="float32"):
        super().__init__(opset=23)
        self.cases, self.kind, self.dtype = cases, weights, np.dtype(dtype)
        self.declare("input_ids", "int64", ["batch", "length"])
        self.declare("attention_mask", "int64", ["batch", "total"])
        angles = np.arange(LONGEST)[:, None] * 0.7 ** np.arange(HEAD_SIZE // 2)
        self.angles = [self.operand(Const(f(angles), dtype)) for f in (np.cos, np.sin)]
        if attention != "grouped":
            self.declare("position_ids", "int64", ["batch", "length"])
        table = self.matrix(WORDS, WIDTH)
        x = self.embedded(table)
        for layer in range(LAYERS):
            x = self.add(
                "Add", x, self.attention(getattr(self, attention), self.normalized(x), layer)
            )
            x = self.add("Add", x, self.feed_forward(self.normalized(x)))
        self.publish(self.product(self.normalized(x), table), "logits")

    def save(self, folder):
        onnx.save(self.proto(), folder / "model.onnx")
        return folder / "model.onnx"

    def declare(self, name, dtype, shape):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def publish(self, tensor, name):
        self.graph.node.append(helper.make_node("Identity", [tensor], [name]))
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.graph.output.append(helper.make_tensor_value_info(name, kind, None))

    def number(self, value):
        return Const(value, self.dtype)

    def matrix(self, rows, depth):
        """The operands that hold weights of [rows, depth], with that shape."""
        if self.kind in ("blocks", "rounded"):
            integers = packed(self.cases.array([rows, depth], "uint8", 1, 16), 4)
            scales = self.cases.array([rows, depth // BLOCK], self.dtype, 0.01, 0.03)
            operands = [Const(integers.reshape(rows, -1, BLOCK // 2)), Const(scales)]
        else:
            # As in a checkpoint of bfloat16, these need few bits.
            steps = self.cases.array([rows, depth], "int8", -20, 20)
            operands = [Const(steps if self.kind == "dynamic" else self.dtype.type(2**-7) * steps)]
        return [self.operand(each) for each in operands], rows, depth

    def embedded(self, table):
        (values, *scales), rows, _ = table
        if scales:
            values = self.add("Reshape", values, [rows, -1])
            gather = "com.microsoft.GatherBlockQuantized"
            return self.add(gather, values, "input_ids", *scales, block_size=BLOCK)
        x = self.add("Gather", values, "input_ids")
        return self.add("DequantizeLinear", x, self.number(2**-7)) if self.kind == "dynamic" else x

    def product(self, x, matrix):
        operands, rows, depth = matrix
        if self.kind in ("blocks", "rounded"):
            sizes = {"K": depth, "N": rows, "block_size": BLOCK}
            level = 4 if self.kind == "rounded" else 0
            return self.add(
                "com.microsoft.MatMulNBits", x, *operands, **sizes, accuracy_level=level
            )
        turned = self.add("Transpose", *operands)
        if self.kind == "float":
            return self.add("MatMul", x, turned)
        stored, scale, zero_point = self.add("DynamicQuantizeLinear", x, outputs=3)
        sums = self.add("MatMulInteger", stored, turned, zero_point)
        sums = self.add("Cast", sums, to=TensorProto.FLOAT)
        return self.add("Mul", sums, self.add("Mul", scale, self.number(2**-7)))

    def dense(self, x, inputs, outputs):
        return self.product(x, self.matrix(outputs, inputs))

    def normalized(self, x):
        wide = self.add("Cast", x, to=TensorProto.FLOAT)
        mean = self.add("ReduceMean", self.add("Pow", wide, Const(2, "f")), [-1])
        root = self.add("Sqrt", self.add("Add", mean, Const(1e-5, "f")))
        y = self.add("CastLike", self.add("Mul", wide, self.add("Reciprocal", root)), x)
        return self.add("Mul", Const(self.cases.array([WIDTH], self.dtype, 0.5, 1.5)), y)

    def feed_forward(self, x):
        gate = self.dense(x, WIDTH, 2 * WIDTH)
        gate = self.add("Mul", gate, self.add("Sigmoid", gate))
        return self.dense(self.add("Mul", gate, self.dense(x, WIDTH, 2 * WIDTH)), 2 * WIDTH, WIDTH)

    def attention(self, attend, x, layer):
        shape = ["batch", SHARED_HEADS, "past", HEAD_SIZE]
        names = [f"{layer}.key", f"{layer}.value"]
        past = [self.declare(f"past_key_values.{name}", self.dtype, shape) for name in names]
        parts = [self.dense(x, WIDTH, n * HEAD_SIZE) for n in (HEADS, SHARED_HEADS, SHARED_HEADS)]
        y, *presents = attend(*parts, *past)
        for present, name in zip(presents, names, strict=True):
            self.publish(present, f"present.{name}")
        return self.dense(y, WIDTH, WIDTH)

    def extent(self, x, axis):
        return self.add("Gather", self.add("Shape", x), Const(axis, np.int64))

    def grouped(self, *operands):
        ends = self.add("Sub", self.add("ReduceSum", "attention_mask", [1], keepdims=0), [1])
        total = self.extent("attention_mask", 1)
        lengths = [self.add("Cast", each, to=TensorProto.INT32) for each in (ends, total)]
        attributes = {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "do_rotary": 1}
        operands = (*operands, *lengths, *self.angles)
        return self.add("com.microsoft.GroupQueryAttention", *operands, outputs=3, **attributes)

    def heads(self, x):
        return self.add(
            "Transpose", self.add("Reshape", x, [0, 0, -1, HEAD_SIZE]), perm=[0, 2, 1, 3]
        )

    def joined(self, y):
        return self.add("Reshape", self.add("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, WIDTH])

    def visible(self):
        keys = self.add(
            "Range", Const(0, np.int64), self.extent("attention_mask", 1), Const(1, np.int64)
        )
        earlier = self.add("LessOrEqual", keys, self.add("Unsqueeze", "position_ids", [1, 3]))
        real = self.add(
            "Cast", self.add("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL
        )
        return self.add("And", earlier, real)

    def onnx(self, queries, keys, values, *past):
        queries, keys = (
            self.add("RotaryEmbedding", self.heads(x), *self.angles, "position_ids")
            for x in (queries, keys)
        )
        operands = (queries, keys, self.heads(values), self.visible(), *past)
        y, *presents = self.add("Attention", *operands, outputs=3)
        return self.joined(y), *presents

    def spelled(self, queries, keys, values, past_keys, past_values):
        def rotated(x):
            halves = (self.add("Gather", each, "position_ids") for each in self.angles)
            cosines, sines = (
                self.add("Unsqueeze", self.add("Concat", h, h, axis=-1), [1]) for h in halves
            )
            first, second = self.add("Split", x, outputs=2, axis=-1, num_outputs=2)
            turned = self.add("Concat", self.add("Neg", second), first, axis=-1)
            return self.add("Add", self.add("Mul", x, cosines), self.add("Mul", turned, sines))

        def repeated(x):
            x = self.add(
                "Expand", self.add("Unsqueeze", x, [2]), [1, 1, HEADS // SHARED_HEADS, 1, 1]
            )
            return self.add("Reshape", x, [0, HEADS, -1, HEAD_SIZE])

        keys = self.add("Concat", past_keys, rotated(self.heads(keys)), axis=2)
        values = self.add("Concat", past_values, self.heads(values), axis=2)
        turned = self.add("Transpose", repeated(keys), perm=[0, 1, 3, 2])
        scores = self.add("MatMul", rotated(self.heads(queries)), turned)
        mask = self.add("Where", self.visible(), self.number(0), self.number(-np.inf))
        scores = self.add("Add", self.add("Mul", scores, self.number(HEAD_SIZE**-0.5)), mask)
        y = self.add("MatMul", self.add("Softmax", scores), repeated(values))
        return self.joined(y), keys, values
