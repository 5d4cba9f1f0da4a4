"""The extractor of data that is feature vectors already. It passes them on as they are."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cilkit import __version__
from cilkit.data.decoding import Source
from cilkit.features.identity import Identity
from cilkit.features.words import no_text_side

if TYPE_CHECKING:
    import onnx

    from cilkit.storage.destination import Content


class VectorExtractor:
    preprocessing = None
    parameters = 0
    batch_size = 1024

    def __init__(self, width: int) -> None:
        self._width = width
        self.spec = {"name": "none", "width": width}
        # The fingerprint that `Backbone` gives it in torch.
        design = {"config": {"transformers_version": None}, "mirror": False, "width": width}
        fingerprint = hashlib.sha256(json.dumps([design, width, "None"]).encode()).hexdigest()
        self.identity = Identity("none", fingerprint, "cpu", "fp32", __version__)

    def frame(self, image: Source | np.ndarray) -> np.ndarray:
        assert isinstance(image, np.ndarray)
        return image

    def embed(self, frames: np.ndarray) -> np.ndarray:
        return np.asarray(frames, np.float32)

    def embed_words(self, texts: Sequence[str]) -> np.ndarray:
        raise no_text_side(self.spec)

    def weights(self) -> Content:
        return {}

    def onnx_graph(self) -> onnx.ModelProto:
        from onnx import TensorProto, helper

        from cilkit.features.graphs.builder import Builder

        graph = Builder("backbone")
        graph.add("Identity", "vectors", output="features")
        return graph.model(
            helper.make_tensor_value_info("vectors", TensorProto.FLOAT, ["batch", self._width]),
            helper.make_tensor_value_info("features", TensorProto.FLOAT, ["batch", self._width]),
        )
