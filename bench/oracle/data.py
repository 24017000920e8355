"""Where the public models and inputs are, which are not part of this repository."""

import csv
import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("FUSELET_TEST_DATA", ROOT.parent / "shared")).resolve()

PHOTOGRAPHS = [
    FOLDER / "inputs" / name
    for name in ["grace_hopper.bmp", "cat.png", "coffee.png", "astronaut.png"]
]
SPEECH = FOLDER / "inputs/speech.wav"
TRANSCRIBER = ROOT / "examples/python/transcribe.py"
IMAGENET_LABELS = FOLDER / "inputs/imagenet_labels.txt"

MODELS = sorted(path for path in FOLDER.glob("models/*") if path.suffix in (".tflite", ".onnx"))
FIELD_MODELS = sorted(
    path for path in FOLDER.glob("field-models/*") if path.suffix in (".tflite", ".onnx")
)
# It takes a volume of 256^3, which is too slow for CI and for the benchmark's rounds.
LARGE_MODEL = FOLDER / "models/meshnet_conv3d_f32.onnx"

# Convolutional networks that run wholly on the CPU backend's kernels.
CORE_MODELS = [
    FOLDER / "models" / name
    for name in [
        "mobilenet_v2_224_int8.tflite",
        "mobilenet_v1_025_224_f32.tflite",
        "mobilenet_v1_025_128_uint8.tflite",
        "mlperf_tiny_resnet8_f32.tflite",
        "mlperf_tiny_vww_96_int8.tflite",
        "mlperf_tiny_kws_dscnn_int8.tflite",
        "blazeface_short_range_fp16.tflite",
        "face_mesh_fp16.tflite",
        "mnist_cnn_f32.onnx",
        "ultraface_rfb_320_f32.onnx",
        "fastestdet_f32.onnx",
        "espcn_super_resolution_f32.onnx",
    ]
]


def listed_shapes(model: Path) -> dict[str, tuple[int, ...]]:
    """The input shapes that the data's index gives for a model, if it lists that model."""
    folder = model.parent if model in FIELD_MODELS else FOLDER
    with (folder / "SOURCES.tsv").open(newline="") as index:
        rows = {Path(row["file"]).name: row for row in csv.DictReader(index, delimiter="\t")}
    listed = rows[model.name]["inputs_as_run"] if model.name in rows else ""
    return {
        name: tuple(int(extent) for extent in extents.split(",") if extent)
        for name, extents in re.findall(r"(\S+):\w+\[([\d,]*)\]", listed)
    }
