"""`cilkit learn`: start a model, or add to any model by the best way that it allows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cilkit import plugins
from cilkit.data.catalog import Catalog
from cilkit.data.decoding import ImageFile
from cilkit.data.descriptions import Descriptions
from cilkit.data.names import warn_of_single_class
from cilkit.data.samples import Sample
from cilkit.data.sources import locate
from cilkit.data.views import flat_grey_fault
from cilkit.errors import InputError, listing
from cilkit.features import choosing
from cilkit.features.inputs import Inputs
from cilkit.jobs.data_choice import DataChoice, Past
from cilkit.jobs.scenes.choice import Chosen, SceneChoice
from cilkit.jobs.unlabelled import Pool, check_is_pool, health_after_guessing, learn_pool
from cilkit.jobs.work import ModelWork
from cilkit.model import health, lessons
from cilkit.model.backbone_rules import check_backbone_is_kept
from cilkit.model.lessons import Lesson
from cilkit.model.model import Model, load, start
from cilkit.model.regions.redrawing import SceneLesson
from cilkit.settings.backbones import ALIASES, DEFAULT_ALIAS, check_name, family_of
from cilkit.settings.importing import Balance, Source, is_source
from cilkit.settings.run_options import RunOptions
from cilkit.settings.schemas import Network, build, check_keys, keys
from cilkit.storage.artifact import MODEL_KINDS, Artifact
from cilkit.storage.feature_cache import FeatureCache
from cilkit.storage.inheritance import StepData

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What `learn` is to do, beside where it writes and what it runs on."""

    data: DataChoice | None = None
    model: Path | None = None  # it may name a classifier to import
    descriptions: Descriptions = field(default_factory=dict)
    history: bool | None = None  # whether to keep one; by default as the model does
    relearn: bool = False
    unlabelled: Path | None = None
    balance: float | None = None  # for an imported model
    skip_bad: bool = False  # among the unlabelled photos
    needs_gain: bool = False  # from the unlabelled photos, even if there are labelled ones too
    boxes: Path | bool = field(default=False, kw_only=True)  # their file, or whether there are any

    def __post_init__(self) -> None:
        if self.data is None and not self.descriptions and not self.weighs:
            raise InputError(
                "There is nothing to learn. Give photos as --data, or words as --describe."
            )
        if self.balance is not None:
            build(Balance, {"balance": self.balance})
        if self.unlabelled:
            check_is_pool(self.unlabelled)

    @property
    def weighs(self) -> bool:
        return self.unlabelled is not None or self.balance is not None


@dataclass(frozen=True)
class Learnt:
    path: Path
    health: health.Health | None  # None if `--resume` found the work finished
    missing: list[str] | None = None  # the classes that the unlabelled photos lack


@dataclass(frozen=True)
class _Labelled:
    """The whole photos or else the scenes that `--data` gives, if it gives any."""

    past: Past | None
    classes: list[str]
    data: DataChoice | None = None
    catalog: Catalog | None = None
    boxed: SceneChoice | None = None
    scenes: Chosen | None = None

    @classmethod
    def read(cls, request: Request, boxed: SceneChoice | None, model: Model | None) -> "_Labelled":
        past = Past.of(model) if model else None
        if boxed:
            scenes = boxed.training(past)
            return cls(past, scenes.classes, boxed=boxed, scenes=scenes)
        if request.data is None:
            return cls(past, [])
        has_features = not model or model.state.head.can_learn
        data = replace(request.data, is_for_learn=True, has_features=has_features)
        catalog, classes = data.training(past, for_classifier=False)
        return cls(past, classes, data, catalog)

    def checked(self, model: Model) -> "_Labelled":
        """Every photo has been opened, which can take minutes."""
        if not (self.data and self.catalog):
            return self
        catalog = self.data.check(self.catalog, cache=_Seen.by(model))
        return replace(self, catalog=_in_order(catalog, self.classes))

    def request(self) -> object:
        if self.scenes:
            return self.scenes.request()
        return (
            self.data and self.catalog and self.data.request(self.past, self.catalog, self.classes)
        )

    def teach(self, model: Model, relearn: bool) -> tuple[Lesson, str | StepData, Inputs | None]:
        """What the model made of them, the source for their step, and any whole photos."""
        if self.boxed and self.scenes:
            source = self.boxed.step_data(self.past, self.scenes)
            if self.scenes.is_unrecorded_repeat(model):
                log.info("%s has learnt these very scenes.", model.name)
                return Lesson(), source, None
            return model.learn_scenes(self.scenes.scenes, relearn=relearn), source, None
        if not (self.data and self.catalog):
            return Lesson(), "words", None
        catalog, inputs = self.data.to_learn(model, self.past, self.catalog)
        lesson = Lesson()
        if not _is_unrecorded_repeat(model, catalog):
            lesson = model.teach(inputs, catalog.names(), relearn=relearn)
        return lesson, self.data.step_data(self.past, catalog), inputs


