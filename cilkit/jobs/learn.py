"""`cilkit learn`: start a model, or add to any model by the best way that it allows."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from cilkit.data.catalog import Catalog
from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.descriptions import Descriptions
from cilkit.data.names import warn_of_single_class
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice
from cilkit.jobs.job import Job
from cilkit.jobs.past import NothingNewError, Past, photos_in
from cilkit.jobs.work import Work
from cilkit.model.history.contributions import Photo
from cilkit.networks.importing import imported_on_the_way
from cilkit.papers import resolve
from cilkit.papers.heads.cosine.head import Cosine
from cilkit.papers.learner import Learner, Step
from cilkit.papers.stages import imported, memory_guard
from cilkit.papers.stages.backbone_choice import (
    check_backbone_is_kept,
    check_precision_is_kept,
    new_cosine_learner,
)
from cilkit.papers.stages.check_up import check_up
from cilkit.papers.stages.imported import Protection
from cilkit.papers.stages.other_models import add_to_other_model
from cilkit.papers.store import (
    check_input,
    head_class,
    load_head,
    load_history,
    load_kept_files,
    load_learner,
    save_learner,
    warn_of_dropping_history,
)
from cilkit.papers.training.cluster_folds import HeldOut, calibrate_by_clusters
from cilkit.papers.training.extractors import extractor_for
from cilkit.papers.training.health import Health, announce
from cilkit.papers.training.images import images_of
from cilkit.papers.training.passes import extract
from cilkit.papers.training.piles import PilingExtractor
from cilkit.settings.backbones import DEFAULT_ALIAS
from cilkit.settings.importing import Source, is_source
from cilkit.settings.schemas import Network, check_keys, keys
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.inheritance import names_today, run_after_adjusting
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import StepRecord, next_record

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Learnt:
    path: Path
    health: Health | None  # None if `--resume` found the work finished


def learn(
    data: DataChoice | None,
    job: Job,
    model: Path | None,
    descriptions: Descriptions,
    keep_history: bool | None = None,
    protection: Protection | None = None,
) -> Learnt:
    """Learn the data's classes and the described ones, on top of `model` if it is given.

    `model` may name a classifier to import. `keep_history` is by default as it was for the model.
    """
    protection = protection or Protection()
    if data is None and not descriptions and not protection:
        raise InputError(
            "There is nothing to learn. Give photos as --data, or words as --describe."
        )
    check_keys(job.overrides, keys(Network), "learn")
    if model and is_source(str(model)) and not model.exists():
        if data:
            data.splits()  # a mistyped folder should not have to wait for a download
        with imported_on_the_way(Source(str(model)), job) as parent:
            return _learn_on(parent, data, job, descriptions, keep_history, protection)
    stored = Artifact.open(model, *MODEL_KINDS) if model else None
    return _learn_on(stored, data, job, descriptions, keep_history, protection)


def _learn_on(
    parent: Artifact | None,
    data: DataChoice | None,
    job: Job,
    descriptions: Descriptions,
    keep_history: bool | None,
    protection: Protection,
) -> Learnt:
    protection.check(parent)
    if parent:
        check_backbone_is_kept(parent, job.overrides)
    if parent and descriptions:
        imported.check_no_words(parent)
    past = _past_of(parent, keep_history)
    if data:
        data = replace(data, refuse_doubts=True, past=past)
    elif not descriptions:
        return Learnt(_adjust(job, past, protection, skip_bad=False), Health())

    try:
        if parent is None or _has_cosine_head(parent):
            described = _by_names_today(parent, descriptions)
            learnt = _with_cosine_head(data, job, past, described, protection)
        elif data is None or descriptions:
            raise InputError(
                f"Only a model that cilkit learn started can learn from words, and {parent.path} "
                "is not one. Give photos instead."
            )
        else:
            history = past.history_to_extend(load_head(parent), parent.classes)
            learnt = Learnt(*add_to_other_model(parent, data, replace(job, overrides={}), history))
    except NothingNewError:
        if descriptions:
            return _learn_on(parent, None, job, descriptions, keep_history, protection)
        return Learnt(_adjust(job, past, protection, bool(data and data.skip_bad)), Health())
    if learnt.health:
        announce(learnt.health)
    return learnt


def _past_of(parent: Artifact | None, keep_history: bool | None) -> Past:
    if keep_history is None:
        keep_history = parent.data.keeps_history if parent else True
    if parent and not keep_history:
        warn_of_dropping_history(parent, "--no-history applies")
    return Past(parent, load_history(parent) if parent else None, keep_history)


def _has_cosine_head(model: Artifact) -> bool:
    return issubclass(head_class(model), Cosine)


def _by_names_today(parent: Artifact | None, descriptions: Descriptions) -> Descriptions:
    new_names = names_today(parent.data, parent.classes, descriptions) if parent else {}
    for old, new in new_names.items():
        log.info("%r was renamed or joined, so its words go to %r.", old, new)
    return {new_names.get(name, name): text for name, text in descriptions.items()}


def _adjust(job: Job, past: Past, protection: Protection, skip_bad: bool) -> Path:
    """The result when there is no photo to add, so that a nightly script can go on as ever."""
    parent = past.model
    assert parent is not None
    if not protection:
        log.info("There is no new photo, so the result is the same model, with no further step.")
    work = Work("learn", job)
    learner = load_learner(parent, work.runtime)
    unlabelled = protection.read(learner, skip_bad, work.runtime)
    if finished := work.begin([parent], past.goes_on, *protection.request(unlabelled)):
        return finished
    protection.apply(learner, unlabelled, work.runtime)
    data = replace(parent.data, keeps_history=past.goes_on)
    run = run_after_adjusting(parent.manifest.run, work.record({}, {"images": 0, "described": 0}))
    history = past.history if past.goes_on else None
    return save_learner(work, learner, data, run, load_kept_files(parent), parent, history)


def _with_cosine_head(
    data: DataChoice | None,
    job: Job,
    past: Past,
    descriptions: Descriptions,
    protection: Protection,
) -> Learnt:
    work = Work("learn", job)
    parent = past.model
    settings = resolve.for_stream(
        job.preset, Cosine.name, {"backbone": DEFAULT_ALIAS, **job.overrides}
    )
    known = parent.classes if parent else []
    catalog, chosen = data.training(parent, for_classifier=False) if data else (None, [])
    taught = list(dict.fromkeys([*chosen, *descriptions]))
    classes = list(dict.fromkeys([*known, *taught]))
    warn_of_lookalikes(classes, "classes")
    warn_of_single_class(classes)
    if parent and catalog:
        check_input(parent, catalog.vector_width)

    # The backbone and the words come first, because reading every photo can take minutes.
    if parent and imported.is_imported(parent):
        log.info("Adding to an imported classifier, whose own classes keep their order.")
        imported.warn_of_synonyms(known, classes[len(known) :])
        learner = load_learner(parent, work.runtime)
    elif parent:
        log.info("Adding to %s exactly, as if it had learnt everything at once.", parent.path)
        learner = load_learner(parent, work.runtime)
    else:
        log.info("Starting a new model.")
        learner = new_cosine_learner(settings.network, catalog, job.overrides, work.runtime)
    if catalog:
        check_precision_is_kept(parent, learner)
    head = learner.head
    assert isinstance(head, Cosine)
    images = len(catalog.rows) if catalog else 0
    memory_guard.check_stream(settings, len(classes), learner.backbone.width, images, work.runtime)
    history = past.history_to_extend(head, known)
    words = _learn_words(learner, classes, descriptions) if descriptions else {}

    request = None
    if data and catalog:
        catalog = data.check(catalog, cache=work.runtime.feature_cache)
        request = data.request(parent, catalog, chosen)
    unlabelled = protection.read(learner, bool(data and data.skip_bad), work.runtime)
    asked = [request, descriptions, past.goes_on, *protection.request(unlabelled)]
    if finished := work.begin([parent] if parent else [], *asked):
        return Learnt(finished, None)

    step_record = _step_record(learner, past, data, catalog, descriptions)
    learner.steps.append(Step(classes[len(known) :], head.name, record=step_record))
    record = replace(parent.data if parent else DataRecord(), keeps_history=past.goes_on)
    photos = []
    features = torch.zeros(0, learner.backbone.width)
    held_out = None
    if data and catalog:
        _warn_of_repeats(parent, catalog, chosen)
        photos = photos_in(catalog)
        features, held_out = _learn_photos(learner, catalog, photos, work)
        record = data.record(parent, catalog)
    protection.apply(learner, unlabelled, work.runtime)
    imported.warn_of_risk(learner)
    if history:
        history = history.with_step(step_record.id, photos, features, words)
    health = check_up(head, learner, taught, held_out, catalog.origins() if catalog else [])
    run = work.record({"head": head.name}, {"images": len(photos), "described": len(descriptions)})
    features_from = None if photos else parent
    return Learnt(save_learner(work, learner, record, run, None, features_from, history), health)


def _step_record(
    learner: Learner,
    past: Past,
    data: DataChoice | None,
    catalog: Catalog | None,
    descriptions: Descriptions,
) -> StepRecord:
    undone = past.model.data.undone if past.model else {}
    content = [catalog.fingerprint() if catalog else None, descriptions]
    record = next_record(learner.steps, undone, data.name if data else "words", content)
    record = record.with_counts(catalog.counts() if catalog else {})
    return replace(record, described=list(descriptions))


def _learn_words(
    learner: Learner, classes: list[str], descriptions: Descriptions
) -> dict[str, Tensor]:
    """Returns each described class's row of the head's words."""
    from cilkit.networks.backbones.words import embed_words  # transformers takes seconds to load

    described = [f"{name} ({text})" for name, text in descriptions.items()]
    log.info("From words, read as English: %s.", listing(described))
    words = embed_words(learner.backbone, list(descriptions.values()))
    label_of = {name: label for label, name in enumerate(classes)}
    head = learner.head
    assert isinstance(head, Cosine)
    head.describe(words, torch.tensor([label_of[name] for name in descriptions]))
    return {name: head.words[label_of[name]].cpu().clone() for name in descriptions}


def _warn_of_repeats(parent: Artifact | None, catalog: Catalog, chosen: list[str]) -> None:
    if parent is None:
        return
    known = set(parent.classes)
    if repeated := [name for name in chosen if name in known]:
        log.info("Adding images to classes that the model knows: %s.", listing(repeated))
    if catalog.fingerprint() in parent.data.fingerprints:
        log.warning("%s has learnt these very images, so they will count twice.", parent.path)


def _learn_photos(
    learner: Learner, catalog: Catalog, photos: list[Photo], work: Work
) -> tuple[Tensor, HeldOut]:
    """Returns the photos' features, and what each scored as if it were unseen."""
    head = learner.head
    assert isinstance(head, Cosine)
    images = images_of(catalog, learner.classes, learner.backbone.preprocessing)
    pictured = head.statistics.counts.nonzero()[:, 0].tolist()
    extractor = PilingExtractor(extractor_for(learner, work.runtime), images, pictured)
    batches: list[Tensor] = []
    for batch in extract(extractor, images, "Learning", [head, batches]):
        head.update(batch.features, batch.labels)
        batches.append(batch.features.cpu())
    features = torch.cat(batches)
    ids = torch.tensor([photo.id for photo in photos])
    return features, calibrate_by_clusters(learner, features, images, ids)
