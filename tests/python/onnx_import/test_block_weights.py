"""Weights that stay narrow: in blocks, in bytes and in 16 bits."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, repeat
from onnx_import.llama import packed

GATHER = "com.microsoft.GatherBlockQuantized"


def check_kernel(model, kernel, *expected):
    check(model, *expected)
    assert kernel in " ".join(
        step.kernel for step in fuselet.load(model.bytes(), strict=True).plan()
    )


@repeat(6)
@each("bits", 2, 4, 8)
def test_matmul_n_bits(cases, bits):
    block = cases.choice([16, 32, 64, 128])
    depth, columns = cases.randint(8, 300), cases.randint(1, 40)
    blocks = -(-depth // block)
    integers = cases.array([columns, blocks, block], "uint8", 0, 2**bits)
    scales = cases.array([columns, blocks], low=-0.1, high=0.1)
    zero_points = cases.array([columns, blocks], "uint8", 0, 2**bits) if cases.coin() else None
    x, bias = cases.array([2, cases.choice([1, 5]), depth]), cases.array([columns])
    operands = [
        packed(integers, bits),
        scales.ravel(),
        None if zero_points is None else packed(zero_points, bits),
    ]
    operands = [None if each is None else Const(each) for each in [*operands, None, bias]]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    middle = 2 ** (bits - 1) if zero_points is None else zero_points[..., None]
    weights = ((np.float64(integers) - middle) * scales[..., None]).reshape(columns, -1)[:, :depth]
    model = single("com.microsoft.MatMulNBits", x, *operands, **sizes)
    check_kernel(model, f"gemm_q{bits}_f32", [np.float32(x @ weights.T + bias)])


@repeat(4)
@each("bits", 2, 4, 8)
def test_gather_from_blocks_in_bytes(cases, bits):
    blocks = cases.randint(1, 5)
    table = Const(packed(cases.array([9, blocks * 32], "uint8", 0, 2**bits), bits))
    operands = [table, cases.array([2, 3], "int64", -9, 9), Const(cases.array([9, blocks]))]
    if cases.coin():
        operands.append(Const(packed(cases.array([9, blocks], "uint8", 0, 2**bits), bits)))
    check_kernel(single(GATHER, *operands, bits=bits, block_size=32), f"gather_q{bits}")


@repeat(6)
@each("dtype", ml_dtypes.int4, ml_dtypes.uint4)
def test_gather_from_blocks_along_any_axes(cases, dtype):
    shape = [cases.randint(17, 40) for _ in range(cases.randint(2, 3))]
    along, gathered = cases.randrange(len(shape)), cases.randrange(len(shape))
    grid = [-(-extent // 16) if axis == along else extent for axis, extent in enumerate(shape)]
    operands = [Const(cases.array(shape, "uint8", 0, 16).astype(dtype)), np.int32([3, 0, 16])]
    operands.append(Const(cases.array(grid)))
    if cases.coin():
        operands.append(Const(cases.array(grid, "uint8", 0, 16).astype(dtype)))
    check(single(GATHER, *operands, block_size=16, gather_axis=gathered, quantize_axis=along))


def test_a_gather_names_what_does_not_fit(cases):
    table, scales = Const(cases.bytes_of([9, 16], "uint8")), Const(cases.array([9, 1]))
    check_refused(single(GATHER, table, np.int64([9]), scales, block_size=32), "index 9 is outside")
    check_refused(
        single(GATHER, table, np.int64([0]), scales, block_size=16), "does not fit blocks of 16"
    )
    check_refused(single(GATHER, table, np.int64([0]), None, block_size=0), "positive size")
    check_refused(
        single(GATHER, table, np.int64([0]), None, block_size=16, quantize_axis=0),
        "the scales of the blocks are missing",
    )


@repeat(6)
@each("dtype", ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8)
def test_weights_that_are_dequantised_before_a_product(cases, dtype):
    b, depth, columns = Builder(), cases.randint(40, 99), cases.randint(8, 40)
    is_turned, block = cases.coin(), cases.choice([0, 8, 20, 32])
    order = slice(None, None, -1 if is_turned else 1)
    grid = [-(-depth // block), columns][order] if block else cases.choice([[], [columns]])
    stored = Const(cases.bytes_of([depth, columns][order], "uint8").astype(dtype))
    zero_points = Const(cases.bytes_of(grid, "uint8").astype(dtype)) if cases.coin() else None
    axis = is_turned if block else 1 - is_turned
    scales = Const(cases.array(grid, low=0.01, high=0.1))
    weights = b.add("DequantizeLinear", stored, scales, zero_points, axis=axis, block_size=block)
    x = cases.array([cases.choice([1, 7]), depth])
    if is_turned and cases.coin():
        b.add("Gemm", x, weights, transB=1)
    else:
        b.add("MatMul", x, b.add("Transpose", weights) if is_turned else weights)
    check_kernel(b, f"gemm_q{4 if '4' in dtype.__name__ else 8}_f32")


def test_blocks_across_the_sum_are_right_too(cases):
    b = Builder()
    stored, scales = Const(cases.bytes_of([40, 32], "int8")), Const(cases.array([40, 2]))
    b.add("MatMul", cases.array([3, 40]), b.add("DequantizeLinear", stored, scales, block_size=16))
    check(b)


@each("rows", 1, 9)
@each(("dtype", "kernel"), (np.float16, "gemm_f16"), (ml_dtypes.bfloat16, "gemm_bf16"))
def test_weights_of_16_bits_stay_so_wide(cases, rows, dtype, kernel):
    b, x, weights = Builder(), cases.array([rows, 130]), cases.array([130, 140]).astype(dtype)
    b.add("MatMul", x, b.add("Cast", Const(weights), to=TensorProto.FLOAT))
    check_kernel(b, kernel, [x @ weights.astype("f")])


def test_one_float_that_needs_32_bits_keeps_all_of_them_so(cases):
    weights = cases.array([130, 140], "float16").astype("f")
    x = cases.array([1, 130])
    check_kernel(single("MatMul", x, Const(weights)), "gemm_f16")
    weights[-1, -1] += 1e-6
    check_kernel(single("MatMul", x, Const(weights)), "gemm_f32")
