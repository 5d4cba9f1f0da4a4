"""From the boxes that a file states to those of the upright photo, as it is on the disk."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from PIL.Image import Transpose

from cilkit.data.boxes.entries import Drawn, Entry, from_corners, numbers
from cilkit.data.boxes.scene import Corners, Marked, Scene
from cilkit.data.decoding import Source, upright_size
from cilkit.errors import InputError

_SLACK = 1.01  # pixels, by which tools disagree on where a photo ends
_LEAST_INSIDE = 0.5  # of a box, which is then cut to the photo. Less is a mistake.
_PLACES = 2

# For each turn: whether it swaps the axes, and then whether it mirrors across and down.
_TURNS = {
    Transpose.FLIP_LEFT_RIGHT: (False, True, False),
    Transpose.ROTATE_180: (False, True, True),
    Transpose.FLIP_TOP_BOTTOM: (False, False, True),
    Transpose.TRANSPOSE: (True, False, False),
    Transpose.ROTATE_270: (True, True, False),
    Transpose.TRANSVERSE: (True, True, True),
    Transpose.ROTATE_90: (True, False, True),
}

RESIZED = "Their photos have another size than they state, so the boxes of these are scaled"
TURNED = "These were drawn on photos that lay on their side, so their boxes are turned upright"
CUT = "These have a box that leaves its photo, and is cut at the edge"

Size = tuple[float, float]


@dataclass(frozen=True)
class Fitted:
    boxes: list[Corners]  # one for each of the entry's
    changes: set[str]  # what was done that the user should hear of


def fit(entry: Entry, photo: object, size: Size, turn: Transpose | None) -> Fitted:
    """`size` is the upright photo's, and `turn` is what its EXIF tag does to make it so."""
    canvas, turn = _canvas(entry, photo, size, turn)
    changes = {TURNED} if turn is not None else set()
    if sorted(canvas) != sorted(size):
        changes.add(RESIZED)
    boxes = []
    for drawn in entry.boxes:
        box = drawn.corners if drawn.in_fractions else _scaled(drawn.corners, _inverse(canvas))
        box = _scaled(box if drawn.in_fractions or turn is None else _turned(box, turn), size)
        boxes.append(_inside(drawn, box, photo, size))
        if not _fits(box, size):
            changes.add(CUT)
    return Fitted(boxes, changes)


def scene_with(photo: Source, boxes: Iterable[Sequence[float]]) -> Scene:
    """For boxes that come with no file and no label. They are checked as a file's are."""
    size, _ = upright_size(photo)
    objects = []
    for number, box in enumerate(boxes, 1):
        try:
            drawn = Drawn(f"Box {number}", None, from_corners(*numbers(box)))
        except (TypeError, ValueError):
            raise InputError(
                f"Box {number} is not four numbers. Give left, top, right and bottom."
            ) from None
        objects.append(Marked("", _inside(drawn, drawn.corners, "the photo", size)))
    return Scene(photo, size, tuple(objects))


def _canvas(
    entry: Entry, photo: object, size: Size, turn: Transpose | None
) -> tuple[Size, Transpose | None]:
    """The size of the picture that was drawn on, and the turn that makes that upright."""
    in_pixels = [drawn.corners for drawn in entry.boxes if not drawn.in_fractions]
    stated = entry.size
    if stated is None or stated == size or not in_pixels:
        return size, None
    all_fit = all(_fits(box, stated) for box in in_pixels)
    lies_on_side = turn is not None and _TURNS[turn][0]
    if lies_on_side and stated == size[::-1]:
        # Some tools state the stored size, and yet show the photo upright.
        is_upright = entry.is_upright or (not all_fit and all(_fits(b, size) for b in in_pixels))
        return (size, None) if is_upright else (stated, turn)
    if all_fit and _have_one_shape(stated, size):
        return stated, None
    if all_fit and lies_on_side and _have_one_shape(stated[::-1], size):
        return stated, turn
    raise InputError(
        f"{entry.file} is for a photo of {stated[0]:g} x {stated[1]:g} pixels, but {photo} has "
        f"{size[0]:g} x {size[1]:g}. If it was cut or turned since, give the original. If only "
        "the stated size is wrong, correct that."
    )


def _have_one_shape(one: Size, other: Size) -> bool:
    """Whether the smaller can be the larger scaled down, with its sides rounded."""
    small, large = sorted([one, other])
    return abs(small[0] * large[1] - small[1] * large[0]) <= max(large)


def _inverse(size: Size) -> Size:
    return 1 / size[0], 1 / size[1]


def _scaled(box: Corners, by: Size) -> Corners:
    return box[0] * by[0], box[1] * by[1], box[2] * by[0], box[3] * by[1]


def _turned(fractions: Corners, turn: Transpose) -> Corners:
    left, top, right, bottom = fractions
    swaps, mirrors_across, mirrors_down = _TURNS[turn]
    if swaps:
        left, top, right, bottom = top, left, bottom, right
    if mirrors_across:
        left, right = 1 - right, 1 - left
    if mirrors_down:
        top, bottom = 1 - bottom, 1 - top
    return left, top, right, bottom


def _fits(box: Corners, size: Size) -> bool:
    return min(box) >= -_SLACK and box[2] <= size[0] + _SLACK and box[3] <= size[1] + _SLACK


def _area(box: Corners) -> float:
    return max(box[2] - box[0], 0) * max(box[3] - box[1], 0)


def _inside(drawn: Drawn, box: Corners, photo: object, size: Size) -> Corners:
    left, top, right, bottom = (round(edge, _PLACES) for edge in box)
    box = left, top, right, bottom
    shown = f"{drawn.where}: the box from ({left:g}, {top:g}) to ({right:g}, {bottom:g})"
    if not _area(box):
        raise InputError(f"{shown} has no area. Draw it again, or remove it.")
    inside = max(0.0, left), max(0.0, top), min(right, float(size[0])), min(bottom, float(size[1]))
    if not _area(inside) or (_area(inside) < _LEAST_INSIDE * _area(box) and not _fits(box, size)):
        raise InputError(
            f"{shown} lies outside {photo}, which has {size[0]:g} x {size[1]:g} pixels. Draw it "
            "again, or remove it."
        )
    return inside
