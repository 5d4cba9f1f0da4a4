"""From a photo's tiles to a vector for each of their patches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL.Image import Image

from cilkit.data.decoding import Source
from cilkit.data.pixels import MAX_PIXELS
from cilkit.features.checkpoints import tower_config
from cilkit.features.extractor import Extractor
from cilkit.features.patches import PatchReader, block_count, patch_size
from cilkit.model.regions.constants import FinderConstants
from cilkit.model.regions.tiles import Tile
from cilkit.runtime.threads import thread_count

BIAS = 10  # the last feature. It is large, so that the ridge hardly holds it back.


class Describer:
    def __init__(self, extractor: Extractor, constants: FinderConstants) -> None:
        self.extractor = extractor
        self.constants = constants
        self.side = constants.grid * patch_size(extractor)
        is_dinov2 = tower_config(extractor.spec["config"])["model_type"] == "dinov2"
        depth = constants.dinov2_depth if is_dinov2 else constants.siglip_depth
        self.vote_gain = constants.dinov2_vote_gain if is_dinov2 else constants.siglip_vote_gain
        blocks = sorted({max(1, round(n * depth * block_count(extractor))) for n in (1, 2, 3)})
        self.reader = PatchReader(extractor, blocks, (self.side, self.side))
        own_width = self.reader.width // len(blocks)
        # By block, by what is added up, and by feature.
        block_width = math.gcd(own_width, constants.block_width)
        self.layout = (len(blocks), own_width // block_width, block_width)
        self.width = len(blocks) * block_width + 1

    def open(self, photo: Source) -> Image:
        assert self.extractor.preprocessing is not None
        return self.extractor.preprocessing.decode(photo, MAX_PIXELS)

    def describe(self, photo: Image, tiles: Sequence[Tile]) -> Iterator[tuple[Tile, np.ndarray]]:
        """Yield each tile with a row for each patch, in reading order."""
        for start in range(0, len(tiles), thread_count()):
            batch = tiles[start : start + thread_count()]
            tokens = self.reader.read([tile.frame(photo, self.side) for tile in batch])
            yield from zip(batch, map(self._vectors, tokens), strict=True)

    def _vectors(self, tokens: np.ndarray) -> np.ndarray:
        by_block = tokens.reshape(-1, *self.layout).sum(2)
        by_block /= np.sqrt(np.square(by_block).mean(2, keepdims=True) + 1e-12)
        rows = by_block.reshape(len(by_block), -1)
        return np.pad(rows, ((0, 0), (0, 1)), constant_values=BIAS)


def patch_centres(grid: int) -> np.ndarray:
    """Across and down, for each patch in reading order."""
    down, across = np.divmod(np.arange(grid * grid), grid)
    return np.stack([across, down], 1) + 0.5
