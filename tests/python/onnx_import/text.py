"""Models in ONNX's textual syntax."""

import numpy as np
import onnx.parser

import fuselet
from onnx_import.builder import with_open_extents
from onnx_import.harness import BACKENDS, onnx_runtime


class Text:
    """A model in ONNX's textual syntax, with the interface of a `Builder`."""

    def __init__(self, source, opset=18, **feeds):
        header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
        self.model = onnx.parser.parse_model(header + source)
        self.feeds = {name: np.asarray(array) for name, array in feeds.items()}

    def bytes(self):
        return self.model.SerializeToString()

    def opened(self, feeds):
        return with_open_extents(onnx.load_from_string(self.bytes()), feeds)


def check_in_turn(source, *feeds):
    """One session takes them all, so that no plan or buffer of one run may spoil the next."""
    for backend in BACKENDS:
        loaded = fuselet.load(Text(source).bytes(), backend=backend)
        for feed in feeds * 2:
            model = Text(source, **feed)
            for got, want in zip(
                loaded.run(model.feeds).values(), onnx_runtime(model), strict=True
            ):
                np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)
