"""ONNX Runtime's exceptions. Each is a `fuselet.Error` too."""

from ..._core import Error, Stopped


class Fail(Error):
    """Any fault that has no class of its own."""


class InvalidArgument(Error):
    """A name, type or shape that the model does not have."""


class NoSuchFile(Error):
    """The model's file is not there."""


class InvalidProtobuf(Error):
    """The file is no ONNX model, or is damaged."""


class Terminated(Fail, Stopped):
    """`RunOptions.terminate` stopped a run."""


def _never_raised(name: str) -> type[Error]:
    return type(name, (Error,), {"__doc__": "For programs that catch it. Fuselet never raises it."})


DeviceReset = _never_raised("DeviceReset")
EngineError = _never_raised("EngineError")
EPFail = _never_raised("EPFail")
InvalidGraph = _never_raised("InvalidGraph")
ModelLoadCanceled = _never_raised("ModelLoadCanceled")
ModelLoaded = _never_raised("ModelLoaded")
ModelRequiresCompilation = _never_raised("ModelRequiresCompilation")
NoModel = _never_raised("NoModel")
NotFound = _never_raised("NotFound")
NotImplemented = _never_raised("NotImplemented")
RuntimeException = _never_raised("RuntimeException")
