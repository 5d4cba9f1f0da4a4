"""Which images a model has been kept from, going by its manifest."""

import logging

from cilkit.data.catalog import Catalog
from cilkit.data.holdout import Holdout
from cilkit.errors import listing
from cilkit.storage.artifact import Artifact

log = logging.getLogger(__name__)


def holdout_of(model: Artifact | None, share: float) -> Holdout:
    """A holdout of this share that leaves each image on the side that it has for the model."""
    record = model.manifest.data if model else None
    if record is None:
        return Holdout(share)
    return Holdout(share, record.held_by_frame, record.lowered_holdouts)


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
