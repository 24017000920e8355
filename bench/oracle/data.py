"""Where the public models and inputs are, which are not part of this repository."""

import csv
import os
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANIFEST = Path(__file__).with_name("manifest.tsv")
# The manifest's files under this folder are the sources of the text and speech models.
HUB = "hub/"

_BESIDE = ROOT.parent / "shared"
_DEFAULT = _BESIDE if (_BESIDE / "inputs/speech.wav").exists() else ROOT / "build/data"
FOLDER = Path(os.environ.get("FUSELET_TEST_DATA", _DEFAULT)).resolve()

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


@dataclass(frozen=True)
class PublicFile:
    """A line of the manifest."""

    # Its path within the data's folder.
    name: str
    licence: str
    # With "{commit}" where that belongs.
    address: str
    commit: str
    sha256: str
    # The shapes at which a model is run, such as "input:float32[1,256]".
    inputs: str

    @property
    def url(self) -> str:
        return self.address.format(commit=self.commit)


def public_files(manifest: Path = MANIFEST) -> list[PublicFile]:
    with manifest.open(newline="") as lines:
        return [PublicFile(**row) for row in csv.DictReader(lines, delimiter="\t", restval="")]


def listed_shapes(model: Path) -> dict[str, tuple[int, ...]]:
    """The input shapes that the manifest gives for a model, if it lists that model."""
    listed = " ".join(file.inputs for file in public_files() if Path(file.name).name == model.name)
    return {
        name: tuple(int(extent) for extent in extents.split(",") if extent)
        for name, extents in re.findall(r"(\S+):\w+\[([\d,]*)\]", listed)
    }
