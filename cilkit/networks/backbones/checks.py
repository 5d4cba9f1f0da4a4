"""What is checked when a pretrained backbone is loaded.

A network that is loaded or fed wrongly still gives features, and a head still learns something
from them. Nothing later would notice, so each fault is refused here.
"""

from collections.abc import Callable, Collection

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from cilkit.errors import InputError, listing
from cilkit.networks import resizing
from cilkit.networks.backbones.base import Backbone

# A library's own preprocessing: from an image to the (3, height, width) input of its network.
LibraryTransform = Callable[[Image.Image], Tensor]

# What the libraries raise for an input of the wrong size.
SIZE_ERRORS = (AssertionError, IndexError, RuntimeError, TypeError, ValueError)

_PROBE_COLOURS = ((20, 110, 230), (240, 170, 40))  # two levels a channel fix its mean and scale
_PROBE_SIZES = ((480, 360), (360, 480))
_COLOUR_TOLERANCE = 0.5  # in levels, of 255
_FILTER_TOLERANCE = 2.0  # two libraries' resizing filters round differently


def check_complete(name: str, missing: Collection[str]) -> None:
    """Refuse a checkpoint that left the weights named in `missing` random."""
    if missing:
        raise InputError(
            f"The checkpoint of {name} is missing {len(missing)} of the network's weights, or has "
            f"them in another shape: {listing(sorted(missing), 3)}. They would be random. "
            "Give a complete checkpoint, with the config.json that it was saved with."
        )


def check_preprocessing(
    name: str, backbone: Backbone, transform: LibraryTransform, fit: str | None
) -> None:
    """Refuse a backbone unless we prepare an image as its library's `transform` does.

    Where the user has chosen a `fit`, the framing is theirs, and only the colours must agree.
    """
    _check_colours(name, backbone, transform)
    if fit is None:
        _check_framing(name, backbone, transform)


def measure_width(name: str, backbone: Backbone) -> int:
    """The number of features. Refuse a network that cannot give them at its image size."""
    assert backbone.preprocessing is not None
    height, width = backbone.preprocessing.size
    try:
        features = _features_of_black(backbone)
    except SIZE_ERRORS as error:
        raise InputError(
            f"{name} does not take {height}×{width} colour images ({error}). "
            "Leave out --image-size, or choose another backbone."
        ) from error
    if not features.isfinite().all():
        raise InputError(
            f"{name} gives features that are not finite, so its weights are damaged. "
            "Give another checkpoint."
        )
    return len(features)


def trial_features(backbone: Backbone) -> Tensor | None:
    """The features of one image, or None if the network does not take the backbone's size."""
    try:
        return _features_of_black(backbone)
    except SIZE_ERRORS:
        return None


@torch.no_grad()
def smooth_pictures(size: tuple[int, int], count: int) -> Tensor:
    """A uint8 batch that excites a network more as photos do than noise would."""
    coarse = 255 * torch.rand(count, 3, 6, 6, generator=torch.Generator().manual_seed(count))
    return torch.nn.functional.interpolate(coarse, size, mode="bilinear").byte()


def _features_of_black(backbone: Backbone) -> Tensor:
    assert backbone.preprocessing is not None
    height, width = backbone.preprocessing.size
    return backbone(torch.zeros(1, 3, height, width, dtype=torch.uint8))[0]


def _check_colours(name: str, backbone: Backbone, transform: LibraryTransform) -> None:
    for colour in _PROBE_COLOURS:
        image = Image.new("RGB", _PROBE_SIZES[0], colour)
        ours = _centre_pixel(_our_input(backbone, image))
        theirs = _centre_pixel(transform(image))
        if not _agree(backbone, ours, theirs, _COLOUR_TOLERANCE):
            raise InputError(
                f"The preprocessing of {name} changes colours in a way that cilkit cannot match, "
                "so its features would be wrong. Choose another backbone."
            )


def _check_framing(name: str, backbone: Backbone, transform: LibraryTransform) -> None:
    assert backbone.preprocessing is not None
    # A centre crop may round its offset either way, which moves the ramps by one pixel.
    one_pixel = 255 / min(backbone.preprocessing.resize)
    for width, height in _PROBE_SIZES:
        image = _ramps(width, height)
        ours = _our_input(backbone, image)
        if not _agree(backbone, ours, transform(image), one_pixel + _FILTER_TOLERANCE):
            raise InputError(
                f"The preprocessing of {name} resizes or crops images in a way that cilkit cannot "
                "match. Say how to fit them with --fit crop, pad or squash, or choose another "
                "backbone."
            )


def _ramps(width: int, height: int) -> Image.Image:
    """An image whose red says how far across a pixel was, and whose green how far down."""
    across, down = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
    pixels = np.stack([across, down, np.full_like(across, 200)], axis=2)
    return Image.fromarray(pixels.round().astype(np.uint8))


def _our_input(backbone: Backbone, image: Image.Image) -> Tensor:
    assert backbone.preprocessing is not None
    return backbone.standardise(resizing.read(backbone.preprocessing, image)[None])[0]


def _centre_pixel(pixels: Tensor) -> Tensor:
    return pixels[:, pixels.shape[1] // 2, pixels.shape[2] // 2]


def _agree(backbone: Backbone, ours: Tensor, theirs: Tensor, tolerance: float) -> bool:
    """Whether two standardised inputs are within `tolerance` levels, of 255, everywhere."""
    if ours.shape != theirs.shape:
        return False
    return bool((ours - theirs).abs().max() * backbone.std.min() <= tolerance)
