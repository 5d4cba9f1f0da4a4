"""A part of a photo, as an image of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cilkit.data.decoding import Source
from cilkit.data.samples import Box


@dataclass(frozen=True)
class Region:
    """What lies in a box of a photo. A model takes it like any other image."""

    photo: Source
    box: Box


def whole_pixels(corners: Sequence[float]) -> Box:
    """The nearest box that is at least a pixel wide and high."""
    left, top, right, bottom = (math.floor(edge + 0.5) for edge in corners)
    left, top = min(left, max(right - 1, 0)), min(top, max(bottom - 1, 0))
    return left, top, max(right, left + 1), max(bottom, top + 1)
