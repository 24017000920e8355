"""The models that the benchmark runs, and the inputs that it gives them."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from oracle import data
from oracle.agreement import GENERATED_QUANTIZED_BOUND, HALF_BOUND, QUANTIZED_BOUND, Oracle
from oracle.engines import Arrays
from oracle.inputs import make_inputs

# The peers' processes import this file too, and should not load Fuselet.
if TYPE_CHECKING:
    from fuselet import TensorInfo

GENERATED = [
    "mobilenet_v1_f32.tflite",
    "mobilenet_v1_int8.tflite",
    "mobilenet_v2_f32.tflite",
    "mobilenet_v3_small_f32.tflite",
    "mobilenet_v3_small_int8.tflite",
    "efficientnet_b0_f32.tflite",
    "efficientnet_b0_int8.tflite",
    "resnet50_int8.tflite",
    "resnet50_f32.onnx",
    "convnext_tiny_f32.onnx",
    "minilm_l6_f32.onnx",
    "r3d18_f32.onnx",
]
TRAINED = [
    "mobilenet_v2_224_int8.tflite",
    "ssd_mobilenet_v1_coco_uint8.tflite",
    "face_mesh_fp16.tflite",
    "blazeface_short_range_fp16.tflite",
    "mlperf_tiny_vww_96_int8.tflite",
    "ultraface_rfb_320_f32.onnx",
    "fastestdet_f32.onnx",
    "espcn_super_resolution_f32.onnx",
    "shufflenet_v2_qoperator_int8.onnx",
    "dtln_stage1_f32.onnx",
]


@dataclass(frozen=True)
class Workload:
    model: Path
    quantized_bound: float = QUANTIZED_BOUND

    @property
    def name(self) -> str:
        return self.model.stem

    @functools.cached_property
    def inputs(self) -> Arrays:
        return make_inputs(self.model)

    def oracle(self, inputs: Arrays, fast_math: bool) -> Oracle:
        oracle = Oracle(self.model, inputs, self.quantized_bound)
        if fast_math:
            oracle.model_bound = max(oracle.model_bound, HALF_BOUND)
        return oracle

    def grown_inputs(self, declared: list["TensorInfo"]) -> dict[str, Arrays]:
        """The inputs with ten times the "batch" and the "pixels", where those are open."""
        grown: dict[str, Arrays] = {}
        for tensor in declared:
            if not tensor.dynamic_axes:
                continue
            array = self.inputs[tensor.name]
            batch = [axis for axis in tensor.dynamic_axes if array.shape[axis] == 1]
            sides = [axis for axis in tensor.dynamic_axes if array.shape[axis] > 1]
            if batch:
                repeated = array.repeat(10, batch[0])
                grown.setdefault("batch", dict(self.inputs))[tensor.name] = repeated
            if len(sides) > 1:
                enlarged = array.repeat(2, sides[0]).repeat(5, sides[1])
                grown.setdefault("pixels", dict(self.inputs))[tensor.name] = enlarged
        return grown


def suite(generated_folder: Path) -> list[Workload]:
    generated = [Workload(generated_folder / name, GENERATED_QUANTIZED_BOUND) for name in GENERATED]
    return generated + [Workload(data.FOLDER / "models" / name) for name in TRAINED]


def public() -> list[Workload]:
    return [Workload(path) for path in data.MODELS if path != data.LARGE_MODEL]
