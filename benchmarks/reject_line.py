"""Whether `--reject` turns away the same images however a model's 22 classes arrived.

Usage: python -m benchmarks.reject_line vectors|flowers [--head slda cosine] [--seeds 3]
`flowers` embeds photos of $CILKIT_DATA/flower-folders once, and keeps them in --features.
"""

import argparse
import logging
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks.measuring import record
from cilkit import api
from cilkit.networks import backbones, resizing
from cilkit.settings.schemas import Network

CLASSES = 22  # that every model ends with
TEACHABLE = 30  # classes with images to learn: `removal` learns all of them first
PHOTOS = 20  # of each such class, to learn from


@dataclass(frozen=True)
class Vectors:
    training: np.ndarray  # (TEACHABLE, PHOTOS, width)
    unseen: np.ndarray  # a row an image, of any class
    is_known: np.ndarray  # for each of those, whether its class is among the first CLASSES


def split(features: np.ndarray, labels: np.ndarray, seed: int) -> Vectors:
    """Draw the order of the teachable classes, and the images of each to learn from."""
    random = np.random.default_rng(seed)
    order = random.permutation(TEACHABLE)
    learnt = np.stack([random.permutation(np.flatnonzero(labels == n))[:PHOTOS] for n in order])
    unseen = np.setdiff1d(np.arange(len(labels)), learnt)
    return Vectors(features[learnt], features[unseen], np.isin(labels[unseen], order[:CLASSES]))


def gaussian(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels of 72 overlapping classes of 128-wide vectors."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(72), [60 if label < TEACHABLE else 20 for label in range(72)])
    features = random.normal(0, 0.5, (72, 128))[labels] + random.normal(size=(len(labels), 128))
    return features.astype(np.float32), labels


def flowers(backbone_name: str, kept: Path) -> tuple[np.ndarray, np.ndarray]:
    """Features and labels of up to 40 photos of 30 classes, and 4 of each other. None is `test`."""
    if not kept.exists():
        root = Path(os.environ["CILKIT_DATA"], "flower-folders")
        random = np.random.default_rng(0)
        names = sorted(folder.name for folder in (root / "train").iterdir())
        random.shuffle(names)
        backbone = backbones.create(Network(backbone=backbone_name), 224).eval()
        features = []
        labels = []
        for label, name in enumerate(names):
            photos = sorted((root / "val" / name).iterdir())
            if label < TEACHABLE:
                photos += sorted((root / "train" / name).iterdir())
                random.shuffle(photos)
            photos = photos[: 40 if label < TEACHABLE else 4]
            with torch.no_grad():
                pixels = torch.stack(
                    [resizing.read(backbone.preprocessing, photo) for photo in photos]
                )
                features.append(backbone.describe(pixels).numpy())
            labels += [label] * len(photos)
        np.savez(kept, x=np.concatenate(features), y=labels)
    stored = np.load(kept)
    return stored["x"], stored["y"]


class Trial:
    """The ways to arrive at one model. Each takes the folder to write it to."""

    def __init__(self, vectors: Vectors, photos: int, head: str, folder: Path) -> None:
        self._training = vectors.training[:, :photos]
        self._unseen = vectors.unseen
        self._is_known = vectors.is_known
        self._head = head
        self._folder = folder

    def one_call(self, out: Path) -> None:
        self._learn(out, range(CLASSES))

    def one_class_updates(self, out: Path) -> None:
        self._learn(out, range(2))
        for label in range(2, CLASSES):
            self._learn(out, range(label, label + 1))

    def halves(self, out: Path) -> None:
        self._learn(out, range(CLASSES // 2))
        self._learn(out, range(CLASSES // 2, CLASSES))

    def more_photos(self, out: Path) -> None:
        self._learn(out, range(CLASSES), slice(0, None, 2))
        self._learn(out, range(CLASSES), slice(1, None, 2))

    def merge(self, out: Path) -> None:
        sites = [self._folder / "north", self._folder / "south"]
        self._learn(sites[0], range(CLASSES // 2))
        self._learn(sites[1], range(CLASSES // 2, CLASSES))
        api.merge(sites, out=out)

    def removal(self, out: Path) -> None:
        larger = self._folder / "larger"
        self._learn(larger, range(TEACHABLE))
        api.edit_classes(larger, remove=[str(n) for n in range(CLASSES, TEACHABLE)], out=out)

    def rejected(self, way: Callable[["Trial", Path], None]) -> np.ndarray:
        """The percentages of known images and of strangers that the model rejects."""
        out = self._folder / way.__name__
        way(self, out)
        answers = api.load(out).predict(self._saved(self._unseen[None], 0), reject=True)
        flags = np.array([answer.rejected for answer in answers])
        return 100 * np.array([flags[self._is_known].mean(), flags[~self._is_known].mean()])

    def _learn(self, out: Path, classes: range, photos: slice = slice(None)) -> None:
        data = self._saved(self._training[classes, photos], classes.start)
        parent = out if out.exists() else None
        if self._head == "cosine":
            api.learn(data, model=parent, out=out, force=True)
        else:
            api.slda_stream(data, model=parent, head=self._head, out=out, force=True)

    def _saved(self, vectors: np.ndarray, first_label: int) -> Path:
        classes, each, width = vectors.shape
        labels = np.repeat(first_label + np.arange(classes), each)
        np.savez(self._folder / "vectors.npz", x=vectors.reshape(-1, width), y=labels)
        return self._folder / "vectors.npz"


WAYS = [Trial.one_class_updates, Trial.halves, Trial.more_photos, Trial.merge, Trial.removal]


def compare(by_seed: list[Vectors], photos: int, head: str) -> Iterator[list]:
    """A row for each way: its mean rates, and its largest distance from one call on one seed."""
    ways = [Trial.one_call, *WAYS]
    if head in ("finetune", "exstream"):
        ways.remove(Trial.merge)
    rates = []
    for vectors in by_seed:
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(vectors, photos, head, Path(folder))
            rates.append([trial.rejected(way) for way in ways])
    table = np.array(rates)  # (seeds, ways, known and strangers)
    largest = np.abs(table - table[:, :1]).max(0)
    for way, means, gaps in zip(ways, table.mean(0), largest, strict=True):
        cells = [f"{figure:.1f}" for figure in (*means, *gaps)]
        yield [f"`{head}`", photos, way.__name__.replace("_", " "), *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=["vectors", "flowers"])
    parser.add_argument("--head", nargs="+", default=["slda", "cosine"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backbone", default="timm:resnet18.a1_in1k")
    parser.add_argument("--features", type=Path, default=Path("flower-features.npz"))
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    start = time.perf_counter()
    if given.data == "vectors":
        by_seed = [split(*gaussian(seed), seed) for seed in range(given.seeds)]
    else:
        embedded = flowers(given.backbone, given.features)
        by_seed = [split(*embedded, seed) for seed in range(given.seeds)]

    header = ["Head", "Photos a class", "Steps", "Known rejected", "Strangers rejected"]
    header += ["Largest gap, known", "Largest gap, strangers"]
    rows = [
        row
        for head in given.head
        for photos in (PHOTOS, 5)
        for row in compare(by_seed, photos, head)
    ]
    record(f"reject-{given.data}", "cpu", header, rows, time.perf_counter() - start)


if __name__ == "__main__":
    main()
