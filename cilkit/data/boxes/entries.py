"""What every reader of boxes gives: a file's claims about photos, before any photo is opened."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError

from cilkit.data.boxes.scene import Corners
from cilkit.errors import InputError


@dataclass(frozen=True, slots=True)
class Drawn:
    """A box as its file has it, counted from 0."""

    where: str  # the file and the place in it, for messages
    label: str | None  # None where the file gives the class no name
    corners: Corners
    in_fractions: bool = False  # of the photo's width and height, and not in pixels
    is_difficult: bool = False
    is_crowd: bool = False


@dataclass(frozen=True)
class Entry:
    """One photo's boxes. With none, it says that the photo shows no object."""

    file: Path
    image: str  # as the file writes it, perhaps with no folder or no extension
    boxes: list[Drawn] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that the file states
    is_upright: bool = False  # its tool is known to show photos upright, whatever size it states
    is_own_file: bool = False  # the file is this photo's alone, and is named after it
    subset: str | None = None


@contextmanager
def reading(where: object, kind: str) -> Iterator[None]:
    """Turns whatever a damaged file raises into a message that names it."""
    remedy = "Mend it, or export it again."
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {where}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{where} is not UTF-8 text. Save it as that.") from None
    except KeyError as error:
        raise InputError(f"{where} lacks {error}, which {kind} needs. {remedy}") from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        ParseError,
    ) as error:
        raise InputError(f"Cannot read {where} as {kind}: {error}. {remedy}") from None


def numbers(values: Iterable[object]) -> list[float]:
    return [as_number(value) for value in values]


def as_number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{str(value)[:40]!r} is not a number")
    return number


def stated_size(width: object, height: object) -> tuple[float, float] | None:
    """Tools write 0, or nothing, for a photo that they could not open."""
    across, down = numbers([width or 0, height or 0])
    return (across, down) if across > 0 and down > 0 else None


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def from_corners(left: float, top: float, right: float, bottom: float) -> Corners:
    return left, top, right, bottom


def from_corner(left: float, top: float, width: float, height: float) -> Corners:
    return left, top, left + width, top + height


def from_centre(x: float, y: float, width: float, height: float) -> Corners:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around(outline: list[float]) -> Corners:
    """The box around points that are given as x, y, x, y."""
    xs, ys = outline[::2], outline[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def around_rotated(
    box: Corners, degrees: float, pivot: tuple[float, float] | None = None
) -> Corners:
    """The level box around one that is rotated clockwise, by default about its centre."""
    if not degrees:
        return box
    left, top, right, bottom = box
    centre = complex(*(pivot or ((left + right) / 2, (top + bottom) / 2)))
    rotation = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))
    points = [
        centre + (complex(x, y) - centre) * rotation for x in (left, right) for y in (top, bottom)
    ]
    return around([part for point in points for part in (point.real, point.imag)])
