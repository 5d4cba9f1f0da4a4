"""Runs the int8 graph on photos, a photo to a thread. It needs no torch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from cilkit.data.decoding import Source
from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError
from cilkit.runtime.threads import thread_count
from cilkit.storage.manifest import ModelRecord

ENGINE = "onnxruntime"
PRECISION = "int8"
_ERRORS_ONLY = 3  # onnxruntime's log level


def suits(backbone_spec: dict[str, Any]) -> bool:
    """Whether this is `best` or `fast`, for which int8 has been measured."""
    return "readouts" in backbone_spec and not backbone_spec.get("mirror")


def recorded_fingerprint(model: ModelRecord) -> str | None:
    """The backbone's, if the model learnt in int8. With it, the backbone need not be built."""
    extractor = model.extractor or {}
    return str(extractor["backbone"]) if extractor.get("engine") == ENGINE else None


def mixing_refusal(model_name: object) -> InputError:
    """Rounding shifts all features a little, so classes that differ in it are told apart by it."""
    return InputError(
        f"{model_name} has learnt in int8, and photos learnt in another precision would make it "
        "less accurate. Drop --precision and --device."
    )


class Engine:
    def __init__(self, graph: bytes, preprocessing: Preprocessing) -> None:
        self._graph = graph
        self._preprocessing = preprocessing
        self._sessions: dict[int, Any] = {}

    def embed(self, images: Sequence[Source | np.ndarray]) -> np.ndarray:
        """A row of features for each. An array is uint8 (height, width, 3), at the right size."""
        threads = thread_count()
        # Whole photos side by side keep every core busy, and decoding too. A lone one is shared.
        session = self._session(threads if len(images) == 1 else 1)

        def embed_one(image: Source | np.ndarray) -> np.ndarray:
            if not isinstance(image, np.ndarray):
                image = self._preprocessing.frame(image)
            return np.asarray(session.run(None, {"pixels": image})[0])

        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(embed_one, images)))

    def _session(self, threads: int) -> Any:
        import onnxruntime

        if threads not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.log_severity_level = _ERRORS_ONLY
            options.intra_op_num_threads = threads
            # Idle threads would otherwise spin, on the cores that the head needs next.
            options.add_session_config_entry("session.force_spinning_stop", "1")
            providers = ["CPUExecutionProvider"]
            self._sessions[threads] = onnxruntime.InferenceSession(self._graph, options, providers)
        return self._sessions[threads]
