"""Boxes with captions, on a photo."""

import colorsys
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from cilkit.data.boxes import Corners
from cilkit.model.model import Model
from cilkit.model.regions.found import Findings

Colour = tuple[int, int, int]

_GOLDEN_TURN = 0.618  # of the colour wheel, so that neighbouring classes are far apart on it
_NO_CLASS = (190, 190, 190)
_LONGEST = 4096  # pixels
_LINES_ACROSS = 240  # of the photo's long side
_LETTERS_DOWN = 44
_SMALLEST_LETTER = 11
# Pillow's own font has plain Latin letters alone. It looks for these among the system's.
_WIDE_FONTS = ("Arial Unicode.ttf", "msyh.ttc", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf")


@dataclass(frozen=True)
class Mark:
    box: Corners
    colour: Colour  # a light one, since the caption on it is black
    caption: str = ""


def with_objects(model: Model, photo: str | PathLike[str] | bytes, row: Findings) -> Image.Image:
    """Each class has a colour, by its place among the model's."""
    place = {name: position for position, name in enumerate(model.classes)}
    marks = [
        Mark(found.box, _colour(place[found.label]), f"{found.label} {found.confidence:.0%}")
        if found.label in place
        else Mark(found.box, _NO_CLASS, found.label)
        for found in row.objects
    ]
    picture = model.preview(photo, _LONGEST)
    draw(picture, marks, picture.width / row.size[0])
    return picture


def draw(picture: Image.Image, marks: Sequence[Mark], scale: float = 1) -> None:
    """`scale` is the picture's size beside that of the photo, in whose pixels the marks are."""
    pen = ImageDraw.Draw(picture)
    line = max(2, round(max(picture.size) / _LINES_ACROSS))
    font = _font(max(_SMALLEST_LETTER, max(picture.size) // _LETTERS_DOWN))
    for mark in marks:
        pen.rectangle([edge * scale for edge in mark.box], outline=mark.colour, width=line)
    for mark in reversed(marks):  # after all lines, and with the first on top
        if caption := " ".join(mark.caption.split()):
            width, height = font.getlength(caption) + 2 * line, sum(font.getmetrics())
            left = max(0, min(mark.box[0] * scale, picture.width - width))
            top = max(0, mark.box[1] * scale - height)
            pen.rectangle([left, top, left + width, top + height], fill=mark.colour)
            pen.text((left + line, top), caption, "black", font)


def as_jpeg(picture: Image.Image, quality: int = 90) -> bytes:
    picture.info.clear()  # no comment or location from the original
    stream = io.BytesIO()
    picture.save(stream, "JPEG", quality=quality)
    return stream.getvalue()


def _colour(number: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb((0.14 + number * _GOLDEN_TURN) % 1, 0.6, 255)
    return round(red), round(green), round(blue)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    fonts = list(_WIDE_FONTS)
    if (matplotlib := find_spec("matplotlib")) and matplotlib.origin:
        fonts.append(
            str(Path(matplotlib.origin).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf")
        )
    for name in fonts:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    own = ImageFont.load_default(size)
    assert isinstance(own, ImageFont.FreeTypeFont)
    return own
