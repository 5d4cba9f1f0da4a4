"""The features that extract.py kept, and models that learn them as `cilkit learn` would."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from cilkit.data.samples import Sample
from cilkit.features.choosing import for_vectors
from cilkit.features.embedded import Embedded
from cilkit.features.inputs import Inputs
from cilkit.model.cosine.constants import Constants
from cilkit.model.cosine.head import Cosine
from cilkit.model.model import Model, start
from cilkit.model.statistics import Statistics, unit
from cilkit.settings.run_options import RunOptions

OWN_OUTPUT = {"best": 768, "fast": 384, "siglip2": 768, "joined": 768}  # the first so many features
BEFORE_PEAKS = 1536  # a backbone's further features are peaks
FOLDS = 4
_SAME_TILE = 600  # the numbers in the names of one tile's exposures are no further apart


@dataclass(frozen=True)
class Photos:
    features: np.ndarray
    labels: np.ndarray  # names
    ids: np.ndarray
    paths: np.ndarray
    instances: np.ndarray
    views: np.ndarray  # what a collage adds to a cut-out, else zeros

    def __getitem__(self, which: np.ndarray) -> "Photos":
        return Photos(*(column[which] for column in vars(self).values()))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.labels)

    def of_classes(self, classes: np.ndarray) -> "Photos":
        return self[np.isin(self.labels, classes)]

    def joined(self, other: "Photos") -> "Photos":
        return Photos(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def like(self, other: "Photos") -> "Photos":
        """The same photos as another backbone's, in their order."""
        row_of = {photo: row for row, photo in enumerate(self.ids)}
        return self[np.array([row_of[photo] for photo in other.ids])]

    def places(self, seed: int) -> np.ndarray:
        """Each photo's place in its class, in a random order."""
        order = np.random.default_rng(seed).permutation(len(self))
        places = np.zeros(len(self), int)
        for name in self.classes:
            rows = order[self.labels[order] == name]
            places[rows] = np.arange(len(rows))
        return places

    def draw(self, per_class: int, seed: int) -> "Photos":
        return self[self.places(seed) < per_class]

    def inputs(self, with_clips: bool = False) -> Inputs:
        views = {row: self.views[row] for row in np.flatnonzero(self.views.any(1)).tolist()}
        inputs = Inputs.of_features(Embedded(self.features, views), self.ids.tolist())
        clips = np.unique(self.instances, return_inverse=True)[1] if with_clips else None
        return replace(inputs, clips=clips)


@dataclass(frozen=True)
class Kept:
    """One set, as one backbone sees it."""

    folder: Path
    backbone: str
    name: str
    constants: Constants = field(default_factory=Constants)

    def file(self, split: str) -> Path:
        return self.folder / self.backbone / f"{self.name}-{split}.npz"

    def has(self, folds: int) -> bool:
        """Whether all has been extracted that `exams` needs."""
        return self.file("train").exists() and bool(folds or self.file("test").exists())

    def photos(self, split: str) -> Photos:
        if self.backbone == "joined":
            one, other = (replace(self, backbone=name).photos(split) for name in ("best", "fast"))
            plain = [photos.features[:, :BEFORE_PEAKS] for photos in (one, other)]
            return replace(one, features=unit(np.hstack(plain)))
        kept = np.load(self.file(split))
        samples = zip(kept["sha256"].tolist(), kept["boxes"].tolist(), strict=True)
        ids = np.array([Sample(sha, tuple(box) if any(box) else None).id for sha, box in samples])
        columns = (kept["features"], kept["labels"], ids, kept["paths"], kept["instances"])
        return Photos(*columns, views=kept.get("views", np.zeros((len(ids), 0))))

    @cached_property
    def train(self) -> Photos:
        return self.photos("train")

    @cached_property
    def words(self) -> dict[str, np.ndarray]:
        """Its classes' names, for a backbone with a text side and a set whose names say much."""
        if not self.file("names").exists():
            return {}
        kept = np.load(self.file("names"))
        return dict(zip(kept["labels"].tolist(), unit(kept["features"]), strict=True))

    def exams(self, folds: int) -> list[tuple[Photos, Photos]]:
        """Photos to learn and to score: so many folds of the training photos, or else the test."""
        if not folds:
            return [(self.train, self.photos("test"))]
        fold_of = folds_of(self.name, self.train)
        return [(self.train[fold_of != fold], self.train[fold_of == fold]) for fold in range(folds)]

    def head(self, photos: Photos) -> Cosine:
        """One that has learnt these photos, without the cost of calibrating it."""
        width = photos.features.shape[1]
        peak_width = 0 if self.backbone == "joined" else width - BEFORE_PEAKS
        constants = replace(self.constants, peak_width=peak_width)
        head = Cosine(Statistics.empty(width), OWN_OUTPUT[self.backbone], constants)
        head.add(photos.features, np.unique(photos.labels, return_inverse=True)[1])
        return head

    def model(self, *steps: Photos | Mapping[str, np.ndarray]) -> Model:
        """It has learnt each of these, photos or words, after the earlier photos were gone."""
        head = self.head(self.train[:0])
        model = start(for_vectors(head.statistics.width), RunOptions(), head)
        for step in steps:
            model.state = replace(model.state, recent=model.state.recent[:0])
            if isinstance(step, Photos):
                # Only ETH-80 comes as a table that names each photo's object.
                model.learn(step.inputs(with_clips=self.name == "eth80"), step.labels.tolist())
            else:
                model.learn_words(step)
            model.end_step()
        return model

    def answers(self, photos: Photos, scored: Photos) -> np.ndarray:
        """What a model of these photos calls the others."""
        return photos.classes[self.head(photos).answer(scored.features).logits.argmax(1)]


def folds_of(name: str, photos: Photos, seed: int = 0) -> np.ndarray:
    """They part the photos as the set's own test split does: by tile, scene, object or visit."""
    random = np.random.default_rng(seed)
    if name == "cards":
        scenes, scene_of = np.unique(photos.instances, return_inverse=True)
        return random.permutation(len(scenes))[scene_of] % FOLDS
    folds = np.zeros(len(photos), int)
    for turn, label in enumerate(photos.classes):
        rows = photos.labels == label
        groups, group_of = np.unique(groups_of(name, photos[rows]), return_inverse=True)
        folds[rows] = (random.permutation(len(groups))[group_of] + turn) % FOLDS
    return folds


def groups_of(name: str, photos: Photos) -> np.ndarray:
    if name == "tiles":
        numbers = [[int(re.findall(r"num_(\d+)", path)[0])] for path in photos.paths]
        return fcluster(linkage(numbers, "single"), _SAME_TILE, "distance")
    if name == "retail":  # its visits to a shop are not recorded
        return fcluster(linkage(photos.features, "ward"), FOLDS, "maxclust")
    return photos.instances if name == "eth80" else np.arange(len(photos))
