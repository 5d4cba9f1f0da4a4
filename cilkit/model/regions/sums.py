"""What scenes add to the normal equations of the finder's ridge regressions.

Five *maps* are regressed over all patches: how central a patch is in a box, and whether it lies on
each of the four edges. The *box* is regressed over the central patches alone. What an object adds
depends only on its photo and its own box, so it can be taken out again.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from cilkit.data.boxes import Corners
from cilkit.data.decoding import Source
from cilkit.data.samples import Box
from cilkit.model.regions.constants import FinderConstants
from cilkit.model.regions.describing import Describer, patch_centres
from cilkit.model.regions.tiles import Size, Tile, most_zoom, tiles_of, window_side

Key = TypeVar("Key", bound=Hashable)

MAPS = 5
EDGE_INSET = 0.3  # in patches, by which an edge's map peaks inside its box
_MIRRORED_SHARE = 0.9  # of a tile's sides, so that its mirror image is at another scale too
_LEAST_CENTRAL = 0.1
_THINNEST = 0.3  # in patches


@dataclass(frozen=True)
class ObjectSums:
    """Views into one row of sums."""

    scales: np.ndarray  # of 1, and of the logarithms of the size, the tile's side and its zoom
    map_squares: np.ndarray
    maps: np.ndarray  # (width, MAPS)
    boxes: np.ndarray  # (width, 4)
    gram: np.ndarray  # of the central patches, as an upper triangle

    @classmethod
    def of(cls, row: np.ndarray, width: int) -> ObjectSums:
        scales, squares, maps, boxes, gram = np.split(row, cls._ends(width)[:-1])
        return cls(scales, squares, maps.reshape(width, MAPS), boxes.reshape(width, 4), gram)

    @classmethod
    def zeros(cls, width: int) -> np.ndarray:
        return np.zeros(cls._ends(width)[-1], np.float32)

    @staticmethod
    def _ends(width: int) -> np.ndarray:
        return np.cumsum([4, MAPS, MAPS * width, 4 * width, width * (width + 1) // 2])


class Summer(Generic[Key]):
    """Adds scenes up one at a time. Objects with the same key share their sums."""

    def __init__(self, describer: Describer) -> None:
        self._describer = describer
        self._constants = describer.constants
        width = describer.width
        self._is_upper = np.triu(np.ones((width, width), bool))
        self._gram = np.zeros(width * (width + 1) // 2)
        self._objects: dict[Key, np.ndarray] = defaultdict(lambda: ObjectSums.zeros(width))

    def add_scene(
        self,
        source: Source,
        boxes: Sequence[Box],
        ignored: Sequence[Corners],
        keys: Mapping[Box, Key],
    ) -> None:
        """Of its `boxes`, those that have no key count as background."""
        photo = self._describer.open(source)
        shown = self._tiles_for(photo.size, boxes)
        for tile, vectors in self._describer.describe(photo, list(shown)):
            # An object that is learnt elsewhere is no background here, unless it fills the tile.
            others = [box for box in boxes if box not in shown[tile] and _fits(box, tile)]
            is_known = ~self._covered(tile, [*ignored, *others]) | self._covered(tile, shown[tile])
            self._gram += self._gram_of(vectors[is_known])
            own = {box: keys[box] for box in shown[tile] if box in keys}
            self._add_objects(photo.size, tile, vectors, own)

    def add_object(self, source: Source, box: Box, key: Key) -> None:
        """As `add_scene` does, without the rest of its scene."""
        photo = self._describer.open(source)
        tiles = [tile for tile, own in self._tiles_for(photo.size, [box]).items() if own]
        for tile, vectors in self._describer.describe(photo, tiles):
            self._add_objects(photo.size, tile, vectors, {box: key})

    def of_scenes(self) -> np.ndarray:
        return self._gram

    def of_objects(self, key: Key) -> np.ndarray:
        return self._objects[key]

    def _tiles_for(self, size: Size, boxes: Sequence[Box]) -> dict[Tile, list[Box]]:
        """Those in which a scene is learnt, each with its objects."""
        whole = tiles_of(size, 1)
        shown: dict[Tile, list[Box]] = {tile: [] for tile in [*whole, *map(_mirrored, whole)]}
        for box in sorted(boxes):
            zoom = self._zoom_for(size, box)
            # In the next finer tiles too, where the search for smaller objects will meet it.
            finer = [] if 2 * zoom > most_zoom(size, self._describer.side) else [2 * zoom]
            magnified = (tile for own in [zoom, *finer] for tile in tiles_of(size, own))
            for tile in [*whole, *map(_mirrored, whole)] if zoom == 1 else magnified:
                if tile.has_in_core(np.array([box]))[0]:
                    shown.setdefault(tile, []).append(box)
        return shown

    def _zoom_for(self, size: Size, box: Box) -> int:
        side = math.sqrt((box[2] - box[0]) * (box[3] - box[1]))
        patches = side / window_side(size) * self._constants.grid
        if patches >= self._constants.smallest_object:
            return 1
        wanted = math.ceil(math.log2(2 / patches))  # two patches or more
        return int(2 ** min(wanted, math.floor(math.log2(most_zoom(size, self._describer.side)))))

    def _covered(self, tile: Tile, boxes: Sequence[Corners]) -> np.ndarray:
        grid = self._constants.grid
        own = tile.in_patches(np.reshape(boxes, (-1, 4)), grid)
        own = own[(own[:, 2:] > own[:, :2]).all(1)]
        return _insets(own, patch_centres(grid)).min(2).max(0, initial=-1) > -0.5

    def _add_objects(
        self, photo_size: Size, tile: Tile, vectors: np.ndarray, keys: Mapping[Box, Key]
    ) -> None:
        for key in dict.fromkeys(keys.values()):
            in_pixels = np.array([box for box, own in keys.items() if own == key])
            boxes = tile.in_patches(in_pixels, self._constants.grid)
            maps, targets = _targets(boxes, self._constants)
            sums = ObjectSums.of(self._objects[key], self._describer.width)
            sums.map_squares[:] += np.square(maps).sum((0, 1))
            sums.maps[:] += vectors.T @ maps.sum(0, dtype=np.float32)

            central = maps[..., 0]
            # By the root of its area, so that neither large nor small objects prevail.
            weights = 3 * central / np.sqrt(central.sum(1, keepdims=True))
            box, patch = np.nonzero(central > _LEAST_CENTRAL)
            roots = np.sqrt(weights[box, patch], dtype=np.float32)[:, None]
            rows = roots * vectors[patch]
            sums.boxes[:] += rows.T @ (roots * targets[box, patch]).astype(np.float32)
            sums.gram[:] += self._gram_of(rows)
            for own, size in zip(in_pixels.tolist(), targets[:, 0, 2:].mean(1), strict=True):
                if not tile.is_mirrored and tile.zoom == self._zoom_for(photo_size, own):
                    sums.scales[:] += [1, size, math.log(tile.side), math.log(tile.zoom)]

    def _gram_of(self, rows: np.ndarray) -> np.ndarray:
        return (rows.T @ rows)[self._is_upper]


def centrality(boxes: np.ndarray, constants: FinderConstants) -> np.ndarray:
    """By box and patch: a Gaussian that is 1 at the box's centre."""
    offsets = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2 - patch_centres(constants.grid)
    spreads = np.maximum(constants.centre_spread * (boxes[:, None, 2:] - boxes[:, None, :2]), 0.5)
    return np.exp(-0.5 * np.square(offsets / spreads).sum(2))


