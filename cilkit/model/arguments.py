"""What a caller may pass as images and labels."""

from collections.abc import Collection, Iterable
from os import PathLike
from pathlib import Path

import numpy as np
from PIL.Image import Image, fromarray

from cilkit.data.decoding import Source
from cilkit.data.names import checked_name, means_no_label
from cilkit.data.regions import Region, whole_pixels
from cilkit.errors import InputError
from cilkit.features.embedded import Embedded
from cilkit.features.extractor import Extractor
from cilkit.features.inputs import Inputs
from cilkit.model.embeddings import Embeddings, is_as_made

OneImage = str | PathLike[str] | bytes | Image | np.ndarray | Region
Images = OneImage | Iterable[OneImage] | Inputs
Labels = str | Iterable[str]

_TAKEN = (
    "An image is a path, an image file's bytes, a PIL image, or a uint8 array of shape "
    "(height, width) or (height, width, 3) in RGB order. Give one, a list of them, or what "
    "Model.embed returned."
)
_CHANNELS = (1, 3, 4)


def as_sources(images: Images) -> list[Source | Region] | Embeddings:
    """The images in the forms that a model reads. A wrong type raises `TypeError`."""
    if isinstance(images, Embeddings):
        return _stacked([images])
    given = _listed(images)
    embedded = [image for image in given if isinstance(image, Embeddings)]
    if embedded and len(embedded) == len(given):
        return _stacked(embedded)
    photos: dict[int, Source] = {}  # an array is converted once for all of its regions

    def region(given: Region) -> Region:
        if id(given.photo) not in photos:
            photos[id(given.photo)] = as_source(given.photo)
        return Region(photos[id(given.photo)], whole_pixels(given.box))

    return [region(image) if isinstance(image, Region) else as_source(image) for image in given]


def inputs_of(embeddings: Embeddings, extractor: Extractor) -> Inputs:
    is_ours = embeddings.backbone in (None, maker_of_features(extractor))
    if embeddings.shape[1] != extractor.spec["width"] or not is_ours:
        raise InputError("These embeddings are from another backbone. Embed the images again.")
    if not np.isfinite(embeddings).all():
        raise InputError("These embeddings hold nan or inf. Embed the images again.")
    photos = embeddings.photos or []
    views = {row: embeddings.views[i] for row, i in enumerate(photos) if i in embeddings.views}
    return Inputs.of_features(Embedded(np.asarray(embeddings), views), photos)


def no_inputs(extractor: Extractor) -> Inputs:
    return Inputs.of_features(Embedded.joined([], extractor.spec["width"]), [])


def embeddings_of(inputs: Inputs, embedded: Embedded, extractor: Extractor) -> Embeddings:
    ids = inputs.ids()
    embeddings = Embeddings(embedded.features, ids, maker_of_features(extractor))
    embeddings.views = {ids[row]: view for row, view in embedded.views.items()}
    return embeddings


def maker_of_features(extractor: Extractor) -> str:
    return f"{extractor.identity.engine} {extractor.identity.backbone}"


def as_names(labels: Labels) -> str | list[str]:
    """One class for all the images, or one for each."""
    if isinstance(labels, str):
        return checked_name(labels)
    given = list(labels) if isinstance(labels, Iterable) else [labels]
    for label in given:
        if not isinstance(label, str):
            raise TypeError(
                f"A label is a class's name, as a str, and not of type {type(label).__name__}. "
                "Give one name for all the images, or a list with one for each."
            )
    return [checked_name(str(label)) for label in given]


def check_are_classes(names: Iterable[str], known: Collection[str]) -> None:
    for name in set(filter(means_no_label, names)).difference(known):
        raise InputError(
            f"{name!r} says that a photo has no class, so it cannot be learnt. If a class really "
            "has that name, learn it under another, and then rename it."
        )


def one_name_each(names: str | list[str], images: int) -> list[str]:
    if isinstance(names, str):
        return [names] * images
    if len(names) != images:
        raise InputError(
            f"There are {images} images and {len(names)} labels. Give one name for all the "
            "images, or one for each."
        )
    return names


def _listed(images: object) -> list[object]:
    if isinstance(images, np.ndarray) and images.ndim == 4:  # a batch
        return list(images)
    is_one = isinstance(images, str | bytes) or hasattr(images, "shape")
    return list(images) if isinstance(images, Iterable) and not is_one else [images]


def as_source(image: object) -> Source:
    if isinstance(image, Path):  # one into a zip must stay what it is
        return image
    if isinstance(image, str | PathLike):
        return Path(image)
    if isinstance(image, Image | bytes):
        return image
    if not isinstance(image, np.ndarray):
        raise TypeError(f"Cannot take an object of type {type(image).__name__}. {_TAKEN}")
    has_channels = image.ndim == 3 and image.shape[2] in _CHANNELS
    if image.dtype != np.uint8 or not image.size or not (image.ndim == 2 or has_channels):
        raise TypeError(f"Cannot take a {image.dtype} array of shape {image.shape}. {_TAKEN}")
    return fromarray(image[:, :, 0] if has_channels and image.shape[2] == 1 else image)


def _stacked(parts: list[Embeddings]) -> Embeddings:
    if not all(map(is_as_made, parts)):
        raise TypeError(f"Cannot take an array that was computed from embeddings. {_TAKEN}")
    backbones = {part.backbone for part in parts} - {None}
    if len(backbones) > 1:
        raise InputError("These embeddings are from different backbones. Give one model's.")
    rows = np.concatenate([np.atleast_2d(np.asarray(part)) for part in parts])
    photos = [photo for part in parts for photo in part.photos or ()]
    stacked = Embeddings(rows, photos, next(iter(backbones), None))
    stacked.views = {photo: view for part in parts for photo, view in part.views.items()}
    return stacked
