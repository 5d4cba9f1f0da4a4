"""The parts of a photo that the backbone sees, each squashed to its square frame."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL.Image import Image, Resampling

from cilkit.data.boxes import Corners

Size = tuple[int, int]  # a width and a height

_MOST_SQUASH = 2.25  # a longer photo is tiled even at a zoom of 1
_OVERLAP = 0.25  # of neighbouring tiles, at least


@dataclass(frozen=True)
class Tile:
    window: Corners
    core: Corners  # what lies nearer to its middle than to a neighbour's
    zoom: float = 1
    is_mirrored: bool = False

    @property
    def side(self) -> float:
        """That of a square of its area."""
        left, top, right, bottom = self.window
        return math.sqrt((right - left) * (bottom - top))

    def frame(self, photo: Image, side: int) -> np.ndarray:
        pixels = np.asarray(photo.resize((side, side), Resampling.BILINEAR, self.window))
        return np.ascontiguousarray(pixels[:, ::-1]) if self.is_mirrored else pixels

    def has_in_core(self, boxes: np.ndarray) -> np.ndarray:
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        return ((centres >= self.core[:2]) & (centres < self.core[2:])).all(1)

    def in_patches(self, boxes: np.ndarray, grid: int) -> np.ndarray:
        """From the photo's pixels. What lies outside the tile is cut off."""
        corner, sides = self._corner_and_sides
        left, top, right, bottom = ((boxes - corner) / sides * grid).clip(0, grid).T
        if self.is_mirrored:
            left, right = grid - right, grid - left
        return np.stack([left, top, right, bottom], 1)

    def in_pixels(self, boxes: np.ndarray, grid: int) -> np.ndarray:
        """From the patches of a tile that is not mirrored."""
        corner, sides = self._corner_and_sides
        return corner + boxes / grid * sides

    @property
    def _corner_and_sides(self) -> tuple[np.ndarray, np.ndarray]:
        start, end = np.reshape(self.window, (2, 2))
        return np.tile(start, 2), np.tile(end - start, 2)


def widest_window(size: Size) -> tuple[float, float]:
    longest = _MOST_SQUASH * min(size)
    return min(size[0], longest), min(size[1], longest)


def window_side(size: Size) -> float:
    """That of a square as large as a tile at a zoom of 1."""
    return math.sqrt(math.prod(widest_window(size)))


def most_zoom(size: Size, frame_side: int) -> float:
    """Beyond it, a tile would have under half of the frame's pixels along a side."""
    return max(1, 2 * window_side(size) / frame_side)


def tiles_of(size: Size, zoom: float) -> list[Tile]:
    """They cover the photo, and their cores share it out."""
    width, height = widest_window(size)
    return [
        Tile((left, top, right, bottom), (core_left, core_top, core_right, core_bottom), zoom)
        for top, bottom, core_top, core_bottom in _spans(size[1], height / zoom)
        for left, right, core_left, core_right in _spans(size[0], width / zoom)
    ]


def _spans(length: int, span: float) -> list[tuple[float, float, float, float]]:
    """Along one side: where each window and its core start and end."""
    count = 1 + math.ceil((length - span) / (span * (1 - _OVERLAP)) - 1e-9)
    starts = np.linspace(0, length - span, count).tolist()
    borders = [-math.inf, *((one + other + span) / 2 for one, other in pairwise(starts)), math.inf]
    return [
        (start, min(start + span, length), *core)
        for start, core in zip(starts, pairwise(borders), strict=True)
    ]
