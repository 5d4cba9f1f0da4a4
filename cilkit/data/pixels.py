"""From an open image, in whatever form it was saved, to upright 8-bit RGB."""

import struct

import numpy as np
from PIL import ExifTags, Image

from cilkit.data.loading import check_one_frame, load

MAX_PIXELS = 300_000_000  # the largest phone cameras take 200 million
MAX_ASPECT = 100  # a thinner strip would become huge when its short side is scaled up
TOO_LARGE = f"over the limit of {MAX_PIXELS // 10**6} million pixels"

PixelRange = tuple[int, int]  # the lowest and the highest level

GROUNDS = ("white", "contrast")  # what lies behind transparent pixels
_GROUND_GREYS = (255, 128, 0)  # for "contrast", in order of preference
_LEAST_CONTRAST = 32
_MOST_HIDDEN = 0.1  # the share of an outline that may vanish in its ground

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright_rgb(
    image: Image.Image, pixel_range: PixelRange | None = None, ground: str | None = None
) -> Image.Image:
    """A new image, by default on white. Raises ValueError for one past the limits."""
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    if max(image.size) > MAX_ASPECT * min(image.size):
        raise ValueError(f"over the limit of {MAX_ASPECT} times as long as it is wide")
    if image.mode == "F":
        raise ValueError("floating-point pixels, whose range is not known")
    check_one_frame(image)
    image = _upright(image)
    if is_deep_grey(image):
        image = _eight_bit(image, pixel_range)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        grey = _contrasting_grey(np.asarray(image)) if ground == "contrast" else 255
        image = Image.alpha_composite(Image.new("RGBA", image.size, (grey, grey, grey)), image)
    return image.convert("RGB")


def _contrasting_grey(rgba: np.ndarray) -> int:
    """White, unless that would hide the outline of what is visible, as with a white logo."""
    alpha = rgba[..., 3]
    around = np.pad(alpha, 1, mode="edge")
    neighbours = [around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]]
    steps = alpha - np.minimum.reduce([alpha, *neighbours])
    outline = rgba[steps > 0][:, :3].astype(np.int16)
    if not len(outline):
        return _GROUND_GREYS[0]
    hidden = [
        np.average(np.abs(outline - grey).max(1) < _LEAST_CONTRAST, weights=steps[steps > 0])
        for grey in _GROUND_GREYS
    ]
    return _GROUND_GREYS[np.maximum(hidden, _MOST_HIDDEN).argmin()]


def _upright(image: Image.Image) -> Image.Image:
    """Pillow's `exif_transpose` also writes the tags back, which fails if any is mistyped."""
    load(image)  # a TIFF turns itself here, and then drops its tag
    turn = turn_of(image)
    return image if turn is None else image.transpose(turn)


def turn_of(image: Image.Image) -> Image.Transpose | None:
    """What makes a loaded image upright."""
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # a viewer too passes over damaged EXIF
        return None


def is_deep_grey(image: Image.Image) -> bool:
    """Whether it has one channel of whole numbers with more than 8 bits."""
    return image.mode.startswith("I")


def holds_eight_bits(image: Image.Image, levels: np.ndarray) -> bool:
    """An ordinary image that was saved in NumPy's default type, which has 32 bits or more."""
    return image.mode == "I" and bool(levels.max() < 2**8)


def _eight_bit(image: Image.Image, pixel_range: PixelRange | None) -> Image.Image:
    """Pillow's own conversion clips at 255."""
    levels = np.asarray(image)
    if levels.min() < 0 or levels.max() >= 2**16:
        raise ValueError("pixels of more than 16 bits")
    if pixel_range:
        low, high = pixel_range
        levels = ((levels.astype(np.float32) - low) * (255 / (high - low))).round().clip(0, 255)
    elif not holds_eight_bits(image, levels):
        levels = levels >> 8
    return Image.fromarray(levels.astype(np.uint8))
