"""Unlabelled input to a model: files, folders, open images, or the rows of an .npz."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from PIL.Image import Image
from torch import Tensor

from cilkit.data.catalog import digest_of_array
from cilkit.data.decoding import Source
from cilkit.data.photo_ids import id_of_digest, id_of_pixels
from cilkit.data.preprocessing import Preprocessing
from cilkit.data.unlabelled import check_paths_exist, checked_photos, has_vectors
from cilkit.data.vectors import read_vectors
from cilkit.errors import InputError
from cilkit.networks.backbones import Backbone
from cilkit.papers.store import check_input_width
from cilkit.papers.training.images import ImageSet, file_reader
from cilkit.storage.feature_cache import FeatureCache


@dataclass(frozen=True)
class Inputs:
    images: ImageSet
    names: Sequence[str | int]  # for each its file, or its position if it has none
    photo_ids: Callable[[], list[int]]  # a function, since hashing pixels takes time
    are_features: bool = False  # they have been through the backbone

    @classmethod
    def of_features(cls, features: Tensor, ids: list[int]) -> Inputs:
        rows = ImageSet.of(features, torch.arange(len(features)))
        return cls(rows, range(len(features)), lambda: ids, are_features=True)


def read_inputs(
    sources: Sequence[Source],
    backbone: Backbone,
    model_name: str,
    skip_bad: bool,
    cache: FeatureCache | None,
) -> Inputs:
    """Check that the backbone can take each of them. A folder stands for the images in it."""
    own_width = None if backbone.preprocessing else backbone.width
    check_paths_exist(sources, skip_bad)
    if not has_vectors(sources):
        check_input_width(model_name, own_width, None)
        assert backbone.preprocessing is not None
        return _read_images(sources, backbone.preprocessing, skip_bad, cache)

    if len(sources) > 1:
        raise InputError("Rows of an .npz are named by number, so give one file alone.")
    assert isinstance(sources[0], Path)
    vectors = read_vectors(sources[0])
    check_input_width(model_name, own_width, vectors.shape[1])
    return Inputs(
        images=ImageSet.of(torch.from_numpy(vectors), torch.arange(len(vectors))),
        names=range(len(vectors)),
        photo_ids=lambda: [id_of_digest(digest_of_array(row)) for row in vectors],
    )


def _read_images(
    given: Sequence[Source],
    preprocessing: Preprocessing,
    skip_bad: bool,
    cache: FeatureCache | None,
) -> Inputs:
    photos = checked_photos(given, preprocessing, skip_bad, cache)
    sources = photos.sources
    checked = photos.good
    good = list(checked)

    def content(row: int) -> str | None:
        """Only a file's features go to the feature cache."""
        return checked[row].digest if isinstance(sources[row], Path) else None

    def id_of(row: int) -> int:
        source = sources[row]
        return (
            id_of_pixels(source) if isinstance(source, Image) else id_of_digest(checked[row].digest)
        )

    rows = torch.tensor(good)
    return Inputs(
        images=ImageSet(
            file_reader(sources, preprocessing), rows, rows, content=content, files=sources
        ),
        names=list(map(photos.name_of, good)),
        photo_ids=lambda: list(map(id_of, good)),
    )
