"""What ONNX Runtime's optimiser, quantisers and float16 converter make of models."""

import functools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import version_converter
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.float16 import convert_float_to_float16

import fuselet
from onnx_import.builder import single
from oracle import data
from oracle.agreement import FLOAT_BOUND, HALF_BOUND, QUANTIZED_BOUND, relative_error
from oracle.engines import OnnxRuntime
from oracle.inputs import make_inputs

pytestmark = pytest.mark.shared_data


def optimize(source, target, inputs, level="ORT_ENABLE_EXTENDED"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath, options.log_severity_level = str(target), 4
    onnxruntime.InferenceSession(source, options)


def quantize_dynamically(source, target, inputs, **options):
    quantization.quantize_dynamic(source, target, **options)


def quantize_statically(source, target, inputs, **options):
    class Reader(quantization.CalibrationDataReader):
        get_next = functools.partial(next, iter([inputs]), None)

    quantization.quantize_static(source, target, Reader(), **options)


def halve(source, target, inputs):
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


# Without VNNI, ONNX Runtime's sums saturate on weights of the whole range.
QDQ = functools.partial(
    quantize_statically, activation_type=QuantType.QUInt8, per_channel=True, reduce_range=True
)
DYNAMIC = functools.partial(quantize_dynamically, weight_type=QuantType.QUInt8)
RECIPES = {
    "optimised": [optimize],
    "dynamic": [DYNAMIC],
    "dynamic activations": [functools.partial(DYNAMIC, extra_options={"MatMulConstBOnly": False})],
    "dynamic optimised": [DYNAMIC, optimize],
    "qdq": [QDQ],
    "qdq optimised": [QDQ, optimize],
    "qdq int16": [functools.partial(quantize_statically, activation_type=QuantType.QUInt16)],
    "operators": [functools.partial(QDQ, quant_format=QuantFormat.QOperator)],
    "float16": [halve],
    "qdq fully optimised": [QDQ, functools.partial(optimize, level="ORT_ENABLE_ALL")],
}
# Convolutions, pools, recurrent cells and batched products.
NETWORKS = [
    "models/micro_kws_f32",
    "models/mnist_cnn_f32",
    "models/dtln_stage1_f32",
    "field-models/nnsplit_en_lstm",
]


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("network", NETWORKS)
def test_what_a_tool_writes_agrees_with_onnx_runtime_and_needs_no_fallback(
    network, recipe, tmp_path
):
    path = data.FOLDER / f"{network}.onnx"
    inputs, model = make_inputs(path), onnx.load(path)
    # Quantisation per channel needs opset 13.
    if model.opset_import[0].version < 13:
        model = version_converter.convert_version(model, 13)
    onnx.save(model, path := tmp_path / "model.onnx")
    for number, step in enumerate(RECIPES[recipe]):
        step(path, path := tmp_path / f"{number}.onnx", inputs)
    # ONNX Runtime may crash if it optimises a file a second time.
    expected = OnnxRuntime(path, plain=True, exact=False)(inputs)
    outputs = fuselet.load(path, strict=True).run(inputs)
    bound = {"optimised": FLOAT_BOUND, "float16": HALF_BOUND}.get(recipe, QUANTIZED_BOUND)
    assert max(relative_error(outputs[name], expected[name]) for name in expected) < bound


def test_a_file_that_is_laid_out_for_one_processor_is_refused_with_advice():
    model = single("com.microsoft.nchwc.ReorderInput", np.zeros((1, 8, 2, 2), np.float32))
    with pytest.raises(fuselet.Error, match="at the level ORT_ENABLE_EXTENDED"):
        fuselet.load(model.bytes())
