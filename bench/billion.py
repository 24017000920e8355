"""Decodes with 1.2 billion random 4-bit weights, and says what share of the memory's bandwidth that
takes. The model has the sizes of Llama 3.2 1B, and the form that ONNX Runtime GenAI gives it."""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from worker import peak_resident_bytes

WORDS, WIDTH, HIDDEN, LAYERS, HEADS, SHARED_HEADS, HEAD_SIZE = 128_256, 2048, 8192, 16, 32, 8, 64
BLOCK = 32


class Writer:
    def __init__(self) -> None:
        self.graph = helper.make_graph([], "billion", [], [])
        self.generator = np.random.default_rng(0)

    def constant(self, array: NDArray[Any]) -> str:
        self.graph.initializer.append(
            numpy_helper.from_array(array, f"c{len(self.graph.initializer)}")
        )
        return str(self.graph.initializer[-1].name)

    def add(self, op: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any) -> str:
        domain, _, op_type = op.rpartition(".")
        names = [f"y{len(self.graph.node)}", *outputs]
        self.graph.node.append(
            helper.make_node(op_type, inputs, names, domain=domain, **attributes)
        )
        return names[0]

    def matrix(self, rows: int, depth: int) -> tuple[str, str]:
        integers = self.generator.integers(0, 256, (rows, depth // BLOCK, BLOCK // 2), np.uint8)
        scales = self.generator.uniform(-0.005, 0.005, (rows, depth // BLOCK)).astype(np.float32)
        return self.constant(integers), self.constant(scales)

    def dense(self, x: str, depth: int, rows: int, matrix: tuple[str, str] | None = None) -> str:
        weights = matrix or self.matrix(rows, depth)
        return self.add(
            "com.microsoft.MatMulNBits",
            x,
            *weights,
            K=depth,
            N=rows,
            block_size=BLOCK,
            accuracy_level=4,
        )

    def normalized(self, x: str) -> str:
        return self.add("RMSNormalization", x, self.constant(np.ones(WIDTH, np.float32)))


def write_model(folder: Path) -> Path:
    w, declare = Writer(), helper.make_tensor_value_info
    for name, axis in [("input_ids", "length"), ("attention_mask", "total")]:
        w.graph.input.append(declare(name, TensorProto.INT64, ["batch", axis]))
    total = w.add("Gather", w.add("Shape", "attention_mask"), w.constant(np.array(1)))
    last = w.add("Sub", total, w.constant(np.array([1])))
    lengths = [w.add("Cast", each, to=TensorProto.INT32) for each in (last, total)]
    angles = np.arange(4096)[:, None] * 0.7 ** np.arange(HEAD_SIZE // 2)
    rotation = [w.constant(f(angles).astype(np.float32)) for f in (np.cos, np.sin)]
    table = w.matrix(WORDS, WIDTH)
    rows = w.add("Reshape", table[0], w.constant(np.array([WORDS, -1])))
    x = w.add("com.microsoft.GatherBlockQuantized", rows, "input_ids", table[1], block_size=BLOCK)
    for layer in range(LAYERS):
        pasts, presents = (
            tuple(f"{tense}.{layer}.{kind}" for kind in ("key", "value"))
            for tense in ("past_key_values", "present")
        )
        shape: list[int | str] = ["batch", SHARED_HEADS, "past", HEAD_SIZE]
        w.graph.input.extend(declare(name, TensorProto.FLOAT, shape) for name in pasts)
        w.graph.output.extend(declare(name, TensorProto.FLOAT, None) for name in presents)
        y = w.dense(w.normalized(x), WIDTH, (HEADS + 2 * SHARED_HEADS) * HEAD_SIZE)
        inputs = [y, "", "", *pasts, *lengths, *rotation]
        y = w.add(
            "com.microsoft.GroupQueryAttention",
            *inputs,
            outputs=presents,
            num_heads=HEADS,
            kv_num_heads=SHARED_HEADS,
            do_rotary=1,
        )
        x = w.add("Add", x, w.dense(y, WIDTH, WIDTH))
        y = w.normalized(x)
        gate = w.dense(y, WIDTH, HIDDEN)
        y = w.add("Mul", w.add("Mul", gate, w.add("Sigmoid", gate)), w.dense(y, WIDTH, HIDDEN))
        x = w.add("Add", x, w.dense(y, HIDDEN, WIDTH))
    w.dense(w.normalized(x), WIDTH, WORDS, table)
    w.graph.node[-1].output[0] = "logits"
    w.graph.output.append(declare("logits", TensorProto.FLOAT, None))
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(w.graph, ir_version=10, opset_imports=opsets)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="model.onnx.data")
    return folder / "model.onnx"


def bandwidth(size: int, threads: int) -> float:
    """Bytes a second, at best, in finding the greatest of as many bytes as the model has."""
    parts = np.array_split(np.ones(size // 4, np.int32), threads)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(10):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            seconds.append(time.perf_counter() - start)
    return size / min(seconds)


def main() -> None:
    import fuselet

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    with tempfile.TemporaryDirectory() as folder:
        # The model would otherwise reuse the memory that writing it took.
        with ProcessPoolExecutor(1) as pool:
            path = pool.submit(write_model, Path(folder)).result()
        size = path.with_name("model.onnx.data").stat().st_size
        Path("/proc/self/clear_refs").write_text("5")
        resident, start = peak_resident_bytes(), time.perf_counter()
        decoder = fuselet.Decoder(path, threads=threads)
    decoder.feed(range(16))
    print(f"First token: {time.perf_counter() - start:.2f} s")
    seconds = []
    for token in range(32):
        start = time.perf_counter()
        decoder.feed(token)
        seconds.append(time.perf_counter() - start)
    added = peak_resident_bytes() - resident
    print(f"Memory added: {added / size:.2f} times the file's {size / 1e6:.0f} MB")
    rate, limit = 1 / statistics.median(seconds), bandwidth(size, threads)
    print(f"Decoding: {rate:.1f} tokens a second, or {size * rate / 1e9:.1f} GB/s")
    print(f"That is {size * rate / limit:.0%} of the {limit / 1e9:.1f} GB/s of a plain read")


if __name__ == "__main__":
    main()
