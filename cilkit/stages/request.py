"""What stages are asked: which images, with which settings, and where the result goes."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cilkit import presets
from cilkit.artifact import Artifact, Destination
from cilkit.config import Values
from cilkit.data.catalog import Catalog
from cilkit.data.sources import find_splits
from cilkit.errors import InputError, listing
from cilkit.runtime import Runtime

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    out: Path | None = None
    force: bool = False
    preset: str = "fast"
    overrides: Values = field(default_factory=dict)
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"

    def runtime(self) -> Runtime:
        runtime = Runtime.choose(self.device, self.precision, self.seed)
        runtime.reseed()
        return runtime

    def start(self, stage: str) -> Work:
        presets.check(self.preset)
        destination = Destination.claim(self.out, stage, self.force)
        return Work(stage, self.preset, self.runtime(), destination, time.perf_counter())


@dataclass(frozen=True)
class Work:
    stage: str
    preset: str
    runtime: Runtime
    destination: Destination
    started: float

    def record(self, settings: Values, metrics: Values, other_seconds: float = 0) -> dict[str, Any]:
        """The part of a manifest that says how the artifact was made."""
        seconds = round(time.perf_counter() - self.started + other_seconds, 2)
        return {
            "stage": self.stage,
            "preset": self.preset,
            "settings": dict(settings),
            "metrics": {**metrics, "seconds": seconds},
            "seed": self.runtime.seed,
            "device": self.runtime.device.type,
            "precision": self.runtime.precision,
        }


@dataclass(frozen=True)
class Selection:
    data: str
    classes: str | None = None
    names: tuple[str, ...] = ()
    class_order: str | None = None  # None: the parent's, else natural
    per_class: int | None = None
    holdout: float | None = None  # None: the parent's, else nothing is held out
    root: Path | None = None

    def order(self, parent: Artifact | None) -> str:
        return self.class_order or (parent.manifest["class_order"] if parent else "natural")

    def share(self, parent: Artifact | None) -> float:
        if self.holdout is None:
            return parent.manifest["holdout"] if parent else 0.0
        if not 0 <= self.holdout < 1:
            raise InputError(f"--holdout cannot be {self.holdout}. Give a share such as 0.2.")
        return self.holdout

    def record(self, parent: Artifact | None) -> dict[str, Any]:
        return {"data": self.name, "class_order": self.order(parent), "holdout": self.share(parent)}

    @property
    def name(self) -> str:
        return Path(self.data).absolute().name  # a full path would give away the user's folders

    def _is_data_of(self, model: Artifact | None) -> bool:
        return model is not None and model.manifest["data"] == self.name

    def training(
        self, parent: Artifact | None = None, also: tuple[str, ...] = ()
    ) -> tuple[Catalog, list[str]]:
        """The chosen classes in order, and the training images of those and of `also`."""
        source = find_splits(self.data, self.root)["train"]()
        classes = source.choose(self.order(parent), self.classes, self.names)
        catalog = source.only([*classes, *also])
        share = self.share(parent)
        if parent and self._is_data_of(parent) and share > parent.manifest["holdout"]:
            raise InputError(
                f"{parent.path} has already learnt from images that --holdout {share} would set "
                "aside. Drop --holdout, or use it from the first step on."
            )
        if share:
            catalog, _ = catalog.split(share)
        catalog = catalog.only([*classes, *also], self.per_class)
        if missing := set(classes).difference(catalog.present()):
            remedy = "Lower --holdout, or add images." if share else "Choose other classes."
            raise InputError(f"No training image is left for {listing(sorted(missing))}. {remedy}")
        log.info(
            "%s: %d images of %d classes.", self.data, len(catalog.rows), len(catalog.present())
        )
        return catalog, classes

    def testing(self, model: Artifact | None, known: list[str], split: str | None) -> Test:
        """The images to score a model on, whose classes are `known`."""
        splits, share = find_splits(self.data, self.root), self.share(model)
        if split is None:
            named = [name for name in ("test", "val") if name in splits and not self.holdout]
            own_holdout = share and (self.holdout or self._is_data_of(model))
            split = named[0] if named else "holdout" if own_holdout else "train"
        unseen = model.manifest["holdout"] if model else share
        if split == "holdout" and not 0 < share <= unseen:
            raise InputError(
                f"Training held out {unseen:.0%} of the images, so the model has seen the rest. "
                "Train with --holdout, or give test images."
            )
        if split != "holdout" and split not in splits:
            raise InputError(f"{self.data} has no {split} split. Choose from {listing(splits)}.")
        source = splits["train" if split == "holdout" else split]()
        # A position means the same class as in training, even if this split lacks some.
        numbered = splits["train"]() if self.classes and split in ("test", "val") else source
        classes = numbered.choose(self.order(model), self.classes, self.names)
        table = set(known)
        strangers = [name for name in classes if name not in table]
        if strangers and (self.classes or self.names or strangers == classes):
            raise InputError(
                f"The model does not know {listing(strangers)}. It knows {listing(known)}. "
                "Choose among those, or teach it the others first."
            )
        catalog = source.only(table.intersection(classes))
        if split == "holdout":
            _, catalog = catalog.split(share)
        catalog = catalog.only(classes, self.per_class)
        if not len(catalog.rows):
            raise InputError(f"The {split} split has no image of {listing(classes)}. Add some.")
        return Test(catalog, split, split == "train" and len(splits) == 1, strangers)


@dataclass(frozen=True)
class Test:
    catalog: Catalog
    split: str
    whole: bool  # the data has no splits, and all of it is scored
    unknown_classes: list[str]