def learn(request: Request, job: RunOptions) -> Learnt:
    check_keys(job.overrides, keys(Network), "learn")
    work = ModelWork("learn", job)
    boxed = SceneChoice.asked(request.data, request.boxes)
    model, parent = _open(request, work)
    labelled = _Labelled.read(request, boxed, model)
    model = model or new_model(job, labelled.catalog)
    _check(model, request, labelled.catalog, labelled.classes)
    if labelled.scenes:
        _check_scenes(model, labelled.scenes)
        _check_range(labelled.scenes.files, request, job)

    words = model.embed_words(request.descriptions)  # first, since they may be refused
    labelled = labelled.checked(model)
    if labelled.data and labelled.catalog:
        _check_range(labelled.catalog.files, request, job)
        if not model.state.head.can_learn:
            assert parent is not None
            return _by_training(model, parent, labelled.data, labelled.catalog, request, work)
    pool, unlabelled = _unlabelled(model, request)
    asked = [
        labelled.request(),
        request.descriptions,
        [model.keeps_history, request.relearn, request.balance, unlabelled and unlabelled.ids()],
        None if parent else [step.record.id for step in model.state.steps],
    ]
    if finished := work.begin_with(model, [parent] if parent else [], *asked):
        return Learnt(finished, None)

    before = model.state
    lesson, source, inputs = labelled.teach(model, request.relearn)
    model.learn_words(words)
    number = model.end_step(source)
    if request.weighs and not pool:
        model.weigh(unlabelled, request.balance)
    found = None if number is None else _check_up(model, before.classes)
    learnt, missing = lesson.learnt, None
    if pool:
        without_pool = model.state
        with work.leaving_nothing_if_declined():
            missing = learn_pool(model, before, pool, inputs, request.needs_gain or number is None)
        if model.state is not without_pool:
            learnt += model.state.steps[-1].record.images or 0
            found = health_after_guessing(model, found)
    if found is None:
        is_same = not (request.weighs or (isinstance(lesson, SceneLesson) and lesson.redrawn))
        return replace(_without_a_step(model, work, is_same), missing=missing)

    head = model.state.head
    metrics = {"images": learnt, "described": len(request.descriptions)}
    inherited = parent.manifest.run.settings if parent else {}
    path = work.save(work.record({**inherited, "head": head.name, **head.settings()}, metrics))
    health.announce(found)
    if labelled.scenes:
        log.info("That is about naming the boxes. For how well it finds them, run eval --boxes.")
    return Learnt(path, found, missing)


def new_model(job: RunOptions, catalog: Catalog | None = None) -> Model:
    """One that knows no class yet, with a backbone that suits the catalog, if there is one."""
    check_keys(job.overrides, keys(Network), "learn")
    network = build(Network, {"backbone": DEFAULT_ALIAS, **job.overrides})
    check_name(network.backbone)
    if network.peaks and (network.backbone not in ALIASES or (catalog and catalog.vector_width)):
        raise InputError("--peaks needs photos, and --backbone best or fast. Drop it.")
    if catalog and catalog.vector_width:
        if "backbone" in job.overrides:
            raise InputError(
                f"{catalog.name} holds ready vectors, which need no backbone. Drop it."
            )
        choosing.may_quantise(job.device, job.precision, job.seed)  # which checks them
        return start(choosing.for_vectors(catalog.vector_width), job)
    if not family_of(network.backbone).pretrained:
        raise InputError(
            f"learn does not train its backbone, and {network.backbone} is untrained. Leave out "
            "--backbone, or use train-base."
        )
    side = (catalog and catalog.side) or 32
    return start(choosing.new_extractor(network.seeing_everything(), job, side), job)


def _open(request: Request, work: ModelWork) -> tuple[Model | None, Artifact | None]:
    """The model to add to, and its artifact. An import on the way has none."""
    if request.model is None:
        log.info("Starting a new model.")
        return None, None
    if is_source(str(request.model)) and not request.model.exists():
        if request.data and request.boxes:
            locate(request.data.data, request.data.data_root)
        elif request.data:
            request.data.splits()  # a mistyped folder should not have to wait for a download
        importing = plugins.with_torch("cilkit.networks.importing:imported_model", "Importing")
        return importing(Source(str(request.model)), work.job), None
    parent = Artifact.open(request.model, *MODEL_KINDS)
    check_backbone_is_kept(parent, work.job.overrides)
    model = load(parent, work.job)
    if model.state.head.can_undo:
        log.info("Adding to %s exactly, as if it had learnt everything at once.", parent.path)
    elif model.state.head.can_learn:
        log.info("Adding to %s with its head %s.", parent.path, model.state.head.name)
    return model, parent


