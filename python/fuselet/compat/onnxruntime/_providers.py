"""From ONNX Runtime's list of providers to Fuselet's backend and its settings."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from ._process import CPU, OPENCL

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


def _settings_of(provider: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `load` for a provider's options."""
    settings = {key: value for key, value in given.items() if key in ("device", "fast_math")}
    # ONNX Runtime's own options for the CPU only tune its memory.
    if provider == OPENCL and len(settings) < len(given):
        raise ValueError(f"{OPENCL} takes the options device and fast_math, not {list(given)}")
    # ONNX Runtime's options are strings.
    fast_math = str(settings.get("fast_math", False)).lower()
    if fast_math not in ("0", "1", "false", "true"):
        raise ValueError(f"fast_math must be 0, 1, false or true, not {given['fast_math']!r}")
    return settings | {"fast_math": fast_math in ("1", "true")}


def choose_provider(
    providers: Providers, options: Sequence[Mapping[str, Any]] | None
) -> tuple[str, dict[str, Any]]:
    """The first that Fuselet has, and its settings."""
    if isinstance(providers, str):
        providers = [providers]
    names = [each for each in providers if isinstance(each, str)]
    if providers and options and not len(options) == len(names) == len(providers):
        raise ValueError("`provider_options` needs one name in `providers` for each entry")
    for i, provider in enumerate(providers):
        name, given = (
            (provider, options[i] if options else {}) if isinstance(provider, str) else provider
        )
        if name in (CPU, OPENCL):
            return name, _settings_of(name, given)
        warnings.warn(f"Fuselet has no {name}; it has {CPU} and {OPENCL}", stacklevel=3)
    return CPU, _settings_of(CPU, {})
