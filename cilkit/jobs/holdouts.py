"""Which images a model has been kept from, going by its manifest."""

import logging
from pathlib import Path
from typing import Protocol

from cilkit.data.catalog import Catalog
from cilkit.data.holdout import Holdout
from cilkit.errors import listing
from cilkit.storage.manifest import DataRecord

log = logging.getLogger(__name__)


class Earlier(Protocol):
    """An artifact, or a model in memory, that data is chosen for."""

    @property
    def path(self) -> Path: ...

    @property
    def classes(self) -> list[str]: ...

    @property
    def data(self) -> DataRecord: ...


def holdout_of(model: Earlier | None, share: float) -> Holdout:
    """A holdout of this share that leaves each image on the side that it has for the model."""
    if model is None:
        return Holdout(share)
    return Holdout(share, model.data.held_by_frame, model.data.lowered_holdouts)


def warn_of_split_clips(catalog: Catalog, holdout: Holdout) -> None:
    """A class keeps the holdout that it first had, even if that knew nothing of clips."""
    if catalog.clips is None:
        return
    split = [name for name in catalog.present() if name in holdout.by_frame]
    if split:
        log.warning(
            "The model's holdout of %s is by image, so frames of one clip lie on both sides, "
            "which flatters the score. A new model keeps each clip whole.",
            listing(split, 3),
        )
