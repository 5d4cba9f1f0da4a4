"""Which images a stage is asked to learn from, or to score."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cilkit.artifact import Artifact
from cilkit.data.catalog import Catalog
from cilkit.data.checking import checked, warn_of_leaks, warn_of_lookalikes
from cilkit.data.sources import find_splits
from cilkit.errors import InputError, listing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    data: str
    classes: str | None = None
    names: tuple[str, ...] = ()
    class_order: str | None = None  # None: the parent's, else natural
    per_class: int | None = None
    holdout: float | None = None  # None: the parent's, else nothing is held out
    root: Path | None = None
    skip_bad: bool = False

    def __post_init__(self) -> None:
        if self.per_class is not None and self.per_class < 1:
            raise InputError(f"--per-class cannot be {self.per_class}. Give 1 or more.")

    def order(self, parent: Artifact | None) -> str:
        return self.class_order or (parent.manifest["class_order"] if parent else "natural")

    def share(self, parent: Artifact | None) -> float:
        if self.holdout is None:
            return parent.manifest["holdout"] if parent else 0.0
        if not 0 <= self.holdout < 1:
            raise InputError(f"--holdout cannot be {self.holdout}. Give a share such as 0.2.")
        return self.holdout

    def record(self, parent: Artifact | None, catalog: Catalog) -> dict[str, Any]:
        return {
            "data": self.name,
            "class_order": self.order(parent),
            "holdout": self.share(parent),
            "skipped": [
                {"path": Path(*Path(path).parts[-2:]).as_posix(), "cause": cause}
                for path, cause in catalog.skipped.items()
            ],
        }

    def check(self, catalog: Catalog, split: str = "train") -> Catalog:
        """Read the chosen files once. It can take minutes, so it comes after the cheap checks."""
        catalog = checked(catalog, self.skip_bad)
        for name, read in find_splits(self.data, self.root).items() if catalog.digests else ():
            if (name == "train") != (split in ("train", "holdout")):
                # A fault in a split that is not in use is for the command that uses it to report.
                with suppress(InputError):
                    warn_of_leaks(catalog, read())
        return catalog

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
        warn_of_lookalikes([*(parent.classes if parent else ()), *classes], "classes")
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

    def request(self, parent: Artifact | None, catalog: Catalog, classes: list[str]) -> object:
        """What tells this selection from another, wherever the files have moved to."""
        return self.order(parent), self.share(parent), classes, catalog.fingerprint()

    def testing(self, model: Artifact | None, known: list[str], split: str | None) -> Test:
        """The images to score a model on, whose classes are `known`."""
        splits, share = find_splits(self.data, self.root), self.share(model)
        if split is None:
            named = [name for name in ("test", "val") if name in splits and not self.holdout]
            own_holdout = share and (self.holdout or self._is_data_of(model))
            split = named[0] if named else "holdout" if own_holdout else "train"
            if split == "train" and self._is_data_of(model):
                log.warning(
                    "The model was trained on data called %r too. If these are the same images, "
                    "the score says little: train with --holdout 0.2.",
                    self.name,
                )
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
        whole = split == "train" and len(splits) == 1
        return Test(catalog, split, whole, strangers)


@dataclass(frozen=True)
class Test:
    catalog: Catalog
    split: str
    whole: bool  # the data has no splits, and all of it is scored
    unknown_classes: list[str]
