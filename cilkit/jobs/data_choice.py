"""Which images a stage is asked to learn from, or to score."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cilkit.data.boxes.finding import a_file_of_boxes
from cilkit.data.catalog import Catalog, Splits
from cilkit.data.checking import (
    checked,
    warn_of_leaks,
    warn_of_lookalikes,
    without_faults,
)
from cilkit.data.decoding import SeenBefore
from cilkit.data.holdout import Insight, held_out_of, hold_out
from cilkit.data.names import nfc, warn_of_single_class
from cilkit.data.reading import Layout, Reading
from cilkit.data.sources import find_splits
from cilkit.data.unnamed_outputs import check_not_numbered
from cilkit.errors import InputError, listing
from cilkit.features.inputs import Inputs
from cilkit.jobs.holdouts import Earlier, blind_insight, holdout_of, insight_of, warn_of_split_clips
from cilkit.model.model import Model
from cilkit.settings.data_options import DataOptions
from cilkit.storage.inheritance import StepData, data_with_step, names_today
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import Step, StepRecord, next_record

log = logging.getLogger(__name__)
_CLASSES_SHOWN = 12


@dataclass(frozen=True)
class Past:
    """What choosing data needs to know of a model in memory, as it is now."""

    path: Path
    classes: list[str]
    data: DataRecord

    @classmethod
    def of(cls, model: Model) -> Past:
        return cls(Path(model.name), model.classes, model.state.data)


@dataclass(frozen=True)
class Test:
    """The images that a model is to be scored on."""

    catalog: Catalog
    split: str
    whole: bool  # the data has no splits, and all of it is scored
    unknown_classes: list[str]
    unknown_share: float  # of the images, which are of those classes
    holdout: float


@dataclass(frozen=True)
class DataChoice(DataOptions):
    """The data options, with what they mean for a source and a model."""

    is_for_learn: bool = False  # it follows former names, and refuses what can be read two ways
    chosen: Catalog | None = None  # the training images, if `learn` has chosen them already
    keeps_history: bool | None = None  # of the result, if not as its parent
    has_features: bool = False  # the command calls `to_learn`, where a backbone can find bursts

    @property
    def name(self) -> str:
        return Path(self.data).absolute().name  # a full path would give away the user's folders

    def order(self, parent: Earlier | None) -> str:
        return self.class_order or _record_of(parent).class_order

    def share(self, parent: Earlier | None) -> float:
        return _record_of(parent).holdout if self.holdout is None else self.holdout

    def splits(self, model: Earlier | None = None) -> Splits:
        """A reader for each split of the data, read as the options and the model's past say."""
        earlier = _record_of(model)
        reading = Reading(
            asked=Layout(self.label_from, self.path_column, self.label_column),
            inherited=Layout(earlier.label_from, earlier.path_column, earlier.label_column),
            known_classes=frozenset(model.classes if model else ()),
            real_classes=frozenset(map(nfc, self.real_classes)),
            chosen_classes=frozenset(map(nfc, self.names)),
        )
        return find_splits(self.data, self.data_root, reading)

    def training(
        self,
        parent: Earlier | None = None,
        also: tuple[str, ...] = (),
        *,
        among: list[str] | None = None,
        for_classifier: bool = True,
    ) -> tuple[Catalog, list[str]]:
        """The training images of the chosen classes and of `also`, and those classes in order.

        With `among`, any other class is passed over.
        """
        if self.chosen:
            return self.chosen, list(dict.fromkeys(self.chosen.names()))
        with self._minding_boxes(self.is_for_learn):
            splits = self.splits(parent)
            source = replace(splits["train"](), source_splits=splits)
            _voice_doubts(source, self.is_for_learn)
        classes = source.choose(self.order(parent), self.classes, self.names)
        if among is not None:
            wanted = set(among)
            classes = [name for name in classes if name in wanted]
        catalog = without_faults(source.only([*classes, *also]), self.skip_bad)
        skipped = {fault.label for fault in source.faults}.difference(catalog.present())
        classes = [name for name in classes if name not in skipped]
        if parent and self.is_for_learn:
            new_names = names_today(parent.data, parent.classes, classes)
            for old, new in new_names.items():
                log.info("%r was renamed or joined, so its photos go to %r.", old, new)
            classes = list(dict.fromkeys(new_names.get(name, name) for name in classes))
            catalog = catalog.renamed(new_names)
        known = parent.classes if parent else []
        check_not_numbered(known, classes)
        warn_of_lookalikes([*known, *classes], "classes")

        self._check_holdout(parent, classes)
        if not self._holds_out_later(parent, catalog):
            catalog = self._without_holdout(catalog, parent)
        catalog = catalog.only([*classes, *also], self.per_class)
        if missing := set(classes).difference(catalog.present()):
            raise InputError(
                f"No training image is left for {listing(sorted(missing))}. Choose other classes."
            )
        log.info("%s: %s.", self.data, described(catalog.counts()))
        if for_classifier:
            warn_of_single_class({*known, *classes})
        return catalog, classes

    @contextmanager
    def _minding_boxes(self, takes_boxes: bool = True) -> Iterator[None]:
        """Point to `--boxes` where the data has some, whether or not it can be read without."""
        file = a_file_of_boxes(Path(self.data).expanduser()) if takes_boxes else None
        try:
            yield
        except InputError as error:
            if file is None:
                raise
            raise InputError(
                f"{file} holds boxes. For the objects in them, add --boxes. Without it: {error}"
            ) from None
        if file:
            log.warning(
                "%s holds boxes, but each photo is taken whole. For the objects, add --boxes.", file
            )

    def to_learn(
        self, model: Model, parent: Earlier | None, catalog: Catalog
    ) -> tuple[Catalog, Inputs]:
        """What is left to learn of a checked catalog from `training`, and that as inputs."""
        if not self._holds_out_later(parent, catalog):
            return catalog, Inputs.of_catalog(catalog, model.extractor)
        holdout = holdout_of(parent, self.share(parent))
        insight, inputs_of = insight_of(model, catalog, holdout, self._is_data_of(parent))
        learnt = self._without_holdout(catalog, parent, insight)
        return learnt, inputs_of(learnt)

    def _holds_out_later(self, parent: Earlier | None, catalog: Catalog) -> bool:
        """Not with --per-class, which is there to spare reading every photo."""
        holdout = holdout_of(parent, self.share(parent))
        has_photos = not isinstance(catalog.samples, np.ndarray)
        has_bursts = any(holdout.is_by_burst(name, False) for name in catalog.present())
        can_look = self.has_features and self.per_class is None and catalog.clips is None
        return bool(holdout.share) and has_photos and has_bursts and can_look

    def _check_holdout(self, parent: Earlier | None, classes: list[str]) -> None:
        share = self.share(parent)
        if parent and self._is_data_of(parent) and share > unseen_share(parent, classes, share):
            raise InputError(
                f"{parent.path} has already learnt from images that --holdout {share} would set "
                "aside. Drop --holdout, or use it from the first step on."
            )

    def _without_holdout(
        self, catalog: Catalog, parent: Earlier | None, insight: Insight | None = None
    ) -> Catalog:
        share = self.share(parent)
        if not share:
            return catalog
        if parent and self._is_data_of(parent):
            insight = insight or blind_insight(catalog, parent.classes)
        holdout = holdout_of(parent, share)
        sides = hold_out(catalog, holdout, insight)
        lowered = sides.learnt.lowered_holdouts
        if lowered and self.holdout is not None and not sides.has_groups:
            raise InputError(
                f"No training image is left for {listing(sorted(lowered))}. "
                "Lower --holdout, or add images."
            )
        origin = f", as for {parent.path}" if parent and self.holdout is None else ""
        log.info(
            "Holding out %d images for eval%s. With --holdout 0, they are learnt too.",
            len(sides.held.rows),
            origin,
        )
        if lowered:
            log.info("Holding out less of %s, to leave an image to learn.", listing(lowered))
        warn_of_split_clips(catalog, holdout)
        return sides.learnt

    def check(
        self, catalog: Catalog, split: str = "train", cache: SeenBefore | None = None
    ) -> Catalog:
        """Read the chosen files once. It can take minutes, so it comes after the cheap checks."""
        catalog = checked(catalog, self.skip_bad, cache)
        if not catalog.files:
            return catalog
        is_for_training = split in ("train", "holdout")
        for name, read in catalog.source_splits.items():
            if (name == "train") != is_for_training:
                # A fault in a split that is not in use is for the command that uses it to report.
                with suppress(InputError):
                    warn_of_leaks(catalog, read())
        return catalog

    def request(self, parent: Earlier | None, catalog: Catalog, classes: list[str]) -> object:
        """What tells this choice from another, wherever the files have moved to."""
        return self.order(parent), self.share(parent), classes, catalog.fingerprint()

    def record(self, parent: Earlier | None, catalog: Catalog) -> DataRecord:
        """The manifest's record of a model that has learnt this catalog on top of `parent`."""
        known = parent.classes if parent else ()
        step = self.step_data(parent, catalog)
        record = data_with_step(_record_of(parent), known, catalog.present(), step)
        return (
            record
            if self.keeps_history is None
            else replace(record, keeps_history=self.keeps_history)
        )

    def step_record(
        self, earlier: Sequence[Step], parent: Earlier | None, catalog: Catalog
    ) -> StepRecord:
        """The record of the step that learns this checked catalog, after the `earlier` ones."""
        record = next_record(earlier, _record_of(parent).undone, self.name, catalog.fingerprint())
        return record.with_counts(catalog.counts())

    def record_alone(self, guide: Earlier | None, catalog: Catalog) -> DataRecord:
        """For a generator, which follows its guide's choices but has not seen its images."""
        return data_with_step(DataRecord(), (), catalog.present(), self.step_data(guide, catalog))

    def step_data(self, parent: Earlier | None, catalog: Catalog) -> StepData:
        earlier = _record_of(parent)
        share = self.share(parent)
        with_clips = catalog.present() if share and catalog.clips is not None else []
        holdout = holdout_of(parent, share)
        present = set(catalog.present())
        lowered = {**earlier.lowered_holdouts, **catalog.lowered_holdouts}
        return StepData(
            name=self.name,
            fingerprint=catalog.fingerprint(),
            class_order=self.order(parent),
            holdout=share,
            skipped=[
                {"path": Path(*Path(path).parts[-2:]).as_posix(), "cause": cause}
                for path, cause in catalog.skipped.items()
            ],
            held_by_clip=[
                n for n in with_clips if n not in holdout.by_frame and n not in holdout.listed
            ],
            held_images={
                name: held for name, held in catalog.held_images.items() if name in present
            },
            lowered_holdouts={name: lowered[name] for name in catalog.present() if name in lowered},
            label_from=self.label_from or earlier.label_from,
            path_column=self.path_column or earlier.path_column,
            label_column=self.label_column or earlier.label_column,
        )

    def testing(
        self, model: Earlier | None, known: list[str], split: str | None, with_unknown: bool = False
    ) -> Test:
        """The images to score a model on, whose classes are `known` unless `with_unknown`."""
        with self._minding_boxes():
            splits = self.splits(model)
            if split is None and not self.holdout:
                split = next((name for name in ("test", "val") if name in splits), None)
            if split not in (None, "holdout", *splits):
                raise InputError(
                    f"{self.data} has no {split} split. Choose from {listing(splits)}."
                )
            source = self._test_source(splits, split if split in splits else "train", model)
        # A position means the same class as in training, even if this split lacks some.
        numbered = splits["train"]() if self.classes and split in ("test", "val") else source
        classes = numbered.choose(self.order(model), self.classes, self.names)
        if model and (new_names := names_today(model.data, known, classes)):
            log.info("Scoring under the names that they have today: %s.", listing(new_names))
            classes = list(dict.fromkeys(new_names.get(name, name) for name in classes))
            source = source.renamed(new_names)
        check_not_numbered(known, classes)
        unknown = self._unknown_classes(classes, known)
        counts = Counter(source.only(classes).counts())
        unknown_share = sum(counts[name] for name in unknown) / max(1, counts.total())
        warn_of_single_class(known)
        wanted = classes if with_unknown else set(known).intersection(classes)
        catalog = without_faults(source.only(wanted), self.skip_bad)

        unseen = unseen_share(model, classes, self.share(model))
        share = unseen if self.holdout is None else self.holdout
        split = split or self._holdout_or_all(model, share)
        if split == "holdout":
            if not 0 < share <= unseen:
                raise InputError(
                    f"Training held out {unseen:.0%} of these classes' images, so the model has "
                    "seen the rest. Train with --holdout, or give test images."
                )
            holdout = holdout_of(model, share)
            warn_of_split_clips(catalog, holdout)
            catalog = held_out_of(catalog, holdout).held
        catalog = catalog.only(classes, self.per_class)
        if not len(catalog.rows):
            raise InputError(f"The {split} split has no image of {listing(classes)}. Add some.")
        whole = split == "train" and len(splits) == 1
        return Test(catalog, split, whole, unknown, unknown_share, share)

    def _test_source(self, splits: Splits, split: str, model: Earlier | None) -> Catalog:
        try:
            source = replace(splits[split](), source_splits=splits)
        except InputError as error:
            if split == "train":
                raise
            # A download's test split often has no labels.
            raise InputError(f"{error} Or score another split, with --split.") from None
        _voice_doubts(source, refuse=False)
        learnt_every_row = self._is_data_of(model) and not _record_of(model).split_columns_read
        if source.from_split_column and learnt_every_row:
            log.warning(
                "An earlier version of cilkit, which learnt a table's %s rows too, trained this "
                "model on data called %r. If this is that table, the score says little.",
                split,
                self.name,
            )
        return source

    def _unknown_classes(self, classes: list[str], known: list[str]) -> list[str]:
        """The classes that the model does not know. They must not be asked for, nor be all."""
        known_names = set(known)
        unknown = [name for name in classes if name not in known_names]
        if unknown and (self.classes or self.names or unknown == classes):
            raise InputError(
                f"The model does not know {listing(unknown)}. It knows {listing(known)}. "
                "Choose among those, or teach it the others first."
            )
        return unknown

    def _is_data_of(self, model: Earlier | None) -> bool:
        return self.name in _record_of(model).sources

    def _holdout_or_all(self, model: Earlier | None, share: float) -> str:
        if self.holdout or (share and self._is_data_of(model)):
            return "holdout"
        if self._is_data_of(model):
            log.warning(
                "The model was trained on data called %r too. If these are the same images, "
                "the score says little: train with --holdout 0.2.",
                self.name,
            )
        elif share:
            log.info("Scoring every image. If the model learnt from them, add --split holdout.")
        return "train"


