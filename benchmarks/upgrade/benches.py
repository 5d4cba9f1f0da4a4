"""Old models, pools and exams on kept features: those that are scored, and those for tuning."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression

from benchmarks.imported.prepare import ARCHITECTURE, CLASSIFIERS, SIDE, shuffled_classes
from benchmarks.suite.extract import arrays_of, extractor_of, save
from benchmarks.suite.kept import Kept, Photos, folds_of
from benchmarks.suite.sets import SETS, Photo
from cilkit import api
from cilkit.data.named import cifar100
from cilkit.features.choosing import for_vectors
from cilkit.jobs.unlabelled import names_as_words
from cilkit.model.model import Model, start
from cilkit.networks.imported.head import Imported
from cilkit.settings.run_options import RunOptions
from cilkit.storage.steps import Step, next_record

RESNET = "retail-30"
WEAK = "resnet18"  # as ImageNet left it
_LOPSIDED_RATIO = 1.5  # the large classes' photos, over all the others'


class Parts(NamedTuple):
    """They share no burst, tile, scene or object."""

    earlier: Photos  # for the old model
    pool: Photos
    exam: Photos


@dataclass(frozen=True)
class Old:
    """A model, and how it sees photos. With no `sees`, its backbone is `best`."""

    model: Model
    sees: Callable[[Photos], Photos] | None = None

    def view(self, photos: Photos) -> Photos:
        return replace(photos, features=self.sees(photos).features) if self.sees else photos


@dataclass(frozen=True)
class Bench:
    """One set, whose test photos give the pool and the exam. `work` lets a run carry on."""

    data: Path
    features: Path
    work: Path
    name: str

    splits = ("train", "test")

    def parts(self, seed: int) -> Parts:
        test = self.photos("best", "test")
        is_pool = folds_of(self.name, test, seed) % 2 == 0
        return Parts(self.photos("best", "train"), test[is_pool], test[~is_pool])

    def lopsided(self, pool: Photos, classes: np.ndarray, seed: int) -> Photos:
        """The first tenth of the classes keep all their photos, and so have three in five."""
        large = classes[: max(1, len(classes) // 10)]
        is_large = np.isin(pool.labels, large)
        each = int(is_large.sum() / _LOPSIDED_RATIO) // (len(pool.classes) - len(large))
        return pool[is_large | (pool.places(seed) < max(each, 1))]

    def files(self, split: str) -> list[Photo]:
        return SETS[self.name](self.data, split)

    def photos(self, backbone: str, split: str) -> Photos:
        kept = Kept(self.features, backbone, self.name)
        if not kept.file(split).exists():
            extractor = (
                extractor_of(f"timm:{ARCHITECTURE}", image_size=SIDE)
                if backbone == WEAK
                else extractor_of(backbone)
            )
            save(arrays_of(extractor, self.files(split), self.data), kept.file(split))
        return kept.photos(split)

    def seen_by(self, backbone: str) -> Callable[[Photos], Photos]:
        every, *others = (self.photos(backbone, split) for split in self.splits)
        return (every.joined(*others) if others else every).like

    @cached_property
    def best(self) -> Kept:
        return Kept(self.features, "best", self.name)

    def words(self, names: list[str]) -> dict[str, np.ndarray]:
        file = self.work / f"words-{self.name}-{len(names)}-{names[0]}.npz"
        if not file.exists():
            np.savez(file, **names_as_words(start(extractor_of("best"), RunOptions()), names))
        return dict(np.load(file))

    def learnt(self, backbone: str, photos: Photos) -> Old:
        if backbone == "best":
            return Old(self.best.model(photos))
        sees = self.seen_by(backbone)
        return Old(Kept(self.features, backbone, self.name).model(sees(photos)), sees)

    def with_output_layer(self, photos: Photos, inverse_penalty: float) -> Old:
        """Like an imported classifier: logistic regression, with no statistics and no probes."""
        sees = self.seen_by(WEAK)
        features = sees(photos).features
        scale = features.std()
        logistic = LogisticRegression(C=inverse_penalty, max_iter=300)
        logistic.fit(features / scale, photos.labels)
        weight, bias = logistic.coef_ / scale, logistic.intercept_
        head = Imported.of_layer(weight.astype(np.float32), bias.astype(np.float32))
        classes = logistic.classes_.tolist()
        step = Step(classes, "import", record=next_record([], {}, WEAK, classes))
        return Old(start(for_vectors(features.shape[1]), RunOptions(), head, [step]), sees)

    def imported(self) -> Old:
        """The ResNet-18 that benchmarks/imported/prepare.py trains."""
        folder = self.work / "imported"
        if not folder.exists():
            api.import_classifier(f"timm:{self.work / RESNET}", out=folder)
        model = api.load(folder, feature_cache=self.work / "features.cache")

        def sees(photos: Photos) -> Photos:
            features = model.embed([self.data / path for path in photos.paths])
            return replace(photos, features=np.asarray(features))

        return Old(model, sees)

    def ten_more(self) -> Photos:
        new = shuffled_classes(self.work / "retail")[CLASSIFIERS[RESNET][1] :]
        return self.best.train.of_classes(np.array(new))

    def kept(self, key: str, trial: Callable[[], dict]) -> dict:
        file = self.work / "trials" / f"{type(self).__name__} {self.name}, {key}.json"
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_text(json.dumps(trial(), default=float))
        return json.loads(file.read_text())


class TuningBench(Bench):
    """Of training photos alone: a quarter teach the old model, and half are the pool."""

    splits = ("train",)

    def parts(self, seed: int) -> Parts:
        train = self.photos("best", "train")
        folds = folds_of(self.name, train, seed)
        return Parts(train[folds == 0], train[folds % 2 == 1], train[folds == 2])


CIFAR_CLASSES = {
    "cifar-tuning": "lion chair bear leopard tiger wolf bed couch table wardrobe",
    "cifar": (
        "bottle bee apple mushroom orange pear sweet_pepper bicycle bus motorcycle pickup_truck "
        "train bowl can cup plate beetle butterfly caterpillar cockroach"
    ),
}


class CifarBench(Bench):
    """Families of CIFAR-100, which alone has enough photos for a large, lopsided pool."""

    LARGE_CLASSES = 2  # the first so many
    EARLIER, USUAL, LARGE, EXAM = 10, 30, 405, 25  # photos a class

    @property
    def classes(self) -> list[str]:
        return CIFAR_CLASSES[self.name].split()

    def parts(self, seed: int) -> Parts:
        train = self.photos("best", "train")
        places = train.places(seed) - self.EARLIER
        pool = train[(places >= 0) & (places < self.USUAL)]
        return Parts(train[places < 0], pool, self.photos("best", "test"))

    def lopsided(self, pool: Photos, classes: np.ndarray, seed: int) -> Photos:
        large = np.roll(self.classes[: self.LARGE_CLASSES], seed)[: len(classes) // 10]
        train = self.photos("best", "train")
        is_more = train.places(seed) >= self.EARLIER + self.USUAL
        return pool.joined(train[is_more].of_classes(large))

    def files(self, split: str) -> list[Photo]:
        """They are written under DATA. Tuning has its exam from the end of the training images."""
        is_exam = split == "test"
        from_the_end = is_exam and self.name == "cifar-tuning"
        catalog = cifar100(self.data, "train" if from_the_end else split)
        folder = self.data / self.name / split
        folder.mkdir(parents=True, exist_ok=True)
        photos = []
        for place, name in enumerate(self.classes):
            rows = np.flatnonzero(catalog.labels == catalog.classes.index(name))
            in_pool = self.LARGE if place < self.LARGE_CLASSES else self.USUAL
            for row in rows[-self.EXAM :] if is_exam else rows[: self.EARLIER + in_pool]:
                photos.append(Photo(folder / f"{row}.png", name))
                Image.fromarray(catalog.samples[row].transpose(1, 2, 0)).save(photos[-1].path)
        return photos
