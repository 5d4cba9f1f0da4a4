"""From a file or an array to the pixels that a network takes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from torch import Tensor
from torchvision.transforms.v2 import InterpolationMode
from torchvision.transforms.v2 import functional as transforms

from cilkit.errors import InputError
from cilkit.progress import track


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre to `size`, scale to 0..1, then standardise each channel."""

    size: tuple[int, int]
    resize: tuple[int, ...]  # the short side, or a height and a width
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.25, 0.25, 0.25)

    @classmethod
    def square(cls, side: int) -> "Preprocessing":
        return cls((side, side), (side,))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Preprocessing":
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return cls(**fields)

    def at(self, side: int) -> "Preprocessing":
        """The same view of an image, at another size."""
        resize = tuple(round(length * side / min(self.size)) for length in self.resize)
        return Preprocessing((side, side), resize, self.interpolation, self.mean, self.std)

    def fit(self, images: Tensor) -> Tensor:
        """Bring uint8 images of one size to the network's size."""
        mode = InterpolationMode(self.interpolation)
        resized = transforms.resize(images, list(self.resize), mode)
        return transforms.center_crop(resized, list(self.size))

    def read(self, path: Path) -> Tensor:
        with open_image(path) as image:
            margin = 2 * max(self.resize)  # large JPEGs decode at reduced size, well above ours
            image.draft(None, (margin, margin))
            pixels = np.array(_as_rgb(ImageOps.exif_transpose(image)))
        return self.fit(torch.from_numpy(pixels).permute(2, 0, 1))


def stretch(images: Tensor, size: tuple[int, int]) -> Tensor:
    return transforms.resize(images, list(size))


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = "not a known image format" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"Cannot read the image {path} ({cause}). Replace or remove it.") from None


def check_images(paths: Sequence[Path]) -> int:
    """Refuse unreadable files from their headers. Returns the median short side."""
    sides = []
    with track("Checking files", len(paths)) as advance:
        for path in paths:
            with open_image(path) as image:
                sides.append(min(image.size))
            advance(1)
    return int(np.median(sides))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
