"""Framing regions, so that a photo is decoded once for all of its regions that come in a row."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from PIL.Image import Image

from cilkit.data.decoding import Source
from cilkit.data.pixels import MAX_PIXELS
from cilkit.data.regions import Region
from cilkit.features.extractor import Extractor


class Cropper:
    """It holds the latest photo alone, so memory does not grow with the number of photos."""

    def __init__(self, extractor: Extractor, pool: ThreadPoolExecutor) -> None:
        self._extractor = extractor
        self._pool = pool
        self._latest: tuple[Source, Future[Image]] | None = None

    def frame(self, region: Region) -> Future[np.ndarray]:
        preprocessing = self._extractor.preprocessing
        assert preprocessing is not None
        if self._latest is None or self._latest[0] is not region.photo:
            # At full size, so that a region's features do not depend on the others' sizes.
            decoding = self._pool.submit(preprocessing.decode, region.photo, MAX_PIXELS)
            self._latest = region.photo, decoding
        # The pool works in order, so the decoding that this waits for has begun.
        return self._pool.submit(self._frame, region, self._latest[1])

    def _frame(self, region: Region, photo: Future[Image]) -> np.ndarray:
        return self._extractor.frame(region.cut_from(photo.result()))
