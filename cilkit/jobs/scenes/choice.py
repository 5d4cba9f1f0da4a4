"""Which scenes a command with `--boxes` is asked to learn from, or to score."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from operator import or_
from pathlib import Path

import numpy as np

from cilkit.data.boxes import Marked, Scene
from cilkit.data.boxes.reading import SceneSource
from cilkit.data.catalog import Catalog
from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.decoding import ImageFile, Source, readable
from cilkit.data.holdout import Holdout, held_out_of, hold_out, mark_of
from cilkit.data.names import natural_key, nfc
from cilkit.data.reading import Layout, Reading
from cilkit.data.regions import Region
from cilkit.data.sources import locate
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice, Past, described, unseen_share
from cilkit.jobs.holdouts import blind_insight
from cilkit.model.lessons import unrecorded_classes
from cilkit.model.model import Model
from cilkit.storage.files import digest
from cilkit.storage.inheritance import StepData, names_today

log = logging.getLogger(__name__)
_SCENE = "scene"


@dataclass(frozen=True)
class Chosen:
    """Scenes whose photos have been checked."""

    scenes: list[Scene]
    files: list[ImageFile]  # their photos
    split: str
    readable_share: float  # of the split's scenes, which `--skip-bad` has left
    held_images: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # see holdout.py

    @property
    def photos(self) -> list[Source]:
        return [scene.photo for scene in self.scenes]

    @property
    def digests(self) -> list[str]:
        return [file.digest for file in self.files]

    @property
    def regions(self) -> list[Region]:
        return [region for scene in self.scenes for region in scene.regions]

    @cached_property
    def labels(self) -> list[str]:
        """One for each of the `regions`."""
        return [label for scene in self.scenes for label in scene.labels]

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.labels), key=natural_key)

    def fingerprint(self) -> str:
        """Without the boxes' edges, on which two formats may differ by a pixel."""
        labels = (sorted(scene.labels) for scene in self.scenes)
        return digest(sorted(zip(self.digests, labels, strict=True)))

    def request(self) -> object:
        """What tells these scenes from others, wherever the files have moved to."""
        return self.digests, [(scene.objects, scene.ignored) for scene in self.scenes]

    def where(self, is_kept: Sequence[bool]) -> Chosen:
        kept = [position for position, wanted in enumerate(is_kept) if wanted]
        scenes, files = [self.scenes[at] for at in kept], [self.files[at] for at in kept]
        return replace(self, scenes=scenes, files=files)

    def is_unrecorded_repeat(self, model: Model) -> bool:
        """A model with no history of these scenes may still know them as a set."""
        state = model.state
        is_known = self.fingerprint() in state.data.fingerprints and unrecorded_classes(state)
        return bool(is_known) and not any(model.has_learnt(self.scenes))

    def are_learnt_by(self, model: Model) -> list[bool]:
        if self.is_unrecorded_repeat(model):
            return [True] * len(self.scenes)
        labels = iter(model.learnt_as(self.regions))
        has_region = [any(list(islice(labels, len(scene.objects)))) for scene in self.scenes]
        return list(map(or_, has_region, model.has_learnt(self.scenes)))

    @property
    def catalog(self) -> Catalog:
        """The photos as one class, so that all of a scene's boxes fall on one side of a holdout."""
        paths = [photo for photo in self.photos if isinstance(photo, Path)]
        return replace(Catalog.of(_SCENE, paths, [_SCENE] * len(paths)), files=self.files)

    def among(self, catalog: Catalog) -> Chosen:
        return self.where(np.isin(np.arange(len(self.scenes)), catalog.rows).tolist())


