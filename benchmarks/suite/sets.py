"""The suite's sets: which photos each has, in a data folder laid out as docs/benchmarks.md says."""

import csv
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

FLOWERS_A_CLASS = {"train": 15, "test": 5}
EVERY_NTH_VIEW = 4  # of each object of ETH-80


@dataclass(frozen=True)
class Photo:
    path: Path
    label: str
    instance: str = ""  # the object or scene, where the set says so
    box: tuple[int, ...] = (0, 0, 0, 0)  # left, top, right, bottom; zeros for the whole photo


def _class_folders(folder: str, data: Path, split: str) -> list[Photo]:
    paths = sorted((data / folder / split).rglob("*.jpg"))
    return [Photo(path, path.parent.name) for path in paths]


def _flowers(data: Path, split: str) -> list[Photo]:
    return first_of_each_class(
        _class_folders("flower-folders", data, split), FLOWERS_A_CLASS[split]
    )


def _eth80(data: Path, split: str) -> list[Photo]:
    with (data / "eth80" / f"{split}.csv").open(newline="") as table:
        return [
            Photo(data / "eth80" / row["path"], row["label"], row["instance"])
            for row in csv.DictReader(table)
            if int(row["frame"]) % EVERY_NTH_VIEW == 0
        ]


def _cards(data: Path, split: str) -> list[Photo]:
    crops = []
    for scene in sorted((data / "boxes" / "cards" / split).glob("*.xml")):
        for card in ElementTree.parse(scene).iter("object"):
            edges = (card.findtext(f"bndbox/{edge}") for edge in ("xmin", "ymin", "xmax", "ymax"))
            box = tuple(map(int, edges))
            crops.append(Photo(scene.with_suffix(".jpg"), card.findtext("name"), scene.stem, box))
    return crops


def first_of_each_class(photos: list[Photo], count: int) -> list[Photo]:
    seen = Counter()
    kept = []
    for photo in photos:
        seen[photo.label] += 1
        if seen[photo.label] <= count:
            kept.append(photo)
    return kept


def small_cut(photos: list[Photo], split: str) -> list[Photo]:
    """A random few of each class, for a backbone that is only a candidate."""
    is_flowers = len({photo.label for photo in photos}) > 100
    count = 5 if is_flowers else {"train": 15, "test": 10, "catalogue": 1}[split]
    return first_of_each_class(random.Random(0).sample(photos, len(photos)), count)


SETS: dict[str, Callable[[Path, str], list[Photo]]] = {
    "tiles": partial(_class_folders, "domains/tiles"),
    "aerial": partial(_class_folders, "domains/aerial"),
    "waste": partial(_class_folders, "domains/waste"),
    "cards": _cards,
    "retail": partial(_class_folders, "retail"),
    "eth80": _eth80,
    "flowers": _flowers,
}


SETS_WITH_NAMES = ("aerial", "waste", "retail", "eth80")  # which say what is seen
