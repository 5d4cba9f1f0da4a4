"""Runs a backbone's 8-bit graph in onnxruntime, a photo to a thread."""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from cilkit.runtime.threads import thread_count
from cilkit.storage import prepared
from cilkit.storage.manifest import ModelRecord

ENGINE = "onnxruntime"
PRECISION = "int8"
_ERRORS_ONLY = 3  # onnxruntime's log level


def recorded_fingerprint(model: ModelRecord) -> str | None:
    """The backbone's, if the model learnt in int8. With it, the backbone need not be built."""
    extractor = model.extractor or {}
    return str(extractor["backbone"]) if extractor.get("engine") == ENGINE else None


def open_session(graph: bytes, threads: int = 0) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it before cilkit
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = threads
    # Idle threads would otherwise spin, on the cores that the head needs next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class Engine:
    """The sessions of one graph. `engine_for` gives every model of a backbone the same one."""

    def __init__(self, key: str, make_graph: Callable[[], bytes]) -> None:
        self._key = key
        self._make_graph = make_graph
        self._sessions: dict[int, Any] = {}  # by their number of threads
        self._opening = Lock()

    def embed(self, frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """A row of features for each uint8 (height, width, 3)."""
        threads = thread_count()
        # Whole photos side by side keep every core busy. A lone one is shared.
        session = self._session(threads if len(frames) == 1 else 1)
        with ThreadPoolExecutor(threads) as pool:
            rows = pool.map(lambda frame: session.run(None, {"images": frame[None]})[0], frames)
            return np.concatenate(list(rows))

    def _session(self, threads: int) -> Any:
        with self._opening:
            if threads not in self._sessions:
                graph = prepared.graph(self._key, self._make_graph)
                self._sessions[threads] = open_session(graph, threads)
            return self._sessions[threads]

    def __reduce__(self) -> tuple[object, ...]:
        """A copy shares the sessions of its own process."""
        return engine_for, (self._key, self._make_graph)

    def start_afresh(self) -> None:
        """A forked process has none of the threads that ran the sessions, or held their locks."""
        # Closing a session would wait for those threads too, so they are never freed.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions))
        self._sessions = {}
        self._opening = Lock()


_engines: WeakValueDictionary[str, Engine] = WeakValueDictionary()


def engine_for(key: str, make_graph: Callable[[], bytes]) -> Engine:
    """The key must stand for all that the graph depends on."""
    return _engines.setdefault(key, Engine(key, make_graph))


def _after_fork() -> None:
    for engine in _engines.values():
        engine.start_afresh()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_after_fork)
