"""The part of ONNX Runtime's tools for transformers that programs use to run a model."""
