"""What a model is given: files, open images, a catalog's samples, or ready features."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL.Image import Image

from cilkit.data.catalog import Catalog, digest_of_array
from cilkit.data.decoding import Source, readable
from cilkit.data.folders import find_images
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
    images: Sequence[Source] | np.ndarray = ()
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

    def ids(self) -> list[int]:
        return [self.sample_at(row).id for row in self.rows]


def read_inputs(
    given: Sequence[Source],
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
        rows = range(len(vectors))
        return Inputs(
            rows, rows, lambda row: Sample(digest_of_array(vectors[row])), (), Embedded(vectors)
        )

    check_input_width(model_name, own_width, None)
    assert preprocessing is not None
    sources: list[Source] = []
    for source in given:
        sources += find_images(source) if isinstance(source, Path) and source.is_dir() else [source]
    good, _ = readable(sources, skip_bad, cache)
    warn_of_poor_view(list(good.values()), preprocessing)

    def sample_at(row: int) -> Sample:
        source = sources[row]
        return Sample.of_pixels(source) if isinstance(source, Image) else Sample(good[row].digest)

    names = [str(sources[row]) if isinstance(sources[row], Path) else row for row in good]
    return Inputs(list(good), names, sample_at, sources)


def check_input_width(model_name: str, own_width: int | None, vector_width: int | None) -> None:
    """A model takes images, or vectors of one width. A width of None stands for images."""
    if own_width != vector_width:
        wanted, given = (f"{w}-wide vectors" if w else "images" for w in (own_width, vector_width))
        raise InputError(f"{model_name} takes {wanted}, and the data has {given}. Give {wanted}.")
