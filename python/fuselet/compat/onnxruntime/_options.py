"""ONNX Runtime's options for a session and for a run.

The classes have slots, so an option that they lack raises an AttributeError, as it does there.
"""

import contextlib
import enum
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..._core import Session, Stopped
from ._errors import Fail, Terminated

STRICT_KEY = "session.disable_cpu_ep_fallback"

# The beginnings of the keys that only tune ONNX Runtime's threads, memory, optimiser, kernels or
# providers, or the files that it writes. The model's meaning is the same with any value.
_TUNING_KEYS = (
    "ep.",
    "memory.",
    "mlas.",
    "optimization.",
    "session.allow_released_opsets_only",
    "session.debug_layout_transformation",
    "session.disable_",
    "session.dynamic_block_base",
    "session.enable_",
    "session.force_spinning_stop",
    "session.inter_op",
    "session.intra_op",
    "session.load_model_format",
    "session.optimized_model_",
    "session.qdq",
    "session.record_",
    "session.save_",
    "session.set_denormal_as_zero",
    "session.strict_shape_type_inference",
    "session.use_",
    "session.x64quantprecision",
)


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise Fail(f"the options have no config entry {key!r}")
    return entries[key]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """The fields on threads, profiles and the optimised file count. No other changes a result."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_mem_reuse: bool = True
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _extents: dict[str, int] = field(default_factory=dict, repr=False)
    _providers: list[tuple[str, Mapping[str, str]]] = field(default_factory=list, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if not key.startswith(_TUNING_KEYS):
            raise Fail(f"the session config entry {key!r} is not supported")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        self._extents[name] = extent

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int) -> None:
        """The axis stays open, so it takes this extent too."""

    def add_provider(self, provider_name: str, provider_options: Mapping[str, str]) -> None:
        self._providers.append((provider_name, provider_options))

    def has_providers(self) -> bool:
        return bool(self._providers)


@dataclass(slots=True, eq=False)
class RunOptions:
    """Only `terminate` has an effect. No other field can change a result."""

    log_severity_level: int = -1
    logid: str = ""
    log_verbosity_level: int = 0
    only_execute_path_to_fetches: bool = False
    _terminate: bool = field(default=False, init=False)
    # The sessions that are running with these options. The lock is reentrant, since a signal's
    # handler may set `terminate` on a thread that holds it.
    _running: list[Session] = field(default_factory=list, init=False, repr=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False, repr=False)

    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Those of ONNX Runtime only tune its memory and its providers."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    @property
    def terminate(self) -> bool:
        """While it is true, runs with these options raise `Stopped`. Any thread may set it."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = bool(value)
        if self._cancel_runs():
            threading.Thread(target=self._keep_cancelling, daemon=True).start()

    def _cancel_runs(self) -> bool:
        """Returns whether there was a run to cancel."""
        with self._lock:
            sessions = self._running if self._terminate else []
            for session in sessions:
                session.cancel()
            return bool(sessions)

    def _keep_cancelling(self) -> None:
        """A session forgets a cancellation that comes just before its run starts."""
        while self._cancel_runs():
            time.sleep(0.01)

    def _raise_if_terminated(self) -> None:
        if self._terminate:
            raise Terminated("the run was stopped, because RunOptions.terminate is set")

    @contextlib.contextmanager
    def _governing(self, session: Session) -> Iterator[None]:
        """Lets `terminate` stop the session's run within the block."""
        with self._lock:
            self._running.append(session)
        try:
            self._raise_if_terminated()
            yield
            self._raise_if_terminated()
        except Stopped:
            self._raise_if_terminated()
            raise
        finally:
            with self._lock:
                self._running.remove(session)