@dataclass(frozen=True)
class SceneChoice:
    data: DataChoice
    boxes: Path | None = None  # by default, the files among the photos

    def __post_init__(self) -> None:
        for flag in ("per_class", "label_from"):
            if getattr(self.data, flag) is not None:
                raise InputError(
                    f"--{flag.replace('_', '-')} is for whole photos, and not for --boxes. Drop it."
                )

    @classmethod
    def asked(cls, data: DataChoice | None, boxes: Path | bool) -> SceneChoice | None:
        """`boxes` is the value of `--boxes`, or whether it was given."""
        if boxes is False:
            return None
        if data is None:
            raise InputError("--boxes says that the photos have boxes. Give those as --data.")
        return cls(data, None if boxes is True else boxes)

    def training(self, model: Past | None) -> Chosen:
        source = self._source(model)
        chosen = self._chosen(source, source.first_split("train"), model)
        if not chosen.labels and not (model and model.classes):
            raise InputError(f"The scenes in {self.data.data} have no box. Draw some.")
        if share := self.data.share(model):
            learnt = self._without_holdout(chosen, model, share)
            if lost := set(chosen.classes).difference(learnt.classes):
                raise InputError(
                    f"No training box is left for {listing(sorted(lost))}. Lower --holdout, or add "
                    "scenes."
                )
            held = len(chosen.scenes) - len(learnt.scenes)
            log.info("Holding out %d scenes for eval. With --holdout 0, they are learnt too.", held)
            chosen = learnt
        warn_of_lookalikes([*(model.classes if model else ()), *chosen.classes], "classes")
        counts = Counter(sorted(chosen.labels, key=natural_key))
        scenes = "1 scene" if len(chosen.scenes) == 1 else f"{len(chosen.scenes)} scenes"
        objects = described(counts, "object") if counts else "no object"
        log.info("%s: %s, with %s.", self.data.data, scenes, objects)
        return chosen

    def testing(self, model: Past, split: str | None = None) -> Chosen:
        """They may have objects of classes that the model does not know."""
        source = self._source(model)
        share = self.data.share(model)
        has_test = not {"test", "val"}.isdisjoint(source.splits)
        is_its_data = bool(share) and not has_test and self.data.name in model.data.sources
        if split == "holdout" or (split is None and (self.data.holdout or is_its_data)):
            every = self._chosen(source, source.first_split("train"), model)
            unseen = unseen_share(model, every.classes, share)
            share = self.data.holdout or unseen
            if not 0 < share <= unseen:
                raise InputError(
                    f"Training held out {unseen:.0%} of the scenes, so the model has seen the "
                    "rest. Learn with --holdout, or give test scenes."
                )
            held = held_out_of(every.catalog, _holdout_of(model, share)).held
            chosen = replace(every.among(held), split="holdout")
        else:
            asked = split or source.first_split("test", "val", "train")
            chosen = self._chosen(source, asked, model)
        if set(chosen.classes).isdisjoint(model.classes):
            has = f"only {listing(chosen.classes)}" if chosen.classes else "no object"
            raise InputError(
                f"The model knows {listing(model.classes)}, and the scenes to score have {has}. "
                "Give scenes of its classes."
            )
        return chosen

    def step_data(self, model: Past | None, chosen: Chosen) -> StepData:
        data = self.data
        step = StepData(data.name, chosen.fingerprint(), data.order(model), data.share(model), [])
        step = replace(step, held_images=chosen.held_images)
        if model is None:
            return step
        earlier = model.data  # how its photos are labelled says nothing of boxes, and stays
        return replace(
            step,
            label_from=earlier.label_from,
            path_column=earlier.path_column,
            label_column=earlier.label_column,
        )

    def _without_holdout(self, chosen: Chosen, model: Past | None, share: float) -> Chosen:
        is_known = model and self.data.name in model.data.sources
        insight = blind_insight(chosen.catalog, [_SCENE] if is_known else [])
        sides = hold_out(chosen.catalog, _holdout_of(model, share), insight)
        draws = sides.learnt.held_images[_SCENE]
        by_class: dict[str, dict[str, float]] = defaultdict(dict)  # as a model lists them
        anywhere = chosen.classes or (model.classes if model else [])
        for scene, mark in zip(chosen.scenes, map(mark_of, chosen.digests), strict=True):
            if mark in draws:
                by_class[(scene.labels or anywhere)[0]][mark] = draws[mark]
        return replace(chosen.among(sides.learnt), held_images=by_class)

    def _source(self, model: Past | None) -> SceneSource:
        data = self.data
        reading = Reading(
            asked=Layout(None, data.path_column, data.label_column),
            known_classes=frozenset(model.classes if model else ()),
            real_classes=frozenset(map(nfc, data.real_classes)),
            chosen_classes=frozenset(map(nfc, data.names)),
        )
        return SceneSource.of_folder(locate(data.data, data.data_root), self.boxes, reading)

    def _chosen(self, source: SceneSource, split: str | None, model: Past | None) -> Chosen:
        """Under the names that their classes have today."""
        data = self.data
        scenes = source.scenes(split, data.skip_bad)
        labels = sorted({label for scene in scenes for label in scene.labels})
        if data.names or data.classes:
            listed = Catalog.of(source.name, list(map(Path, labels)), labels)
            wanted = set(listed.choose(data.order(model), data.classes, data.names))
            scenes = [with_only(scene, wanted) for scene in scenes]
        if model and (new_names := names_today(model.data, model.classes, labels)):
            log.info("Going by the names that these have today: %s.", listing(new_names))
            scenes = [_renamed(scene, lambda name: new_names.get(name, name)) for scene in scenes]
        good, _ = readable([scene.photo for scene in scenes], data.skip_bad)
        share = len(good) / source.count(split)
        return Chosen([scenes[at] for at in good], list(good.values()), split or "all", share)


def _holdout_of(model: Past | None, share: float) -> Holdout:
    return Holdout(share, listed={_SCENE: {}, **(model.data.held_images if model else {})})


def with_only(scene: Scene, classes: Collection[str]) -> Scene:
    """The objects of other classes are ignored, so that they do not count as background."""
    own = tuple(marked for marked in scene.objects if marked.label in classes)
    others = tuple(marked for marked in scene.objects if marked.label not in classes)
    return replace(scene, objects=own, ignored=scene.ignored + others)


def _renamed(scene: Scene, new_name: Callable[[str], str]) -> Scene:
    def renamed(boxes: Sequence[Marked]) -> tuple[Marked, ...]:
        return tuple(replace(marked, label=new_name(marked.label)) for marked in boxes)

    return replace(scene, objects=renamed(scene.objects), ignored=renamed(scene.ignored))
