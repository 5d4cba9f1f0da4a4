"""Which scenes a command with `--boxes` is asked to learn from, or to score."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from cilkit.data.boxes import Marked, Scene
from cilkit.data.boxes.reading import SceneSource
from cilkit.data.catalog import Catalog
from cilkit.data.checking import warn_of_lookalikes
from cilkit.data.decoding import readable
from cilkit.data.names import nfc
from cilkit.data.reading import Layout, Reading
from cilkit.data.regions import Region
from cilkit.data.sources import locate
from cilkit.errors import InputError, listing
from cilkit.jobs.data_choice import DataChoice, Past, described
from cilkit.storage.files import digest
from cilkit.storage.inheritance import StepData, names_today

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chosen:
    """Scenes whose photos have been checked."""

    scenes: list[Scene]
    digests: list[str]  # of their photos
    split: str

    @property
    def regions(self) -> list[Region]:
        return [region for scene in self.scenes for region in scene.regions]

    @cached_property
    def labels(self) -> list[str]:
        """One for each of the `regions`."""
        return [label for scene in self.scenes for label in scene.labels]

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(self.labels))

    def fingerprint(self) -> str:
        """Without the boxes' edges, on which two formats may differ by a pixel."""
        labels = (sorted(scene.labels) for scene in self.scenes)
        return digest(sorted(zip(self.digests, labels, strict=True)))

    def where(self, is_kept: Sequence[bool]) -> Chosen:
        kept = [position for position, wanted in enumerate(is_kept) if wanted]
        return Chosen([self.scenes[i] for i in kept], [self.digests[i] for i in kept], self.split)

    def are_held_out(self, share: float) -> list[bool]:
        """By the photo's hash, as for whole photos, so that its boxes all fall on one side."""
        return [int(own[:8], 16) / 2**32 < share for own in self.digests]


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
        if share := self.data.share(model):
            learnt = chosen.where([not is_held for is_held in chosen.are_held_out(share)])
            if lost := set(chosen.classes).difference(learnt.classes):
                raise InputError(
                    f"No training box is left for {listing(sorted(lost))}. Lower --holdout, or add "
                    "scenes."
                )
            held = len(chosen.scenes) - len(learnt.scenes)
            log.info("Holding out %d scenes for eval. With --holdout 0, they are learnt too.", held)
            chosen = learnt
        warn_of_lookalikes([*(model.classes if model else ()), *chosen.classes], "classes")
        counts = described(Counter(chosen.labels), "object")
        log.info("%s: %d scenes, with %s.", self.data.data, len(chosen.scenes), counts)
        return chosen

    def testing(self, model: Past, split: str | None = None) -> Chosen:
        """They may have objects of classes that the model does not know."""
        source = self._source(model)
        share = self.data.share(model)
        has_test = not {"test", "val"}.isdisjoint(source.splits)
        is_its_data = bool(share) and not has_test and self.data.name in model.data.sources
        if split == "holdout" or (split is None and (self.data.holdout or is_its_data)):
            if not 0 < share <= model.data.holdout:
                raise InputError(
                    f"Training held out {model.data.holdout:.0%} of the scenes, so the model has "
                    "seen the rest. Learn with --holdout, or give test scenes."
                )
            every = self._chosen(source, source.first_split("train"), model)
            chosen = replace(every.where(every.are_held_out(share)), split="holdout")
        else:
            chosen = self._chosen(source, split or source.first_split("test", "val"), model)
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
        if model is None:
            return step
        earlier = model.data  # how its photos are labelled says nothing of boxes, and stays
        return replace(
            step,
            label_from=earlier.label_from,
            path_column=earlier.path_column,
            label_column=earlier.label_column,
        )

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
        digests = [file.digest for file in good.values()]
        return Chosen([scenes[position] for position in good], digests, split or "all")


def with_only(scene: Scene, classes: Collection[str]) -> Scene:
    """The objects of other classes are ignored, so that they do not count as background."""
    own = tuple(marked for marked in scene.objects if marked.label in classes)
    others = tuple(marked for marked in scene.objects if marked.label not in classes)
    return replace(scene, objects=own, ignored=scene.ignored + others)


def _renamed(scene: Scene, new_name: Callable[[str], str]) -> Scene:
    def renamed(boxes: Sequence[Marked]) -> tuple[Marked, ...]:
        return tuple(replace(marked, label=new_name(marked.label)) for marked in boxes)

    return replace(scene, objects=renamed(scene.objects), ignored=renamed(scene.ignored))
