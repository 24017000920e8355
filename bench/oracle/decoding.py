"""Runs a decoder as programs do through an engine's plain interface, which feed each `present` back
as the next `past`."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oracle.engines import Arrays, Run


class PlainDecoder:
    """It has the methods of `fuselet.Decoder`."""

    def __init__(self, run: Run, model: Path) -> None:
        self.run = run
        self.declared = self.describe(model)
        self.past = {
            name: empty for name, empty in self.declared.items() if name.startswith("past")
        }
        self.encoder_output: NDArray[Any] | None = None
        self.length = 0

    @staticmethod
    @functools.cache
    def describe(model: Path) -> Arrays:
        """An array of the right type for each input. Those of the past hold no tokens."""
        import onnx

        graph = onnx.load(model, load_external_data=False).graph
        head_size = 0
        for node in graph.node:
            if node.op_type == "GroupQueryAttention" and len(node.input) > 7:
                # ONNX Runtime GenAI leaves it open. Its angles have a column for each pair.
                angles = next((t for t in graph.initializer if t.name == node.input[7]), None)
                head_size = 2 * angles.dims[1] if angles else 0
                break
        arrays = {}
        for tensor in graph.input:
            kind = tensor.type.tensor_type
            shape = [extent.dim_value for extent in kind.shape.dim]
            if tensor.name.startswith("past"):
                shape = [1, shape[1], 0, shape[3] or head_size]
            arrays[tensor.name] = np.zeros(
                shape, onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
            )
        return arrays

    def all_logits(self, tokens: list[int]) -> NDArray[np.float32]:
        total = self.length + len(tokens)
        made = {
            "input_ids": [tokens],
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(self.length, total)[None],
            "use_cache_branch": [self.length > 0],
            "encoder_hidden_states": self.encoder_output,
        }
        inputs = {
            name: np.asarray(made[name], self.declared[name].dtype)
            for name in made.keys() & self.declared
        }
        outputs = self.run(inputs | self.past)
        for name in self.past:
            # The keys and values of an encoder's output are only given once.
            if "encoder" not in name or self.length == 0:
                self.past[name] = outputs[name.replace("past_key_values", "present")]
        self.length = total
        return np.asarray(outputs["logits"][0], np.float32)

    def feed(self, tokens: list[int]) -> NDArray[np.float32]:
        return self.all_logits(tokens)[-1].copy()  # type: ignore[no-any-return]

    def rewind(self, length: int) -> None:
        for name, array in self.past.items():
            if "encoder" not in name or length == 0:
                self.past[name] = array[:, :, :length].copy()
        self.length = length

    def set_encoder_output(self, output: NDArray[Any]) -> None:
        self.encoder_output = output
        self.rewind(0)
