"""Operators that rank, count or filter elements, against LiteRT."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType

from tflite.builder import ints, options, result, single
from tflite.harness import check, check_exact, each_type, seeds


@each_type("float32", "int8", "uint8", "int32")
@seeds(4)
def test_top_k_prefers_the_earlier_of_equals(draw, dtype):
    x = draw.tensor(dtype, [*draw.shape(2, 3), draw.integer(1, 50)])
    k = ints(draw.integer(1, x.data.shape[-1]))
    check_exact(single("TOPK_V2", [x, k], [x.like(), result(draw.choice("int32", "int16"))]))


@each_type("float32", "int32")
@seeds(6)
def test_cumulative_sum(draw, dtype):
    x = draw.tensor(dtype, draw.shape())
    table = options("Cumsum", exclusive=draw.flag(), reverse=draw.flag())
    check(single("CUMSUM", [x, ints(draw.axis(x.data.ndim))], result(dtype), table))


@each_type("bool", "int32")
@seeds(5)
def test_where(draw, dtype):
    x = draw.tensor(dtype, draw.shape(), -2, 2)
    # LiteRT cannot hand out an empty tensor.
    expected = None if x.data.any() else [np.zeros([0, x.data.ndim], "int64")]
    check(single("WHERE", [x], result("int64")), expected=expected)


@each_type("int8", "int32", "float32")
@seeds(3)
def test_unique_keeps_the_order_of_first_occurrence(draw, dtype):
    x = draw.tensor(dtype, [draw.integer(1, 60)])
    x.data = x.data // 2
    index_type = draw.choice("int32", "int64")
    table = options("Unique", idxOutType=getattr(TensorType, index_type.upper()))
    check_exact(single("UNIQUE", [x], [x.like(), result(index_type)], table))
