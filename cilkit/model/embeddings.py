"""Features that remember which photos they are of."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np


class Embeddings(np.ndarray):
    """What `Model.embed` gives: a float32 array with a row for each image.

    A model takes it, or some of its rows, in the place of the images, and need not read them again.
    It takes no array that was computed from it, or changed in place.

    Attributes:
        photos: A number for each row, by which a model knows the photo again.
        backbone: Stands for the network that made the rows. Models with another one refuse them.
        checksums: A number for each row, by which a model notices that it has been changed.
        views: By its number, what each cut-out's second view adds, which learning needs.

    >>> model = api.load("shop-v2")
    >>> embeddings = model.embed(["photo.jpg", "checks/weed/0.png"])
    >>> [answer.label for answer in model.predict(embeddings[1:])]
    ['weed']
    """

    photos: list[int] | None = None
    backbone: str | None = None
    checksums: np.ndarray
    views: dict[int, np.ndarray]

    def __new__(
        cls, features: np.ndarray, photos: Sequence[int], backbone: str | None = None
    ) -> Embeddings:
        embeddings = np.asarray(features, np.float32).view(cls)
        if embeddings.ndim != 2 or len(embeddings) != len(photos):
            raise ValueError("Embeddings takes a row of features for each of the photos.")
        embeddings.photos = list(photos)
        embeddings.backbone = backbone
        embeddings.checksums = _checksums_of(embeddings)
        embeddings.views = {}
        return embeddings

    def __getitem__(self, which: Any) -> Any:
        part = super().__getitem__(which)
        is_of_rows = self.ndim == 2 and which is not None and not isinstance(which, tuple)
        if self.photos is not None and is_of_rows and part.shape[-1:] == self.shape[1:]:
            part.photos = np.atleast_1d(np.array(self.photos, np.int64)[which]).tolist()
            part.backbone = self.backbone
            part.views = self.views
            part.checksums = np.atleast_1d(self.checksums[which])
        return part


def is_as_made(embeddings: Embeddings) -> bool:
    """Rows that were scaled or shuffled in place are no longer their photos' features."""
    if embeddings.photos is None:
        return False
    return np.array_equal(embeddings.checksums, _checksums_of(embeddings))


def _checksums_of(rows: np.ndarray) -> np.ndarray:
    return np.array([zlib.crc32(row) for row in np.atleast_2d(np.ascontiguousarray(rows))])
