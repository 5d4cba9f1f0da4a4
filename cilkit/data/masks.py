"""Telling masks, which mark where something lies in a photo, from the photos beside them.

A name alone does not do: `1.png` beside `1.jpg` may be another photo, and `mask` a class of faces.
So a mask is a file that is named like one and looks like one, while its photo does not.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from cilkit.data.pixels import MAX_PIXELS, is_deep_grey
from cilkit.runtime.threads import thread_count

_SURE_WORDS = r"masks?|ground[ _-]?truths?"
_WORDS = rf"{_SURE_WORDS}|gt|labels?|seg|segmentations?|annotations?|trimaps?"
_IN_A_STEM = re.compile(rf"[ ._-]({_WORDS})([ ._-]?\d+)?$|^({_WORDS})[ ._-]", re.IGNORECASE)
_IN_A_FOLDER = re.compile(rf"(^|[ ._-])({_WORDS})($|[ ._-])", re.IGNORECASE)
_LOSSLESS = (".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".pbm")
_SAMPLED_SIDE = 128
_NEARLY_BLACK = 24
_MOST_COLOURS = 24
_LEAST_FLAT_SHARE = 0.95  # the rest may be soft edges


def masks_among(images: Sequence[Path], root: Path) -> list[Path]:
    """Those of the images below `root` that are masks. Only suspects are opened."""
    suspects = _suspects(images, root)
    look = cache(_look)

    def is_mask(image: Path) -> bool:
        photo, is_twin = suspects[image]
        size, is_flat = look(image)
        if not is_flat:
            return False
        photo_size, photo_is_flat = look(photo)
        return not photo_is_flat and (not is_twin or size == photo_size)

    with ThreadPoolExecutor(thread_count()) as pool:
        verdicts = list(pool.map(is_mask, suspects))
    return [image for image, verdict in zip(suspects, verdicts, strict=True) if verdict]


def _suspects(images: Sequence[Path], root: Path) -> dict[Path, tuple[Path, bool]]:
    """For each, the photo that it may belong to, and whether only the file type differs."""

    @cache
    def folders_of(parent: Path) -> str:
        return " ".join(parent.relative_to(root).parts)

    named = []
    by_stem = defaultdict(list)
    for image in images:
        if _IN_A_STEM.search(image.stem) or _IN_A_FOLDER.search(folders_of(image.parent)):
            named.append(image)
        else:
            by_stem[image.stem].append(image)

    suspects = {}
    any_photo = next(iter(by_stem.values()), [])
    for image in named:
        stem = _IN_A_STEM.sub("", image.stem)
        photos = by_stem.get(stem) or by_stem.get(Path(stem).stem)  # also for 1.jpg_mask.png
        if not photos and re.search(_SURE_WORDS, f"{folders_of(image.parent)} {image.stem}", re.I):
            photos = any_photo
        if photos:
            suspects[image] = (
                next((p for p in photos if p.parent == image.parent), photos[0]),
                False,
            )

    twins = defaultdict(list)
    for image in images:
        twins[image.parent, image.stem].append(image)
    for first, *others in twins.values():
        for image, photo in (pair for other in others for pair in ((first, other), (other, first))):
            if image.suffix.lower() in _LOSSLESS:
                suspects.setdefault(image, (photo, True))
    return suspects


def _look(image: Path) -> tuple[list[int], bool]:
    """Its sides, and whether it is made of a few flat areas."""
    try:
        with image.open("rb") as file, Image.open(file) as opened:
            sides = sorted(opened.size)
            if sides[0] * sides[1] > MAX_PIXELS:
                return sides, False
            opened.draft(None, (_SAMPLED_SIDE, _SAMPLED_SIDE))
            sample = opened.resize((_SAMPLED_SIDE, _SAMPLED_SIDE), Image.Resampling.NEAREST)
            return sides, _is_flat(sample)
    except Exception:  # the check of every file names a damaged one, with its cause
        return [], False


def _is_flat(sample: Image.Image) -> bool:
    is_deep = is_deep_grey(sample)
    pixels = np.asarray(sample if is_deep else sample.convert("RGB")).reshape(_SAMPLED_SIDE**2, -1)
    is_black = pixels.max(1) < _NEARLY_BLACK
    is_white = pixels.min(1) > 255 - _NEARLY_BLACK
    # A mask that was saved as a JPEG has many levels, but all near the ends.
    if not is_deep and (is_black | is_white).mean() >= _LEAST_FLAT_SHARE:
        return True
    _, counts = np.unique(pixels @ 256 ** np.arange(pixels.shape[1]), return_counts=True)
    share = np.sort(counts)[-_MOST_COLOURS:].sum() / len(pixels)
    return bool(share >= _LEAST_FLAT_SHARE and (is_black.any() or len(counts) <= _MOST_COLOURS))
