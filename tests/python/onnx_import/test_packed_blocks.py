"""DequantizePacked."""

import numpy as np
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import BACKENDS, NEWEST_OPSET, check_refused, each, specification

LATTICES = [name for name in GGUF_FORMATS if name[5:8] in ("iq1", "iq2", "iq3")]


@each("name", *(name for name in GGUF_FORMATS if name not in LATTICES))
@each("is_stored", False, True)
def test_random_bytes_decode_as_the_specification_says(cases, name, is_stored):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    x = cases.bytes_of([6 * size], "uint8")
    model = single(
        "DequantizePacked",
        Const(x) if is_stored else x,
        format=name,
        shape=[3, 2 * elements],
        opset=NEWEST_OPSET,
    )
    with np.errstate(all="ignore"):
        (expected,) = specification(model)
    for backend in BACKENDS:
        (got,) = fuselet.load(model.bytes(), backend=backend).run(model.feeds).values()
        # A run takes subnormals as zeros.
        np.testing.assert_allclose(got, expected, rtol=0, atol=2e-36, strict=True)


def test_a_product_keeps_the_weights_quantised(cases):
    blocks = cases.bytes_of([16, 18], "uint8")
    blocks[:, :2] = np.float16([0.25]).view(np.uint8)
    model = Builder(NEWEST_OPSET)
    weights = model.add(
        "DequantizePacked", Const(blocks.ravel()), format="gguf:q4_0", shape=[8, 64]
    )
    model.add("Gemm", cases.array([1, 64]), weights, transB=1)
    loaded = fuselet.load(model.bytes(), strict=True)
    np.testing.assert_allclose(*loaded.run(model.feeds).values(), *specification(model), atol=1e-4)
    assert "gemm_q" in loaded.plan()[0].kernel


@each(
    ("name", "size", "message"),
    ("gguf:iq2_xs", 74, '"gguf:iq2_xs" is not supported'),
    ("gguf:q2_k", 83, "a vector of 84 bytes"),
)
def test_another_format_or_size_is_refused(name, size, message):
    x = np.zeros(size, np.uint8)
    check_refused(
        single("DequantizePacked", x, format=name, shape=[256], opset=NEWEST_OPSET), message
    )