def unseen_share(model: Earlier | None, classes: Iterable[str], default: float) -> float:
    """The holdout that every step kept from the model, for those of these classes that it knows."""
    if model is None:
        return default
    known = set(model.classes).intersection(classes)
    shares = [model.data.holdouts.get(name, 0) for name in known]
    return min((share for share in shares if share < 1), default=default)


def _record_of(model: Earlier | None) -> DataRecord:
    """With no model, or a replay set, the defaults."""
    return model.data if model else DataRecord()


def _voice_doubts(source: Catalog, refuse: bool) -> None:
    if refuse and source.doubts:
        raise InputError(" ".join(doubt.message for doubt in source.doubts))
    for doubt in source.doubts:
        log.warning("%s Going on with %s.", doubt.message, doubt.assumed)


def described(counts: dict[str, int], what: str = "image") -> str:
    """`12 images of 2 classes: 'cat' (7), 'dog' (5)`, with the end cut off for many classes."""
    names = list(counts)
    text = ", ".join(f"{name!r} ({counts[name]})" for name in names[:_CLASSES_SHOWN])
    rest = [counts[name] for name in names[_CLASSES_SHOWN:]]
    if rest:
        each = str(rest[0]) if min(rest) == max(rest) else f"{min(rest)} to {max(rest)}"
        text += f" and {len(rest)} more ({each} each)"
    images = f"1 {what}" if sum(counts.values()) == 1 else f"{sum(counts.values())} {what}s"
    classes = "1 class" if len(names) == 1 else f"{len(names)} classes"
    return f"{images} of {classes}: {text}"
