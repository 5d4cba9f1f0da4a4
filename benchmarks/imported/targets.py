"""Adding classes to imported classifiers, beside baselines on the same features.

    python -m benchmarks.imported.targets DATA WORK [imagenet|related]

Run `prepare.py` first. Every model of cilkit's is made through its API, with one feature cache.
"""

import logging
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torch.nn.functional import linear, normalize

from benchmarks.imported.prepare import CLASSIFIERS, shuffled_classes
from benchmarks.measuring import record
from cilkit import api
from cilkit.model.cosine.head import Cosine
from cilkit.model.statistics import Parts, Statistics
from cilkit.model.storing import load_head
from cilkit.storage.artifact import Artifact

IMAGENET = ("hf:microsoft/resnet-50", "hf:google/vit-base-patch16-224")
RETRAINED = {"flowers-51": "flowers-102", "flowers-91": "flowers-102", "retail-30": "retail-40"}
HEADER = ["Classifier", "Model", "All", "Old", "New", "Rejected"]


class Photos(NamedTuple):
    features: Tensor
    labels: Tensor


@dataclass
class Bench:
    """One imported classifier. A label is a place among its `classes`, old and then new."""

    work: Path
    source: str
    new: list[str]

    def __post_init__(self) -> None:
        self.cache = self.work / "features.cache"
        self.model = self.imported("imported")
        self.head = load_head(Artifact.read(self.model))
        self.old = Artifact.read(self.model).classes
        self.classes = self.old + self.new

    def options(self, name: str) -> dict:
        return {"out": self.work / "models" / name, "force": True, "feature_cache": self.cache}

    def imported(self, name: str, **options) -> Path:
        return api.import_classifier(self.source, **options, **self.options(name))

    def learnt(self, model: Path, name: str, data: Path | None, **options) -> Path:
        return api.learn(data, model=model, **options, **self.options(name))

    def embedded(self, photos: list[tuple[Path, str]]) -> Photos:
        paths, names = zip(*photos, strict=True)
        features = api.load(self.model, feature_cache=self.cache).embed(paths)
        return Photos(torch.tensor(features), torch.tensor(list(map(self.classes.index, names))))

    def scored(self, scores: Tensor, test: Photos) -> list[str]:
        hits = (scores.argmax(1) == test.labels).float()
        is_old = test.labels < len(self.old)
        return [f"{100 * part.mean():.1f}" for part in (hits, hits[is_old], hits[~is_old])]

    def of_model(self, model: Path, test: Photos) -> list[str]:
        stored = Artifact.read(model)
        head = load_head(stored)
        scores, familiarity = map(torch.tensor, head.answer(test.features.numpy()))
        rejected = familiarity < stored.model.confidence["threshold"]
        in_order = scores[:, [stored.classes.index(name) for name in self.classes]]
        return [*self.scored(in_order, test), f"{100 * rejected.float().mean():.1f}"]

    def baselines(self, new: Photos, test: Photos) -> dict[str, list[str]]:
        old_logits = logits_of(self.head, test)
        means = torch.tensor(cosine_head(new).statistics.means[len(self.old) :]).float()
        weight, bias = self.head.layer()
        rows = normalize(means) * weight.norm(dim=1).mean()
        imprinted = linear(test.features, rows, bias.mean().expand(len(rows)))
        second = LogisticRegression(max_iter=1000).fit(*new).decision_function(test.features)
        # scikit-learn's logits have a mean of 0, so the old ones get that too.
        side_by_side = [old_logits - old_logits.mean(1, keepdim=True), torch.tensor(second)]
        return {
            "before": ["", self.scored(old_logits, test)[1], ""],
            "imprinting": self.scored(torch.cat([old_logits, imprinted], 1), test),
            "two heads side by side": self.scored(torch.cat(side_by_side, 1), test),
        }


def cosine_head(photos: Photos) -> Cosine:
    """The head of a model that `learn` starts."""
    features, labels = (part.numpy() for part in photos)
    return Cosine(Statistics.empty(features.shape[1]).plus(Parts.of_samples(features, labels)))


def logits_of(head: Cosine, test: Photos) -> Tensor:
    return torch.tensor(head.answer(test.features.numpy()).logits)


