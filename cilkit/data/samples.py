"""How a model knows a sample again: by the hash of its content, and a box within it."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from PIL.Image import Image

from cilkit.data.loading import load
from cilkit.data.pixels import turn_of

NO_ID = 0

Box = tuple[int, int, int, int]  # left, top, right and bottom, in the upright photo's pixels


class Sample(NamedTuple):
    digest: str  # the SHA-256 of a file, or of an array's bytes
    box: Box | None = None  # None for the whole photo

    @classmethod
    def of_pixels(cls, image: Image) -> Sample:
        """For an image that has no file."""
        load(image)
        form = (image.mode, image.size, image.getpalette(), turn_of(image))
        hashed = hashlib.sha256(repr(form).encode())
        hashed.update(image.tobytes())
        return cls(hashed.hexdigest())

    @classmethod
    def with_id(cls, sample_id: int) -> Sample:
        """For a sample of which nothing else is known."""
        return cls(f"{sample_id << 1:016x}")

    @property
    def key(self) -> str:
        """One hash for both. The feature cache files a sample under it."""
        if self.box is None:
            return self.digest
        return hashlib.sha256(f"{self.digest} {self.box}".encode()).hexdigest()

    @property
    def id(self) -> int:
        """The 63 bits of the key that a history keeps."""
        return int(self.key[:16], 16) >> 1
