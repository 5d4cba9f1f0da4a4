"""A part of a photo, as an image of its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL.Image import Image

from cilkit.data.decoding import Source
from cilkit.data.pixels import MAX_ASPECT
from cilkit.data.samples import Box
from cilkit.errors import InputError


@dataclass(frozen=True)
class Region:
    """What lies in a box of a photo. A model takes it like any other image.

    The box is left, top, right and bottom, in the upright photo's pixels.

    >>> model = api.load("learnt-v1")
    >>> model.learn(api.Region("photo.jpg", (2, 2, 20, 24)), "petal")
    1
    """

    photo: Source
    box: Box

    def name(self, photo_name: object) -> str:
        return f"{photo_name} {list(self.box)}"

    def cut_from(self, upright: Image) -> Image:
        """Its pixels, from the whole of its decoded photo."""
        if self.box[2] > upright.width or self.box[3] > upright.height:
            photo_name = self.photo if isinstance(self.photo, Path) else "an image"
            raise InputError(
                f"The box of {self.name(photo_name)} leaves the photo, which is {upright.width} "
                f"pixels wide and {upright.height} high. Give a box within it."
            )
        part = upright.crop(self.box)
        part.info.clear()  # the photo's EXIF would turn it a second time
        longest = MAX_ASPECT * min(part.size)  # a scratch or a cable may be longer
        return part.resize((min(part.width, longest), min(part.height, longest)))


def whole_pixels(corners: Sequence[float]) -> Box:
    """The nearest box that is at least a pixel wide and high."""
    is_box = len(corners) == 4 and all(0 <= edge < math.inf for edge in corners)
    if not is_box or corners[2] <= corners[0] or corners[3] <= corners[1]:
        raise InputError(
            f"{[float(edge) for edge in corners]} is no box. Give left, top, right and bottom, in "
            "pixels from the photo's top left corner."
        )
    left, top, right, bottom = (math.floor(edge + 0.5) for edge in corners)
    left, top = min(left, max(right - 1, 0)), min(top, max(bottom - 1, 0))
    return left, top, max(right, left + 1), max(bottom, top + 1)
