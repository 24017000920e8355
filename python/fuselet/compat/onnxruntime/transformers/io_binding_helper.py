"""Translates between the names of types in ONNX Runtime, NumPy and PyTorch."""

import importlib
from typing import Any

import numpy as np

from fuselet.compat.onnxruntime import InferenceSession
from fuselet.compat.onnxruntime._values import dtype_named, onnx_number


class TypeHelper:
    @staticmethod
    def get_input_type(ort_session: InferenceSession, name: str) -> str:
        return {each.name: each.type for each in ort_session.get_inputs()}[name]

    @staticmethod
    def get_output_type(ort_session: InferenceSession, name: str) -> str:
        return {each.name: each.type for each in ort_session.get_outputs()}[name]

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type[Any]:
        return dtype_named(ort_type).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return onnx_number(dtype_named(ort_type))

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return TypeHelper.numpy_type_to_torch_type(dtype_named(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return getattr(importlib.import_module("torch"), np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> type[Any]:
        return dtype_named(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, type[Any]]:
        tensors = ort_session.get_inputs() + ort_session.get_outputs()
        return {each.name: dtype_named(each.type).type for each in tensors}
