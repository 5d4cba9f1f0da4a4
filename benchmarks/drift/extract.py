"""Keeps the features of a cut of the suite's photos in new looks. Run again, it carries on.

Usage: python -m benchmarks.drift.extract DATA LOOKS
LOOKS gets BACKBONE/SET-SPLIT-LOOK.npz, with each photo's path and its features.
"""

import argparse
import math
import random
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from benchmarks.suite.extract import extractor_of
from benchmarks.suite.sets import SETS, Photo, first_of_each_class

CUTS = {"fast": ("retail", "waste", "aerial", "eth80", "tiles"), "best": ("retail",)}
TRAINING_PHOTOS_A_CLASS = 12
TEST_PHOTOS = 100
MOST_CLASSES = 12


def colour(photo: Image.Image, strength: float = 1) -> Image.Image:
    """Another white balance, less saturation and a darker curve."""
    pixels = np.asarray(ImageEnhance.Color(photo).enhance(0.5)) / 255
    pixels = pixels**1.4 * [0.65, 1.0, 1.25] + [0, 0.04, 0.08]
    changed = Image.fromarray((255 * pixels.clip(0, 1)).astype(np.uint8))
    return Image.blend(photo, changed, strength)


def blur(photo: Image.Image, strength: float = 1) -> Image.Image:
    return photo.filter(ImageFilter.GaussianBlur(strength * min(photo.size) / 75))


def background(photo: Image.Image, strength: float = 1) -> Image.Image:
    """From further away, on a ribbed green belt."""
    width, height = photo.size
    ribs = 1 + 0.3 * np.sin(np.arange(width) * 90 / width)[None, :, None]
    belt = Image.fromarray((np.ones((height, 1, 1)) * ribs * [40, 110, 70]).astype(np.uint8))
    left, top = (round(side * strength / 5) for side in photo.size)
    belt.paste(photo.resize((width - 2 * left, height - 2 * top)), (left, top))
    return belt


LOOKS = {look.__name__: look for look in (colour, blur, background)}
MILD_LOOKS = {f"mild-{name}": partial(look, strength=0.5) for name, look in LOOKS.items()}


def cut(name: str, split: str, data: Path) -> list[Photo]:
    """A random few of the first classes, which in `retail` are apples, citrus and melons."""
    photos = SETS[name](data, split)
    classes = list(dict.fromkeys(photo.label for photo in photos))[:MOST_CLASSES]
    photos = [photo for photo in photos if photo.label in classes]
    count = TRAINING_PHOTOS_A_CLASS if split == "train" else math.ceil(TEST_PHOTOS / len(classes))
    return first_of_each_class(random.Random(0).sample(photos, len(photos)), count)


def keep(backbone: str, split: str, data: Path, folder: Path) -> None:
    extractor = extractor_of(backbone)
    looks = LOOKS | MILD_LOOKS if (backbone, split) == ("fast", "test") else LOOKS
    for name in CUTS[backbone]:
        photos = cut(name, split, data)
        paths = [photo.path.relative_to(data).as_posix() for photo in photos]
        for look, change in looks.items():
            file = folder / backbone / f"{name}-{split}-{look}.npz"
            if file.exists():
                continue
            pictures = (change(Image.open(photo.path).convert("RGB")) for photo in photos)
            frames = np.stack([extractor.frame(picture) for picture in pictures])
            batches = np.array_split(frames, math.ceil(len(frames) / extractor.batch_size))
            features = np.concatenate([extractor.embed(batch) for batch in batches])
            file.parent.mkdir(parents=True, exist_ok=True)
            np.savez(file, features=features, paths=paths)
            print(file, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("looks", type=Path)
    given = parser.parse_args()
    for backbone in CUTS:
        for split in ("train", "test"):
            keep(backbone, split, given.data, given.looks)


if __name__ == "__main__":
    main()
