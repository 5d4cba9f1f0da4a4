"""A second view of a catalogue picture, which brings it nearer to real photos.

A catalogue shows one object on white. A shelf shows several, at angles, on something darker. So a
class's only picture, if it is a cut-out, is learnt as a blend of itself and a pile of its object.
"""

import random
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from cilkit.features.identity import Identity
from cilkit.networks.runtime.device import Runtime
from cilkit.papers.training.extractors import Extractor
from cilkit.papers.training.images import ImageSet

_PILE_WEIGHT = 0.8  # beside the picture's 1

_WHITE = 240  # in every channel
_WHITE_BORDER = 0.85  # the least share of a cut-out's border that is white
_SMALLEST_OBJECT = 0.1  # as a share of the frame

_ACROSS = 3
_OVERLAP = 1.4  # a copy's size, in cells of the grid
_LARGEST_TURN = 40  # degrees
_LARGEST_NUDGE = 0.12  # in cells
_GROUND = (70, 65, 60)


class PilingExtractor:
    """For learning `images`, never for predicting: it blends a pile into each lone cut-out."""

    def __init__(self, inner: Extractor, images: ImageSet, pictured: Sequence[int] = ()) -> None:
        """`pictured` are the labels of the classes that have images already."""
        self._inner = inner
        labels, counts = images.labels.unique(return_counts=True)
        is_first = ~torch.isin(labels, labels.new_tensor(pictured))
        self._lone_labels = labels[(counts == 1) & is_first]

    @property
    def runtime(self) -> Runtime:
        return self._inner.runtime

    @property
    def batch_size(self) -> int:
        return self._inner.batch_size

    @property
    def identity(self) -> Identity:
        return self._inner.identity

    @property
    def waits_for_loading(self) -> bool:
        return self._inner.waits_for_loading

    def __call__(self, images: ImageSet) -> Tensor:
        features = self._inner(images).clone()
        is_lone = torch.isin(images.labels, self._lone_labels)
        for position in is_lone.nonzero()[:, 0].tolist():
            lone = images[position : position + 1]
            picture = lone.load()[0]
            if is_cut_out(picture):
                piled = self._inner(ImageSet.of(pile(picture)[None], lone.labels))[0]
                features[position] = _blend(features[position], piled.to(features))
        return features


def is_cut_out(picture: Tensor) -> bool:
    """Whether this uint8 (3, height, width) picture shows an object on white. A vector does not."""
    if picture.ndim != 3:
        return False
    white = (picture.amin(0) >= _WHITE).float()
    border = torch.cat([white[0], white[-1], white[:, 0], white[:, -1]])
    return bool(border.mean() >= _WHITE_BORDER and 1 - white.mean() >= _SMALLEST_OBJECT)


def pile(picture: Tensor) -> Tensor:
    """Overlapping copies of a cut-out's object, turned and nudged, in a frame of the same size."""
    _, height, width = picture.shape
    cell_width = width / _ACROSS
    cell_height = height / _ACROSS
    opacity = 255 * (picture.amin(0, keepdim=True) < _WHITE).byte()
    item = Image.fromarray(torch.cat([picture, opacity]).permute(1, 2, 0).cpu().numpy())
    item = item.resize((int(_OVERLAP * cell_width) or 1, int(_OVERLAP * cell_height) or 1))

    frame = Image.new("RGB", (width, height), _GROUND)
    draw = random.Random(0)  # always the same, so that a picture always teaches the same
    places = list(range(_ACROSS**2))
    draw.shuffle(places)
    for place in places:
        row, column = divmod(place, _ACROSS)
        turned = item.rotate(draw.uniform(-_LARGEST_TURN, _LARGEST_TURN), Image.Resampling.BICUBIC)
        across = column + 0.5 + draw.uniform(-_LARGEST_NUDGE, _LARGEST_NUDGE)
        down = row + 0.5 + draw.uniform(-_LARGEST_NUDGE, _LARGEST_NUDGE)
        left = int(across * cell_width - item.width / 2)
        top = int(down * cell_height - item.height / 2)
        frame.paste(turned, (left, top), turned)
    return torch.from_numpy(np.array(frame)).permute(2, 0, 1)


def _blend(picture: Tensor, piled: Tensor) -> Tensor:
    """A vector between the two, as long as the picture's."""
    between = normalize(picture, dim=0) + _PILE_WEIGHT * normalize(piled, dim=0)
    return picture.norm() * normalize(between, dim=0)
