"""From a file or an array to the pixels that a network takes."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from cilkit.data.decoding import Source, decode
from cilkit.data.pixels import GROUNDS, PixelRange
from cilkit.errors import InputError, unknown

FITS = ("crop", "pad", "squash")
PADDING_GREY = 128
_LEAST_OVERSAMPLING = 1.4  # it lets a 12-megapixel JPEG be decoded at an eighth of its width


@dataclass(frozen=True, repr=False)
class Preprocessing:
    """Bring an image to `size`, scale it to 0..1, then standardise each channel.

    Unless `fit` is "pad", the image is resized as `resize` says and its centre is cut out.
    """

    size: tuple[int, int]
    resize: tuple[int, ...]  # the short side, or a height and a width
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.5, 0.5, 0.5)
    std: tuple[float, ...] = (0.25, 0.25, 0.25)
    fit: str | None = None  # one of FITS, where the user chose other than the backbone's own way
    pixel_range: PixelRange | None = None  # the 16-bit levels that become black and white
    ground: str | None = None  # "contrast" for a ground that suits each transparent image

    @classmethod
    def square(cls, side: int) -> Preprocessing:
        return cls((side, side), (side,))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Preprocessing:
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in stored.items()
        }
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        """Options that are not set are left out, so that models of every format compare equal."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __repr__(self) -> str:
        # A backbone's fingerprint holds this text, so options that are not set must not show.
        fields = ", ".join(f"{name}={value!r}" for name, value in self.to_json().items())
        return f"Preprocessing({fields})"

    @property
    def effective_fit(self) -> str:
        """The user's `fit`, else the one that the backbone's own preprocessing amounts to."""
        if self.fit is not None:
            return self.fit
        return "crop" if len(self.resize) == 1 else "squash"

    def with_options(
        self,
        fit: str | None = None,
        pixel_range: PixelRange | None = None,
        ground: str | None = None,
    ) -> Preprocessing:
        """The same with these settings. None leaves an option as it is."""
        changed = self if fit is None else self._with_fit(fit)
        if ground is not None:
            if ground not in GROUNDS:
                raise unknown("ground", ground, GROUNDS)
            changed = replace(changed, ground=None if ground == "white" else ground)
        if pixel_range is None:
            return changed
        low, high = pixel_range
        if not 0 <= low < high < 2**16:
            raise InputError(
                f"--pixel-range cannot be {low}-{high}. Give a rising range within 0-65535."
            )
        return replace(changed, pixel_range=(low, high))

    def _with_fit(self, fit: str) -> Preprocessing:
        if fit not in FITS:
            raise unknown("fit", fit, FITS)
        if fit != "crop":
            resize: tuple[int, ...] = self.size
        elif len(self.resize) == 1:
            resize = self.resize
        else:
            resize = (max(self.resize),)
        if fit == self.effective_fit and resize == self.resize:
            return self
        return replace(self, fit=fit, resize=resize)

    def at(self, side: int) -> Preprocessing:
        """The same view of an image, at another size."""
        if self.fit in ("pad", "squash"):
            return replace(self, size=(side, side), resize=(side, side))
        resize = tuple(round(length * side / min(self.size)) for length in self.resize)
        return replace(self, size=(side, side), resize=resize)

    def decode(self, source: Source, side: int) -> Image.Image:
        """The whole image as the model sees it: upright RGB, reduced no further than `side`."""
        return decode(source, side, self.pixel_range, self.ground)

    def frame(self, source: Source) -> np.ndarray:
        """One image as uint8 (height, width, 3), at the network's size."""
        image = self.decode(source, int(_LEAST_OVERSAMPLING * max(self.resize)))
        height, width = self.resized(image.height, image.width)
        resampling = Image.Resampling[self.interpolation.removesuffix("-exact").upper()]
        frame_height, frame_width = self.size
        if self.fit == "pad":
            background = PADDING_GREY
            corner = ((frame_width - width) // 2, (frame_height - height) // 2)
        else:
            background = 0
            corner = (round((frame_width - width) / 2), round((frame_height - height) / 2))
        frame = Image.new("RGB", (frame_width, frame_height), (background,) * 3)
        frame.paste(image.resize((width, height), resampling), corner)
        return np.asarray(frame)

    def resized(self, height: int, width: int) -> tuple[int, int]:
        """An image's height and width before it is cropped or padded."""
        if self.fit == "pad":
            scale = min(self.size[0] / height, self.size[1] / width)
            return max(1, round(height * scale)), max(1, round(width * scale))
        if len(self.resize) == 2:
            return self.resize[0], self.resize[1]
        short_side = min(height, width)
        return int(self.resize[0] * height / short_side), int(self.resize[0] * width / short_side)
