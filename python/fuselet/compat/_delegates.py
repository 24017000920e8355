"""LiteRT's `load_delegate`. Fuselet's own delegate chooses the backend, and no other is used."""

import ctypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any


class LoadError(ValueError, OSError):
    """Programs catch either of these, and then go on without the delegate."""


class Delegate:
    def __init__(
        self, library: str | os.PathLike[str], options: Mapping[str, Any] | None = None
    ) -> None:
        self._settings: dict[str, Any] | None = None
        if Path(library).name == "libfuselet_litert.so":
            self._settings = {
                key: _setting(key, str(value)) for key, value in (options or {}).items()
            }
            self._settings.pop("log", None)
            return
        # A program that probes for an accelerator must learn that there is none.
        try:
            ctypes.CDLL(os.fspath(library))
        except OSError as error:
            raise LoadError(f"Failed to load delegate from {library}\n{error}") from None


def _setting(key: str, value: str) -> Any:
    """The delegate's option as a keyword of `fuselet.load`."""
    if key in ("backend", "device"):
        return value
    if key == "threads":
        return int(value) or None
    if key in ("fast_math", "half_precision", "log") and value.lower() in (
        "0",
        "1",
        "false",
        "true",
    ):
        return value.lower() in ("1", "true")
    raise ValueError(f"Fuselet's delegate has no option {key}={value}")


def load_delegate(
    library: str | os.PathLike[str], options: Mapping[str, Any] | None = None
) -> Delegate:
    return Delegate(library, options)
