"""The settings of a transformers image processor, as our `Preprocessing`.

Processors hold some of their rules in code, not in settings. The known ones are written out here,
and `checks` catches the rest by comparing our pixels with the processor's.
"""

import math
from typing import Any

from PIL import Image

from cilkit.data.preprocessing import Preprocessing

Lengths = tuple[int, ...]  # the short side, or a height and a width
Channels = tuple[float, ...]

_CONVNEXT_SQUASHES_FROM = 384
_LEVIT_ENLARGEMENT = 256 / 224
_INTERPOLATIONS = {
    Image.Resampling.NEAREST: "nearest-exact",  # torch's name for what Pillow does
    Image.Resampling.BILINEAR: "bilinear",
}


def preprocessing_of(processor: Any) -> Preprocessing:
    """What the processor does, apart from the order of the channels."""
    resize, frame = _resize_and_frame(processor)
    mean, std = _mean_and_std(processor)
    interpolation = _INTERPOLATIONS.get(processor.resample, "bicubic")
    return Preprocessing((frame[0], frame[-1]), resize, interpolation, mean, std)


def gives_bgr(processor: Any) -> bool:
    """Whether the network takes blue first, as MobileViT does."""
    return bool(getattr(processor, "do_flip_channel_order", False))


def _resize_and_frame(processor: Any) -> tuple[Lengths, Lengths]:
    """The size that an image is resized to, and the size of the centre that is then cut out."""
    size = _lengths(processor.size)
    frame = _lengths(processor.crop_size) if getattr(processor, "do_center_crop", False) else size
    kind = type(processor).__name__
    kept_share = getattr(processor, "crop_pct", None)

    if kind.startswith("Levit") and len(size) == 1:
        return (int(_LEVIT_ENLARGEMENT * size[0]),), frame
    if not kept_share:
        return size, frame
    if kind.startswith("PoolFormer"):
        if size[0] == size[-1]:  # it reads a square as a short side
            size = size[:1]
    elif len(frame) == 1 and frame[0] >= _CONVNEXT_SQUASHES_FROM:  # ResNet shares this rule
        return (frame[0], frame[0]), frame
    return tuple(int(length / kept_share) for length in size), frame


def _lengths(size: Any) -> Lengths:
    if size.get("shortest_edge"):
        return (size["shortest_edge"],)
    if size.get("height") and size.get("width"):
        return (size["height"], size["width"])
    raise ValueError("Its image processor gives neither a shortest edge nor a height and a width.")


def _mean_and_std(processor: Any) -> tuple[Channels, Channels]:
    """Every step that scales or shifts a channel, folded into one standardisation of 0..1."""
    mean = _channels(0.0)
    std = _channels(1.0)
    if getattr(processor, "do_normalize", False):
        mean = _channels(processor.image_mean)
        std = _channels(processor.image_std)

    rescales = getattr(processor, "do_rescale", True)
    if rescales and getattr(processor, "rescale_offset", False):  # EfficientNet subtracts 1
        mean = tuple(value + 1 for value in mean)
    if getattr(processor, "include_top", False):  # and divides by the deviation twice
        std = tuple(a * b for a, b in zip(std, _channels(processor.image_std), strict=True))

    white = 255 * getattr(processor, "rescale_factor", 1 / 255) if rescales else 255
    if not math.isclose(white, 1, rel_tol=1e-4):
        mean = tuple(value / white for value in mean)
        std = tuple(value / white for value in std)
    return mean, std


def _channels(setting: Any) -> Channels:
    """A setting that is one number, or one a channel."""
    values = (setting,) if isinstance(setting, int | float) else tuple(setting)
    return values * 3 if len(values) == 1 else values
