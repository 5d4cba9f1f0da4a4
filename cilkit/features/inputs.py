"""What a model is given: files, open images, a catalog's samples, or ready features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache as remembering
from pathlib import Path

import numpy as np
from PIL.Image import Image

from cilkit.data.catalog import Catalog, digest_of_array
from cilkit.data.decoding import Source, readable
from cilkit.data.folders import find_images
from cilkit.data.pixels import MAX_PIXELS
from cilkit.data.regions import Region
from cilkit.data.samples import Sample
from cilkit.data.vectors import read_vectors
from cilkit.data.views import warn_of_poor_view
from cilkit.errors import InputError
from cilkit.features.embedded import Embedded
from cilkit.features.extractor import Extractor
from cilkit.storage.feature_cache import FeatureCache


@dataclass(frozen=True, eq=False)
class Inputs:
    """Checked, and not yet decoded. `images` and `sample_at` go by row."""

    rows: Sequence[int]
    paths: Sequence[str | int]  # for each its file, or its position if it has none
    sample_at: Callable[[int], Sample]  # a function, since hashing pixels takes time
    images: Sequence[Source | Region] | np.ndarray = ()
    ready: Embedded | None = None  # in the place of images, which then need no backbone
    clips: np.ndarray | None = None  # for each, a number that the frames of one clip share

    @classmethod
    def of_features(
        cls, embedded: Embedded, ids: Sequence[int], paths: Sequence[str | int] | None = None
    ) -> Inputs:
        rows = range(len(embedded))
        return cls(rows, paths or rows, lambda row: Sample.with_id(ids[row]), ready=embedded)

    @classmethod
    def of_catalog(cls, catalog: Catalog, extractor: Extractor) -> Inputs:
        """Its chosen samples, which must have been checked."""
        rows = catalog.rows.tolist()
        digests = dict(zip(rows, catalog.digests, strict=False))
        inputs = cls(
            rows,
            catalog.origins(),
            lambda row: Sample(digests.get(row) or catalog.digest(row)),
            clips=None if catalog.clips is None else catalog.clips[catalog.rows, 0],
        )
        samples = catalog.samples
        if extractor.preprocessing is None:
            return replace(inputs, ready=Embedded(np.asarray(samples)))
        if isinstance(samples, np.ndarray):
            return replace(inputs, images=samples.transpose(0, 2, 3, 1))
        warn_of_poor_view(catalog.files, extractor.preprocessing)
        return replace(inputs, images=samples)

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, positions: Sequence[int]) -> Inputs:
        return replace(
            self,
            rows=[self.rows[position] for position in positions],
            paths=[self.paths[position] for position in positions],
            clips=None if self.clips is None else self.clips[np.array(positions, np.int64)],
        )

    def image(self, row: int, extractor: Extractor) -> Source | np.ndarray:
        """That row's image, which for a region is cut from its photo."""
        image = self.images[row]
        if not isinstance(image, Region):
            return image
        assert extractor.preprocessing is not None
        return image.cut_from(extractor.preprocessing.decode(image.photo, MAX_PIXELS))

    def ids(self) -> list[int]:
        return [self.sample_at(row).id for row in self.rows]


def read_inputs(
    given: Sequence[Source | Region],
    extractor: Extractor,
    model_name: str,
    skip_bad: bool = False,
    cache: FeatureCache | None = None,
) -> Inputs:
    """Check that the backbone can take each of them. A folder stands for the images in it."""
    paths = [source for source in given if isinstance(source, Path)]
    for path in paths:
        if not path.exists() and not skip_bad:
            raise InputError(f"{path} does not exist. Give image files, folders or an .npz.")
    preprocessing = extractor.preprocessing
    own_width = None if preprocessing else extractor.spec["width"]
    if any(path.suffix.lower() == ".npz" for path in paths):
        if len(given) > 1:
            raise InputError("Rows of an .npz are named by number, so give one file alone.")
        vectors = read_vectors(paths[0])
        check_input_width(model_name, own_width, vectors.shape[1])
        rows: Sequence[int] = range(len(vectors))
        return Inputs(
            rows, rows, lambda row: Sample(digest_of_array(vectors[row])), (), Embedded(vectors)
        )

    check_input_width(model_name, own_width, None)
    assert preprocessing is not None
    images: list[Source | Region] = []
    for source in given:
        images += find_images(source) if isinstance(source, Path) and source.is_dir() else [source]
    images, photos, photo_of = _with_their_photos(images)
    good, _ = readable(photos, skip_bad, cache)
    rows = [row for row, photo in enumerate(photo_of) if photo in good]
    whole = [good[photo_of[row]] for row in rows if not isinstance(images[row], Region)]
    warn_of_poor_view(whole, preprocessing)

    @remembering
    def digest_of(number: int) -> str:
        photo = photos[number]
        return Sample.of_pixels(photo).digest if isinstance(photo, Image) else good[number].digest

    def sample_at(row: int) -> Sample:
        image = images[row]
        return Sample(digest_of(photo_of[row]), image.box if isinstance(image, Region) else None)

    def name_of(row: int) -> str | int:
        image, photo = images[row], photos[photo_of[row]]
        if not isinstance(photo, Path):
            return row
        return image.name(photo) if isinstance(image, Region) else str(photo)

    return Inputs(rows, list(map(name_of, rows)), sample_at, images)


def _with_their_photos(
    given: Sequence[Source | Region],
) -> tuple[list[Source | Region], list[Source], list[int]]:
    """The images, their photos, and the number of each one's. Regions of one photo share it."""
    images: list[Source | Region] = []
    photos: list[Source] = []
    photo_of = []
    shared: dict[object, int] = {}
    for image in given:
        if isinstance(image, Region):
            key = id(image.photo) if isinstance(image.photo, Image) else image.photo
            number = shared.setdefault(key, len(photos))
            if number == len(photos):
                photos.append(image.photo)
            images.append(Region(photos[number], image.box))
        else:
            number = len(photos)
            photos.append(image)
            images.append(image)
        photo_of.append(number)
    return images, photos, photo_of


def check_input_width(model_name: str, own_width: int | None, vector_width: int | None) -> None:
    """A model takes images, or vectors of one width. A width of None stands for images."""
    if own_width != vector_width:
        wanted, given = (f"{w}-wide vectors" if w else "images" for w in (own_width, vector_width))
        raise InputError(f"{model_name} takes {wanted}, and the data has {given}. Give {wanted}.")
