"""Bringing images to a network's size in torch. `Preprocessing.frame` does so in Pillow."""

import numpy as np
import torch
from torch import Tensor

from cilkit.data.decoding import Source
from cilkit.data.preprocessing import PADDING_GREY, Preprocessing


def resize_and_crop(preprocessing: Preprocessing, images: Tensor) -> Tensor:
    """Bring uint8 images of one size to the network's size."""
    from torchvision.transforms.v2 import InterpolationMode, functional  # takes seconds

    size = preprocessing.size
    height, width = preprocessing.resized(*images.shape[-2:])
    interpolation = InterpolationMode(preprocessing.interpolation)
    resized = functional.resize(images, [height, width], interpolation)
    if preprocessing.fit != "pad":
        return functional.center_crop(resized, list(size))
    top = (size[0] - height) // 2
    left = (size[1] - width) // 2
    framed = images.new_full((*images.shape[:-2], *size), PADDING_GREY)
    framed[..., top : top + height, left : left + width] = resized
    return framed


def read(preprocessing: Preprocessing, source: Source) -> Tensor:
    """One image as uint8 (3, height, width), at the network's size."""
    pixels = np.array(preprocessing.decode(source, 2 * max(preprocessing.resize)))
    return resize_and_crop(preprocessing, torch.from_numpy(pixels).permute(2, 0, 1))


def stretch(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize generated images, which already show a whole frame, to another frame."""
    from torchvision.transforms.v2 import functional

    return functional.resize(images, list(size))
