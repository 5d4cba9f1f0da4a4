"""A second view of a catalogue picture, which brings it nearer to real photos.

A catalogue shows one object on white. A shelf shows several, at angles, on something darker. So
while a class's only picture is such a cut-out, it counts as a blend of itself and a collage of its
object.
"""

import random

import numpy as np
from PIL import Image

_COLLAGE_WEIGHT = 0.8  # beside the picture's 1

_WHITE = 240  # in every channel
_WHITE_BORDER = 0.85  # the least share of a cut-out's border that is white
_SMALLEST_OBJECT = 0.1  # as a share of the frame

_ACROSS = 3
_OVERLAP = 1.4  # a copy's size, in cells of the grid
_LARGEST_TURN = 40  # degrees
_LARGEST_NUDGE = 0.12  # in cells
_GROUND = (70, 65, 60)


def is_cut_out(picture: np.ndarray) -> bool:
    """Whether this uint8 (height, width, 3) picture shows an object on white."""
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    if _is_white(border).mean() < _WHITE_BORDER:
        return False
    return bool(1 - _is_white(picture).mean() >= _SMALLEST_OBJECT)


def collage_of(picture: np.ndarray) -> np.ndarray:
    """Overlapping copies of a cut-out's object, turned and nudged, in a frame of the same size."""
    height, width, _ = picture.shape
    cell_width = width / _ACROSS
    cell_height = height / _ACROSS
    opacity = np.where(_is_white(picture), 0, 255).astype(np.uint8)
    item = Image.fromarray(np.dstack([picture, opacity]))
    item = item.resize((int(_OVERLAP * cell_width) or 1, int(_OVERLAP * cell_height) or 1))

    collage = Image.new("RGB", (width, height), _GROUND)
    draw = random.Random(0)  # always the same, so that a picture always teaches the same
    places = list(range(_ACROSS**2))
    draw.shuffle(places)
    for place in places:
        row, column = divmod(place, _ACROSS)
        turned = item.rotate(draw.uniform(-_LARGEST_TURN, _LARGEST_TURN), Image.Resampling.BICUBIC)
        across = column + 0.5 + draw.uniform(-_LARGEST_NUDGE, _LARGEST_NUDGE)
        down = row + 0.5 + draw.uniform(-_LARGEST_NUDGE, _LARGEST_NUDGE)
        left = int(across * cell_width - item.width / 2)
        top = int(down * cell_height - item.height / 2)
        collage.paste(turned, (left, top), turned)
    return np.asarray(collage)


def view_of(picture: np.ndarray, collage: np.ndarray) -> np.ndarray:
    """From the picture's features to a vector between the two, as long as the picture's."""
    length = np.linalg.norm(picture)
    between = picture / length + _COLLAGE_WEIGHT * collage / np.linalg.norm(collage)
    return length * between / np.linalg.norm(between) - picture


def _is_white(pixels: np.ndarray) -> np.ndarray:
    return pixels.min(-1) >= _WHITE