def _check(model: Model, request: Request, catalog: Catalog | None, chosen: list[str]) -> None:
    head = model.state.head
    if request.balance is not None:
        head.check_takes_balance()
    if request.unlabelled:
        head.check_takes_unlabelled()
        model.check_can_learn()
    if request.descriptions:
        head.check_takes_words(model.name)
    if request.history is not None:
        if not request.history and not model.state.history.is_blank:
            log.warning(
                "--no-history applies, so unlike %s, the result can undo no step and know no photo "
                "again.",
                model.name,
            )
        model.keep_history(request.history)
    classes = {*model.classes, *chosen, *request.descriptions}
    warn_of_single_class(classes)
    if catalog:
        model.check_takes(catalog)
    if catalog and head.can_learn:
        model.check_can_learn()
        head.check_fits(len(classes), len(catalog.rows))


def _check_up(model: Model, known: list[str]) -> health.Health:
    """After a step. It knew the `known` classes before."""
    state = model.state
    if more := [name for name in state.steps[-1].record.per_class or () if name in set(known)]:
        log.info("Adding images to classes that the model knows: %s.", listing(more))
    state.head.warn_of_step(state.steps, state.classes)
    return model.check_up(state.steps[-1].taught)


def _check_scenes(model: Model, scenes: Chosen) -> None:
    if not model.state.head.can_learn:
        raise InputError(
            f"{model.name} learns by training its network, so it cannot learn boxes. Start a new "
            "model, without --model."
        )
    model.check_can_learn()
    model.state.head.check_fits(len({*model.classes, *scenes.classes}), len(scenes.labels))


def _check_range(files: Sequence[ImageFile], request: Request, job: RunOptions) -> None:
    is_range_open = request.model is None and "pixel_range" not in job.overrides
    if is_range_open and (fault := flat_grey_fault(files, None)):
        raise InputError(fault)


def _unlabelled(model: Model, request: Request) -> tuple[Pool | None, Inputs | None]:
    """They are a pool to guess labels for, unless the model only weighs its classes by them."""
    if request.unlabelled is None:
        return None, None
    if not model.state.head.takes_guesses:
        return None, model.read([request.unlabelled], request.skip_bad)
    pool = Pool.read(request.unlabelled, model, request.skip_bad)
    return pool, pool.inputs


def _in_order(catalog: Catalog, classes: list[str]) -> Catalog:
    """Class by class, since a model numbers its new classes as they come."""
    place = {name: position for position, name in enumerate(classes)}
    return catalog.at(np.argsort([place[name] for name in catalog.names()], kind="stable"))


def _is_unrecorded_repeat(model: Model, catalog: Catalog) -> bool:
    """A model with no history of these photos may still know them as a set."""
    is_repeat = catalog.fingerprint() in model.state.data.fingerprints
    if is_repeat and lessons.unrecorded_classes(model.state):
        log.info("%s has learnt these very images.", model.name)
        return True
    return False


def _without_a_step(model: Model, work: ModelWork, is_same: bool) -> Learnt:
    """The result when there is no photo to add, so that a nightly script can go on as ever."""
    if is_same:
        log.info("There is no new photo, so the result is the same model, with no further step.")
    path = work.save_adjusted({"images": 0, "described": 0})
    state = model.state
    found = health.with_expected(
        health.Health(), state.head.judge, state.classes, state.extra_frames
    )
    health.announce_expected(found)
    return Learnt(path, found)


def _by_training(
    model: Model,
    parent: Artifact,
    data: DataChoice,
    catalog: Catalog,
    request: Request,
    work: ModelWork,
) -> Learnt:
    given = model.photos(Inputs.of_catalog(catalog, model.extractor), catalog.names())
    new = lessons.sort_out(model.state, given, move=False, relearn=False).new
    if not new or _is_unrecorded_repeat(model, catalog):
        finished = work.begin_with(model, [parent], catalog.fingerprint())
        return Learnt(finished, None) if finished else _without_a_step(model, work, True)
    train = plugins.with_torch("cilkit.papers.stages.further:train_further", model.name)
    chosen = replace(data, chosen=catalog.at(np.array(new)), keeps_history=model.keeps_history)
    history = model.state.history if model.keeps_history else None
    path, found = train(parent, chosen, work.job, [given.photos[at] for at in new], history)
    if found:
        health.announce(found)
    return Learnt(path, found)


@dataclass(frozen=True, eq=False)
class _Seen:
    """Spares the check of the files from decoding those that the model has read before."""

    sorted_ids: np.ndarray
    cache: FeatureCache | None

    @classmethod
    def by(cls, model: Model) -> "_Seen":
        return cls(np.sort(model.state.history.ids), model.cache)

    def has_read(self, image: str) -> bool:
        photo = Sample(image).id
        place = self.sorted_ids.searchsorted(photo)
        is_learnt = place < len(self.sorted_ids) and self.sorted_ids[place] == photo
        return bool(is_learnt or (self.cache and self.cache.has_read(image)))
