"""ONNX Runtime's functions that concern the whole process."""

from dataclasses import dataclass
from typing import Any

from ... import _core

# The release whose interface this follows. Programs test it for the features that they need.
__version__ = "1.32.0"

CPU = "CPUExecutionProvider"
OPENCL = "OpenCLExecutionProvider"


@dataclass
class Shared:
    """What the sessions that are made from now on use."""

    threads: int = 0
    seed: int | None = None


shared = Shared()


def get_all_providers() -> list[str]:
    return [CPU, OPENCL]


def get_available_providers() -> list[str]:
    """The CPU comes first, so that passing on this list does not choose an emulated GPU."""
    return [CPU, OPENCL] if _core.devices() else [CPU]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Fuselet {_core.__version__} ({_core.cpu_tier()}), as ONNX Runtime {__version__}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """For the sessions whose options turn `use_per_session_threads` off."""
    shared.threads = intra_op_num_threads


def set_seed(seed: int) -> None:
    shared.seed = seed % 2**64


def _no_effect(*arguments: Any, **keywords: Any) -> None:
    """Fuselet keeps no log, sends no telemetry and needs no libraries of a GPU's vendor."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _no_effect
set_default_logger_callback = set_default_logger_severity = _no_effect
set_default_logger_verbosity = _no_effect
