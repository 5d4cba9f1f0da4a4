"""Where in an image an answer came from: how far it falls without each patch, as a heat map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from PIL import Image

from cilkit.data.decoding import Source
from cilkit.data.preprocessing import Preprocessing
from cilkit.errors import InputError, unknown
from cilkit.features.extractor import Extractor
from cilkit.features.inputs import Inputs
from cilkit.features.omissions import Omissions
from cilkit.features.patches import has_patches
from cilkit.model.head import Head
from cilkit.model.state import State

SIDE = 640  # of a picture, at most, unless another is asked for
_SMALLEST_SIDE = 224  # to which a tiny image is enlarged
_BLUR = 1.0  # in patches: a token also holds much of its neighbours
_HEATS = (0, 0.5, 1)
_COLOURS = np.array([(120, 0, 160), (240, 40, 30), (255, 235, 60)])
_MOST_OPAQUE = 0.6
_DIMMED = 0.6  # the brightness of what did not count


@dataclass(frozen=True, eq=False)
class Explanation:
    """Which parts of an image speak for a class."""

    path: str | int  # a position, for an image that has no file of its own
    label: str
    picture: Image.Image  # the whole image, upright
    heat: np.ndarray  # for each of its pixels: 1 at the peak, and 0 for what speaks against or not

    @property
    def peak(self) -> tuple[float, float]:
        """The hottest point, as shares of the picture's width and height."""
        height, width = self.heat.shape
        row, column = divmod(int(self.heat.argmax()), width)
        return (column + 0.5) / width, (row + 0.5) / height

    def overlay(self) -> Image.Image:
        """The picture in dim greys, under colours that run from purple to yellow at the peak."""
        heat = self.heat[..., None]
        grey = np.asarray(self.picture.convert("L"))[..., None] * (_DIMMED + (1 - _DIMMED) * heat)
        colours = np.dstack([np.interp(self.heat, _HEATS, channel) for channel in _COLOURS.T])
        opacity = _MOST_OPAQUE * np.minimum(2 * heat, 1)
        return Image.fromarray(np.rint(grey + opacity * (colours - grey)).astype(np.uint8))


def check_can_explain(extractor: Extractor, model_name: str) -> None:
    if not has_patches(extractor):
        raise InputError(
            f"{model_name} is on the backbone {extractor.spec['name']}, which does not show its "
            "patches. A heat map needs a model on best or fast."
        )


def check_request(classes: list[str], inputs: Inputs, label: str | None, side: int) -> None:
    if not classes:
        raise InputError("The model knows no class yet. Let it learn some photos first.")
    if label is not None and label not in classes:
        raise unknown("class", label, classes)
    if len(inputs) and inputs.ready is not None:
        raise InputError("Embeddings do not say what lay where. Give the images themselves.")
    if side < 1:
        raise InputError(f"side cannot be {side}. Give the longest side of a picture, in pixels.")


class Explainer:
    """It holds a second session of the network, so it is made once and kept."""

    def __init__(self, extractor: Extractor) -> None:
        assert extractor.preprocessing is not None
        self._extractor = extractor
        self._preprocessing = extractor.preprocessing
        self._omissions = Omissions(extractor)

    def explain(
        self,
        state: State,
        image: Source | np.ndarray,
        path: str | int,
        features: np.ndarray,
        label: str | None,
        side: int,
    ) -> Explanation:
        """`features` are the image's own. With no label, it explains the model's answer."""
        label = label or state.classes[state.head.answer(features[None]).logits.argmax()]
        without = self._omissions.features_without_each(self._extractor.frame(image), features)
        picture = _picture(image, self._preprocessing, side)
        falls = _falls(state.head, features, without, state.classes.index(label))
        heat = _on_picture(falls, picture.size, self._preprocessing)
        return Explanation(path, label, picture, heat)


def _falls(head: Head, features: np.ndarray, without: np.ndarray, label: int) -> np.ndarray:
    """For each patch, how much of the class's lead over the others goes with it."""
    from scipy.ndimage import gaussian_filter

    logits = head.answer(np.vstack([features, without.reshape(-1, len(features))])).logits
    is_other = np.isfinite(logits[0]) & (np.arange(logits.shape[1]) != label)
    leads = logits[:, label] - (logits[:, is_other].mean(1) if is_other.any() else 0)
    return gaussian_filter((leads[0] - leads[1:]).reshape(without.shape[:2]), _BLUR)


def _picture(image: Source | np.ndarray, preprocessing: Preprocessing, side: int) -> Image.Image:
    source = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    whole = preprocessing.decode(source, side)
    scale = min(max(*whole.size, _SMALLEST_SIDE), side) / max(whole.size)
    width, height = (max(1, round(length * scale)) for length in whole.size)
    picture = whole.resize((width, height))
    picture.info.clear()  # no comment or location from the original
    return picture


def _on_picture(
    falls: np.ndarray, size: tuple[int, int], preprocessing: Preprocessing
) -> np.ndarray:
    """The frame was squashed, padded or cropped from the picture. What it cut off has no heat."""
    from scipy.ndimage import map_coordinates

    shape = size[::-1]
    in_frame = [  # each pixel's centre, as a share of the frame
        ((np.arange(pixels) + 0.5) / pixels - 0.5) * resized / framed + 0.5
        for pixels, resized, framed in zip(
            shape, preprocessing.resized(*shape), preprocessing.size, strict=True
        )
    ]
    down, across = np.meshgrid(*in_frame, indexing="ij")
    places = [down * falls.shape[0] - 0.5, across * falls.shape[1] - 0.5]
    heat = map_coordinates(falls, places, np.float32, mode="reflect").clip(0)
    heat[(abs(down - 0.5) > 0.5) | (abs(across - 0.5) > 0.5)] = 0
    return heat / max(heat.max(), 1e-12)
