"""Tests of the ONNX importer. A folder named onnx would hide the package of that name."""
