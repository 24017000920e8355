"""Measures each family of operators alone, beside ONNX Runtime. See docs/performance.md."""

import argparse
import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

import fuselet
import pages
from measures import Method
from oracle import data
from rounds import ROUNDS, time_in_turns

Array = NDArray[Any]
GROWTH = 10
random = np.random.default_rng(0)


@dataclass
class Stored:
    """An operand that is a constant of the model."""

    value: Any
    dtype: Any = None


@dataclass
class Case:
    operator: str
    operands: list[Array | Stored]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    def feeds(self) -> dict[str, Array]:
        return {f"x{i}": x for i, x in enumerate(self.operands) if not isinstance(x, Stored)}

    def model(self) -> bytes:
        names = [f"x{i}" for i in range(len(self.operands))]
        results = [f"y{i}" for i in range(self.outputs)]
        node = helper.make_node(self.operator, names, results, **self.attributes)
        graph = helper.make_graph([node], "alone", [], [])
        for name, x in zip(names, self.operands, strict=True):
            if isinstance(x, Stored):
                graph.initializer.append(numpy_helper.from_array(np.array(x.value, x.dtype), name))
            else:
                dtype = helper.np_dtype_to_tensor_dtype(x.dtype)
                graph.input.append(helper.make_tensor_value_info(name, dtype, x.shape))
        for name in results:
            graph.output.add(name=name)
        model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
        return bytes(model.SerializeToString())


def reals(*shape: int, dtype: str = "float32", low: float = -1, high: float = 1) -> Array:
    return random.uniform(low, high, shape).astype(dtype)


def integers(*shape: int, dtype: str = "int64", low: int = 0, high: int = 1000) -> Array:
    return random.integers(low, high, shape).astype(dtype)


def boxes(count: int, side: float, largest: float) -> Array:
    corners = reals(count, 2, low=0, high=side - largest)
    return np.hstack([corners, corners + reals(count, 2, low=largest / 9, high=largest)])


def quantized_product(n: int) -> Case:
    scale, zero = Stored(0.02, "float32"), Stored(120, "uint8")
    a = integers(2 * n, 400, 32, dtype="uint8", high=256)
    b = integers(2 * n, 32, 400, dtype="uint8", high=256)
    return Case("QLinearMatMul", [a, scale, zero, b, scale, zero, Stored(0.5, "float32"), zero])


def suppression(n: int) -> Case:
    scores = reals(1, 80, 2520 * n, low=0) ** 200
    limits = [Stored([300]), Stored([0.5], "float32"), Stored([0.25], "float32")]
    return Case("NonMaxSuppression", [boxes(2520 * n, 640, 90)[None], scores, *limits])


def roi_align(n: int) -> Case:
    operands: list[Array | Stored] = [
        reals(1, 256, 50, 50),
        boxes(30 * n, 50, 20),
        integers(30 * n, high=1),
    ]
    return Case("RoiAlign", operands, {"output_height": 7, "output_width": 7, "sampling_ratio": 2})


def function(name: str, dtype: str = "float32", low: float = -1) -> Callable[[int], Case]:
    return lambda n: Case(name, [reals(100 * n, 1000, dtype=dtype, low=low)])


def pair(name: str, dtype: str) -> Callable[[int], Case]:
    return lambda n: Case(name, [integers(100 * n, 1000, dtype=dtype, low=1) for _ in range(2)])


def cast(source: str, target: int) -> Callable[[int], Case]:
    return lambda n: Case("Cast", [integers(100 * n, 1000, dtype=source)], {"to": target})


def reduction(name: str, dtype: str, *axes: int) -> Callable[[int], Case]:
    return lambda n: Case(
        name, [reals(4 * n, 64, 20, 20, dtype=dtype, low=0.9, high=1.1), Stored(axes)]
    )


def scatter(reduction: str) -> Callable[[int], Case]:
    return lambda n: Case(
        "ScatterElements",
        [
            reals(100 * n, 1000),
            random.permuted(np.indices((100 * n, 1000))[1], axis=1),
            reals(100 * n, 1000),
        ],
        {"axis": 1, "reduction": reduction},
    )


