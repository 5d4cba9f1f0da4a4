"""The extractor of `best` and `fast` on a CPU. It needs no torch."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from cilkit import __version__
from cilkit.data.decoding import Source
from cilkit.data.preprocessing import Preprocessing
from cilkit.features import words
from cilkit.features.checkpoints import Tower, tower_config
from cilkit.features.engine import ENGINE, PRECISION, engine_for
from cilkit.features.identity import Identity
from cilkit.runtime.threads import thread_count

if TYPE_CHECKING:
    import onnx

    from cilkit.storage.destination import Content
    from cilkit.storage.stored_file import StoredFile

_PHOTOS_A_THREAD = 8  # in a batch
_SETTINGS_OF_THE_GRAPH = (
    "hidden_act",
    "layer_norm_eps",
    "num_attention_heads",
    "num_hidden_layers",
)


def design_of(spec: dict[str, Any]) -> list[Any]:
    """All in a spec that decides the features, whichever library wrote it."""
    config = tower_config(spec["config"])
    settings = [config[name] for name in _SETTINGS_OF_THE_GRAPH]
    return [settings, spec["readouts"], spec.get("mirror", False)]


class Int8Extractor:
    """It holds only a handle on the weights, and shares its engine with others like it."""

    def __init__(
        self,
        spec: dict[str, Any],
        preprocessing: Preprocessing,
        file: StoredFile | Tower,
        parameters: int,
        fingerprint: str | None = None,
    ) -> None:
        self.spec = spec
        self.preprocessing = preprocessing
        self.parameters = parameters
        self.file = file
        network = [design_of(spec), file.sha256]
        fingerprint = fingerprint or _hash_of(network, preprocessing.to_json())
        self.identity = Identity(ENGINE, fingerprint, "cpu", PRECISION, __version__)
        graph_key = _hash_of(network, preprocessing.size, preprocessing.mean, preprocessing.std)
        self._engine = engine_for(graph_key, partial(_int8_graph, spec, preprocessing, file))

    @property
    def batch_size(self) -> int:
        return _PHOTOS_A_THREAD * thread_count()

    def frame(self, image: Source | np.ndarray) -> np.ndarray:
        source = Image.fromarray(image) if isinstance(image, np.ndarray) else image
        return self.preprocessing.frame(source)

    def embed(self, frames: np.ndarray) -> np.ndarray:
        if not len(frames):
            return np.zeros((0, self.spec["width"]), np.float32)
        return self._engine.embed(frames)

    def embed_words(self, texts: Sequence[str]) -> np.ndarray:
        return words.embed_with_siglip(self.spec, self.file.tensors, texts)

    def weights(self) -> Content:
        return self.file.read() if isinstance(self.file, Tower) else self.file

    def onnx_graph(self) -> onnx.ModelProto:
        from cilkit.features.graphs.vision import vision_graph

        return vision_graph(self.spec, self.preprocessing, self.file.tensors(), in_int8=False)


def _hash_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _int8_graph(
    spec: dict[str, Any], preprocessing: Preprocessing, file: StoredFile | Tower
) -> bytes:
    from cilkit.features.graphs.vision import vision_graph  # a prepared graph needs no onnx

    return bytes(
        vision_graph(spec, preprocessing, file.tensors(), in_int8=True).SerializeToString()
    )
