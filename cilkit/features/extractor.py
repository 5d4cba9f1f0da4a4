"""The one protocol by which a `Model` knows its backbone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from cilkit.data.decoding import Source
from cilkit.data.preprocessing import Preprocessing
from cilkit.features.identity import Identity

if TYPE_CHECKING:
    import onnx

    from cilkit.storage.destination import Content


class Extractor(Protocol):
    """A frozen backbone. Several threads may use one at once, and so may a forked process."""

    @property
    def spec(self) -> dict[str, Any]:
        """The manifest's `backbone`. It has a `name`, and the `width` of the features."""

    @property
    def preprocessing(self) -> Preprocessing | None:
        """None if the data is ready vectors."""

    @property
    def parameters(self) -> int: ...

    @property
    def identity(self) -> Identity:
        """Two extractors with the same identity give the same features."""

    @property
    def batch_size(self) -> int: ...

    def frame(self, image: Source | np.ndarray) -> np.ndarray:
        """An image as the network sees it: uint8 (height, width, 3).

        An array is such an image of any size. A ready vector is passed on as it is.
        """

    def embed(self, frames: np.ndarray) -> np.ndarray:
        """A row of float32 features for each of a stack of frames."""

    def embed_words(self, texts: Sequence[str]) -> np.ndarray:
        """A row for each text, in the space of the network's own output, or an `InputError`."""

    def weights(self) -> Content:
        """What a model stores as `backbone.safetensors`."""

    def onnx_graph(self) -> onnx.ModelProto:
        """From a batch of `images` or `vectors` to `features`, in float32 and plain ONNX."""
