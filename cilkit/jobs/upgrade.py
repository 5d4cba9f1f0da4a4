"""`cilkit upgrade`: move any model to another backbone, with unlabelled photos."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from cilkit.errors import InputError, listing
from cilkit.features.inputs import Inputs
from cilkit.jobs import learn
from cilkit.jobs.data_choice import DataChoice, Past
from cilkit.jobs.unlabelled import Pool, check_is_pool, discount_asked, names_as_words
from cilkit.jobs.work import ModelWork
from cilkit.model import health
from cilkit.model.cosine.head import Cosine
from cilkit.model.guessing.upgrading import upgraded
from cilkit.model.model import Model, load
from cilkit.settings.run_options import RunOptions
from cilkit.storage.artifact import MODEL_KINDS, Artifact

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upgraded:
    """All but the path is None if `--resume` found the work finished."""

    path: Path
    health: health.Health | None
    missing: list[str] | None  # the classes that the photos lack

    @property
    def carried(self) -> list[str] | None:
        """The other classes."""
        if self.missing is None:
            return None
        return [name for name in Artifact.read(self.path).classes if name not in self.missing]


def upgrade(
    model: Path, unlabelled: Path, data: DataChoice | None, job: RunOptions, skip_bad: bool
) -> Upgraded:
    check_is_pool(unlabelled)
    parent = Artifact.open(model, *MODEL_KINDS)
    _check_can_upgrade(parent)
    stored = parent.model
    if stored.head_name == Cosine.name and job.overrides == {"backbone": stored.backbone_name}:
        log.info("%s has that backbone already, so it keeps all that it has learnt.", model)
        learnt = learn.learn(
            learn.Request(data, model, unlabelled=unlabelled, skip_bad=skip_bad, needs_gain=True),
            job,
        )
        return Upgraded(learnt.path, learnt.health, learnt.missing)

    work = ModelWork("upgrade", job)
    old = load(parent, job)
    past = Past.of(old)
    data = data and replace(data, is_for_learn=True)
    catalog, chosen = data.training(past, for_classifier=False) if data else (None, [])
    if others := [name for name in chosen if name not in old.classes]:
        raise InputError(
            f"--data is for photos of the model's own classes, and it has no {listing(others)}. "
            "Make the names agree, or add new classes afterwards with cilkit learn."
        )
    if data and catalog:
        old.check_takes(catalog)
        catalog = data.check(catalog, cache=old.cache)
    pool = Pool.read(unlabelled, old, skip_bad)
    new = _blank_model(old, job)
    asked = [pool.inputs.ids(), data and catalog and data.request(past, catalog, chosen)]
    if finished := work.begin_with(new, [parent], *asked):
        return Upgraded(finished, None, None)

    words = names_as_words(new, old.classes)
    labelled = Inputs.of_catalog(catalog, new.extractor) if catalog else None
    labels = dict(zip(labelled.ids(), catalog.names(), strict=True)) if catalog and labelled else {}
    photos = pool.embedded(old, new, labelled)
    with work.leaving_nothing_if_declined():
        guessed = upgraded(old.state, new.state, photos, words, labels, pool.name)
    new.take_guesses(guessed.state)
    if data and catalog and labelled:
        new.learn(labelled, catalog.names())
        new.end_step(data.step_data(past, catalog))
    if guessed.had_asked:
        discount_asked(new, list(labels))
    _warn_of_what_stays_behind(old, parent)

    found = new.check_up()
    images = sum(step.record.images or 0 for step in new.state.steps)
    settings = {"head": new.state.head.name, "upgraded_from": stored.backbone_name}
    path = work.save(work.record(settings, {"images": images}))
    health.announce(found)
    return Upgraded(path, found, guessed.missing)


def _check_can_upgrade(parent: Artifact) -> None:
    if parent.model.preprocessing is None:
        raise InputError(
            f"{parent.path} takes vectors, so it cannot label photos for another backbone. To give "
            "it unlabelled vectors, use cilkit learn --unlabelled."
        )
    if len(parent.classes) < 2:
        raise InputError("A model of one class has no label to guess. Add another class first.")


def _blank_model(old: Model, job: RunOptions) -> Model:
    """It reads 16-bit photos as the old one does."""
    assert old.extractor.preprocessing is not None
    pixel_range = old.extractor.preprocessing.pixel_range
    inherited = {"pixel_range": pixel_range} if pixel_range else {}
    return learn.new_model(replace(job, overrides={**inherited, **job.overrides}))


def _warn_of_what_stays_behind(old: Model, parent: Artifact) -> None:
    if old.state.history.counterexamples:
        log.warning("Photos that were marked as unknown, or not of a class, need marking again.")
    if len(old.state.history.scenes.ids) or parent.has("finder"):
        log.warning("The result names photos, but finds no objects until it learns scenes again.")