def _targets(boxes: np.ndarray, constants: FinderConstants) -> tuple[np.ndarray, np.ndarray]:
    """By box and patch: the five maps, and the way to its centre in sides with their logarithms."""
    centres = patch_centres(constants.grid)
    sides = (boxes[:, None, 2:] - boxes[:, None, :2]).clip(_THINNEST)
    offsets = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2 - centres
    insets = _insets(boxes, centres)
    within = (insets + 0.5).clip(0, 1)
    alongside = (within[..., :2] * within[..., 2:])[..., [1, 0, 1, 0]]
    edges = alongside * np.exp(-0.5 * np.square((insets - EDGE_INSET) / constants.edge_width))
    maps = np.concatenate([centrality(boxes, constants)[..., None], edges], 2)
    maps[maps < 1e-6] = 0  # subnormal numbers would slow the products down
    return maps, np.concatenate(np.broadcast_arrays(offsets / sides, np.log(sides)), 2)


def _insets(boxes: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """By box and patch, how far it lies inside the left, top, right and bottom edge."""
    return np.concatenate([centres - boxes[:, None, :2], boxes[:, None, 2:] - centres], 2)


def _fits(box: Box, tile: Tile) -> bool:
    return max(box[2] - box[0], box[3] - box[1]) < tile.side


def _mirrored(tile: Tile) -> Tile:
    left, top, right, bottom = tile.window
    across, down = (side * (1 - _MIRRORED_SHARE) / 2 for side in (right - left, bottom - top))
    window = (left + across, top + down, right - across, bottom - down)
    return replace(tile, window=window, core=window, is_mirrored=True)
