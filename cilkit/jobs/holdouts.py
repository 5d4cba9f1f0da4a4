"""Which images a model has been kept from, going by its manifest."""

import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Protocol

import numpy as np

from cilkit.data.catalog import Catalog
from cilkit.data.holdout import Holdout, Insight, listed_draws
from cilkit.errors import listing
from cilkit.features.inputs import Inputs
from cilkit.model.cosine.bursts import bursts_among
from cilkit.model.lessons import unrecorded_classes
from cilkit.model.model import Model
from cilkit.storage.feature_cache import FeatureCache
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
    data = model.data
    by_frame, by_clip = data.held_by_frame, set(data.held_by_clip)
    return Holdout(share, by_frame, data.lowered_holdouts, by_clip, data.held_images)


def blind_insight(catalog: Catalog, known: Collection[str]) -> Insight:
    """For a step that cannot tell which images of the `known` classes the model has learnt."""
    count = len(catalog.rows)
    return Insight(np.zeros(count, bool), np.isin(catalog.names(), list(known)), np.arange(count))


def insight_of(
    model: Model, catalog: Catalog, holdout: Holdout, is_known_source: bool
) -> tuple[Insight, Callable[[Catalog], Inputs]]:
    """From the model's history, and from the features of the checked photos that are new to it.

    The function gives the inputs of some of the photos, which spares reading those again.
    """
    inputs = Inputs.of_catalog(catalog, model.extractor)
    names = catalog.names()
    is_learnt = np.array([name is not None for name in model.learnt_as(inputs)])
    is_listed = listed_draws(catalog.digests, holdout) < holdout.share
    new = np.flatnonzero(~is_learnt & ~is_listed)
    if is_learnt.any():  # a lesson may need those too, so they cannot all be given ready
        model.cache = model.cache or FeatureCache(None)
    embedded = model.features_to_learn(inputs.at(new.tolist()))
    model.checkpoint = None  # it is of that pass

    bursts = np.arange(len(names))
    if len(new):
        labels, ids = catalog.labels[catalog.rows[new]], np.array(inputs.ids())[new]
        bursts[new] = new[bursts_among(embedded.features, labels, ids)[0]]
    unrecorded = unrecorded_classes(model.state) if is_known_source else []
    position_of = {row: position for position, row in enumerate(catalog.rows[new].tolist())}

    def inputs_of(chosen: Catalog) -> Inputs:
        own = inputs.at(np.flatnonzero(np.isin(catalog.rows, chosen.rows)).tolist())
        if not set(own.rows) <= position_of.keys():
            return own
        ready = embedded.at([position_of[row] for row in own.rows])
        return Inputs.of_features(ready, own.ids(), own.paths)

    return Insight(is_learnt, np.isin(names, unrecorded), bursts), inputs_of


def warn_of_split_clips(catalog: Catalog, holdout: Holdout) -> None:
    """A class keeps the holdout that it first had, even if that knew nothing of clips."""
    if catalog.clips is None:
        return
    split = [name for name in catalog.present() if name in {*holdout.by_frame, *holdout.listed}]
    if split:
        log.warning(
            "The model's holdout of %s knew no clips, so frames of one may lie on both sides, "
            "which flatters the score. A new model keeps each clip whole.",
            listing(split, 3),
        )
