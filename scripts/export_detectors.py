"""Exports YOLO11n with random weights, as users export it: plain, with NMS, and as static int8."""

import argparse
import os
from pathlib import Path
from typing import Any

os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", ORT_DISABLE_TELEMETRY="1")

import numpy as np
import torch
from onnxruntime import quantization
from PIL import Image
from ultralytics import YOLO


class Pictures(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batch: torch.Tensor) -> None:
        self.feeds = iter({"images": picture[None].numpy()} for picture in batch)

    def get_next(self) -> dict[str, Any] | None:
        return next(self.feeds, None)


def lifelike(name: str, pictures: torch.Tensor) -> Any:
    """Its batch norms fit the pictures, and some of its scores pass the usual threshold."""
    torch.manual_seed(0)
    model: Any = YOLO(f"{name}.yaml")
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.model.train()(pictures)
        for branch in model.model.model[-1].cv3:
            branch[-1].bias.fill_(-3.5)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("pictures", type=Path, nargs="+")
    arguments = parser.parse_args()
    pixels = [Image.open(path).convert("RGB").resize((640, 640)) for path in arguments.pictures]
    pictures = torch.tensor(np.array(pixels)).permute(0, 3, 1, 2).contiguous() / 255
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(arguments.folder)
    for stem, nms in ("yolo11n_nms", True), ("yolo11n", False):
        Path(lifelike("yolo11n", pictures).export(format="onnx", nms=nms)).rename(f"{stem}.onnx")
    quantization.quantize_static("yolo11n.onnx", "yolo11n_int8.onnx", Pictures(pictures))


if __name__ == "__main__":
    main()