# Each makes its case at `n` times the usual size.
FAMILIES: dict[str, Callable[[int], Case]] = {
    "Add, int32": pair("Add", "int32"),
    "Mul, int64": pair("Mul", "int64"),
    "Div, int64": pair("Div", "int64"),
    "Less, int64": pair("Less", "int64"),
    "Add, float64": pair("Add", "float64"),
    "Exp, float64": function("Exp", "float64"),
    "And": lambda n: Case("And", [reals(100 * n, 1000) > 0 for _ in range(2)]),
    "Where, int64": lambda n: Case(
        "Where", [reals(100 * n, 1000) > 0, integers(100 * n, 1000), Stored(0)]
    ),
    "Cast, int64 to int32": cast("int64", TensorProto.INT32),
    "Cast, int64 to float32": cast("int64", TensorProto.FLOAT),
    "Cast, float32 to int64": cast("float32", TensorProto.INT64),
    "Cast, float64 to float32": cast("float64", TensorProto.FLOAT),
    "Sin": function("Sin"),
    "Tan": function("Tan"),
    "Atan": function("Atan"),
    "Asinh": function("Asinh"),
    "Log": function("Log", low=0.1),
    "Sign": function("Sign"),
    "Pow": lambda n: Case("Pow", [reals(100 * n, 1000, low=0), Stored(2.2, "float32")]),
    "Gather, rows": lambda n: Case("Gather", [reals(1000, 384), integers(256 * n)]),
    "Gather, last axis": lambda n: Case(
        "Gather", [reals(100 * n, 1000), integers(1000)], {"axis": 1}
    ),
    "GatherElements": lambda n: Case(
        "GatherElements", [reals(100 * n, 1000), integers(100 * n, 1000)], {"axis": 1}
    ),
    "GatherND": lambda n: Case("GatherND", [reals(100, 100, 8), integers(10_000 * n, 2, high=100)]),
    "ScatterElements": scatter("none"),
    "ScatterElements, add": scatter("add"),
    "ScatterND, add": lambda n: Case(
        "ScatterND",
        [reals(1000, 64), integers(2000 * n, 1), reals(2000 * n, 64)],
        {"reduction": "add"},
    ),
    "CumSum, last axis": lambda n: Case("CumSum", [reals(100 * n, 1000), Stored(1)]),
    "CumSum, first axis": lambda n: Case("CumSum", [reals(100 * n, 1000), Stored(0)]),
    "GridSample": lambda n: Case("GridSample", [reals(8 * n, 32, 40, 40), reals(8 * n, 300, 4, 2)]),
    "GridSample, picture": lambda n: Case(
        "GridSample", [reals(n, 3, 256, 256), reals(n, 256, 256, 2)]
    ),
    "RoiAlign": roi_align,
    "ReduceSum, first axis": reduction("ReduceSum", "float32", 0),
    "ReduceMax, channels": reduction("ReduceMax", "float32", 1),
    "ReduceMean, all but channels": reduction("ReduceMean", "float32", 0, 2, 3),
    "ReduceProd": reduction("ReduceProd", "float32", 3),
    "ReduceSum, float64": reduction("ReduceSum", "float64", 2, 3),
    "ReduceMax, int64": reduction("ReduceMax", "int64", 2, 3),
    "ArgMax, 21 planes": lambda n: Case("ArgMax", [reals(n, 21, 128, 128)], {"axis": 1}),
    "ArgMax, 21 channels": lambda n: Case("ArgMax", [reals(n, 128, 128, 21)], {"axis": 3}),
    "ArgMin, long rows": lambda n: Case("ArgMin", [reals(4 * n, 32_000)], {"axis": 1}),
    "TopK": lambda n: Case("TopK", [reals(n, 24_000), Stored([300])], outputs=2),
    "NonZero": lambda n: Case("NonZero", [reals(100 * n, 1000) > 0.8]),
    "QLinearMatMul, batched": quantized_product,
    "NonMaxSuppression": suppression,
}


def measure(case: Case, rounds: int) -> tuple[float, float]:
    """Our milliseconds, and ONNX Runtime's time over ours."""
    import onnxruntime  # After `oracle`, which turns its telemetry off.

    content, feeds = case.model(), case.feeds()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    ours = functools.partial(fuselet.load(content, threads=1, strict=True).run, feeds)
    theirs = functools.partial(onnxruntime.InferenceSession(content, options).run, None, feeds)
    for got, want in zip(ours().values(), theirs(), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1 if want.dtype == np.uint8 else 1e-3)
    times, ratios = time_in_turns([ours, theirs], rounds)
    return times[0], ratios[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the families whose name has one of these")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    lines = [
        Method([1], arguments.rounds).conditions().splitlines()[0],
        f"ONNX Runtime {metadata.version('onnxruntime')}.\n",
        f"| Family | ms | Against it | ms at {GROWTH} times the size | Against it |",
        "| --- " + "| ---: " * 4 + "|",
    ]
    print(*lines, sep="\n")
    for name, make in FAMILIES.items():
        if not arguments.words or any(word in name for word in arguments.words):
            results = [measure(make(n), arguments.rounds) for n in (1, GROWTH)]
            cells = [f"{time:.3g} | {ratio:.2f}x" for time, ratio in results]
            lines.append(f"| {name} | {' | '.join(cells)} |")
            print(lines[-1], flush=True)
    if not arguments.words and arguments.rounds == ROUNDS:
        pages.replace(data.ROOT / pages.PAGE, "operators", "\n".join(lines))


if __name__ == "__main__":
    main()