def photos_of(folder: Path, classes: list[str], most: int | None = None) -> list[tuple[Path, str]]:
    return [(photo, name) for name in classes for photo in sorted((folder / name).iterdir())[:most]]


def linked(photos: list[tuple[Path, str]], folder: Path) -> Path:
    for photo, name in photos:
        (folder / name).mkdir(parents=True, exist_ok=True)
        if not (folder / name / photo.name).exists():
            (folder / name / photo.name).symlink_to(photo.resolve())
    return folder


def on_imagenet(data: Path, work: Path, source: str) -> dict[str, list[str]]:
    flowers = work / "flowers"
    bench = Bench(work, source, shuffled_classes(flowers)[:20])
    assert len(set(bench.classes)) == 1020
    sample = sorted((data / "imagenet-sample").glob("*.jpg"))
    old = [(photo, bench.old[int(photo.name[:3])]) for photo in sample]
    test = bench.embedded(old + photos_of(flowers / "test", bench.new))
    training = photos_of(flowers / "train", bench.new, 10)
    new = bench.embedded(training)
    rows = bench.baselines(new, test)
    rows["the new classes alone"] = [
        "",
        "",
        bench.scored(logits_of(cosine_head(new), test), test)[2],
    ]

    folder = linked(training, work / "twenty-flowers")
    rows["**`learn`**"] = bench.of_model(bench.learnt(bench.model, "once", folder), test)
    model = bench.model
    for step in range(4):
        model = bench.learnt(model, "steps", folder, names=bench.new[5 * step : 5 * step + 5])
    rows["`learn`, in four steps"] = bench.of_model(model, test)
    return rows


def on_related(work: Path, name: str) -> dict[str, list[str]]:
    subject, old_count = CLASSIFIERS[name]
    photos = work / subject
    bench = Bench(work, f"timm:{work / name}", shuffled_classes(photos)[old_count:])
    tested = photos_of(photos / "test", bench.classes)
    test = bench.embedded(tested)
    new = photos_of(photos / "train", bench.new)
    old = photos_of(photos / "train", bench.old)
    rows = bench.baselines(bench.embedded(new), test)

    def added(model: Path, data: Path | None, **options) -> list[str]:
        return bench.of_model(bench.learnt(model, "other", data, **options), test)

    new_folder = linked(new, work / f"{name}-new")
    old_folder = linked(old, work / f"{name}-old")
    default = bench.learnt(bench.model, "default", new_folder)
    rows["**`learn`**"] = bench.of_model(default, test)
    for balance in (-0.3, 0.3):
        rows[f"`--balance {balance}`"] = added(default, None, balance=balance)
    everyday = linked(photos_of(photos / "val", bench.classes, 10), work / f"{subject}-everyday")
    rows["`--unlabelled`, ten a class"] = added(bench.model, new_folder, unlabelled=everyday)
    few = bench.imported("measured", data=old_folder, per_class=3)
    rows["`import --data`, three a class"] = added(few, new_folder)
    every = bench.imported("measured", data=old_folder)
    rows["`import --data`, all"] = added(every, new_folder)
    rows["`learn`, given all old photos too"] = added(bench.model, photos / "train")

    head = cosine_head(bench.embedded(old + new))
    rows["a new head on all photos"] = bench.scored(logits_of(head, test), test)
    retrained = Bench(work, f"timm:{work / RETRAINED[name]}", [])
    logits = retrained.head(retrained.embedded(tested).features)
    rows["the network retrained on all"] = bench.scored(logits, test)
    return rows


def main(data: Path, work: Path, tables: list[str]) -> None:
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    for table in tables:
        start = time.perf_counter()
        if table == "imagenet":
            found = {f"`{name}`": on_imagenet(data, work, name) for name in IMAGENET}
        else:
            found = {name: on_related(work, name) for name in RETRAINED}
        rows = [
            [name if model == "before" else "", model, *[*scores, ""][:4]]
            for name, by_model in found.items()
            for model, scores in by_model.items()
        ]
        record(f"import-{table}", "cpu", HEADER, rows, time.perf_counter() - start)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["imagenet", "related"])
