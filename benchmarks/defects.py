"""Small defects on tiles, with and without the peaks, and what the peaks do to other sets.

Usage: python -m benchmarks.defects DATA FEATURES [--only TABLE]
FEATURES is not the suite's folder, as that has no peaks. What it lacks is extracted first.
"""

import argparse
import logging
import time
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.suite.extract import arrays_of, extractor_of, keep
from benchmarks.suite.kept import FOLDS, Kept, Photos, folds_of
from benchmarks.suite.sets import SETS
from benchmarks.suite.trials import balanced
from cilkit.model.cosine.constants import Constants

BACKBONES = ("best", "fast")
GOOD = "good"
FAMILIES = ("Milk", "Pear", "Tomato")
WAYS = {"off": Constants(alike_variance=-2, varied_variance=-1), "on": Constants()}


def inspection(kept: Kept, train: Photos, scored: Photos) -> list[float]:
    is_defect = scored.labels != GOOD
    model = kept.model(train)
    logits = model.state.head.answer(scored.features).logits
    answers = np.array(model.classes)[logits.argmax(1)]
    of_good = softmax(logits.astype(float), 1)[:, model.classes.index(GOOD)]

    alone = kept.model(train.of_classes(np.array([GOOD]))).state.head
    familiarity = alone.answer(scored.features).familiarity
    is_rejected = familiarity < alone.confidence.threshold
    return [
        balanced(answers, scored),
        100 * np.mean(answers == scored.labels),
        roc_auc_score(is_defect, -of_good),
        roc_auc_score(is_defect, -familiarity),
        100 * is_rejected[~is_defect].mean(),
        100 * is_rejected[is_defect].mean(),
    ]


def tiles(data: Path, features: Path) -> None:
    for backbone, split in product(BACKBONES, ("train", "test")):
        if not (file := Kept(features, backbone, "tiles").file(split)).exists():
            keep(extractor_of(backbone, peaks=True), "tiles", split, data, file)
    start = time.process_time()
    rows = []
    for backbone in BACKBONES:
        for peaks, constants in WAYS.items():
            kept = Kept(features, backbone, "tiles", constants)
            test = inspection(kept, *kept.exams(0)[0])
            folds = np.mean([inspection(kept, *exam) for exam in kept.exams(FOLDS)], 0)
            forms = (".1f", ".1f", ".2f", ".2f", ".0f", ".0f")
            cells = [
                f"{a:{form}} ({b:{form}})" for a, b, form in zip(test, folds, forms, strict=True)
            ]
            rows.append([backbone, peaks, *cells])
    header = ["Backbone", "Peaks", "Balanced", "Top-1", "AUROC"]
    header += ["Good alone: AUROC", "Good rejected", "Defects rejected"]
    record("defects-tiles", "cpu", header, rows, time.process_time() - start)


def relatives_scores(kept: Kept, family: str) -> list[float]:
    """Balanced accuracy with all photos and with five, and the AUROC for two kinds of unknown."""
    photos = kept.photos(family)
    strangers = kept.photos(FAMILIES[FAMILIES.index(family) - 1]).features
    fold_of = folds_of(kept.name, photos)
    scores = []
    for fold in range(FOLDS):
        train, scored = photos[fold_of != fold], photos[fold_of == fold]
        head = kept.head(train)
        answers = train.classes[head.answer(scored.features).logits.argmax(1)]
        familiarity = head.answer(np.vstack([scored.features, strangers])).familiarity
        one = train.classes[[fold % len(train.classes)]]
        alone = kept.head(train.of_classes(one)).answer(scored.features).familiarity
        scores.append(
            [
                balanced(answers, scored),
                balanced(kept.answers(train.draw(5, fold), scored), scored),
                100 * roc_auc_score(np.arange(len(familiarity)) < len(scored), familiarity),
                100 * roc_auc_score(scored.labels == one, alone),
            ]
        )
    return np.mean(scores, 0)


def relatives(data: Path, features: Path) -> None:
    """Varieties of one grocery are alike enough to switch the peaks on, and have no defect."""
    every = SETS["retail"](data, "train")
    for backbone, family in product(BACKBONES, FAMILIES):
        if not (file := Kept(features, backbone, "retail").file(family)).exists():
            photos = [photo for photo in every if family == photo.path.parent.parent.name]
            np.savez(file, **arrays_of(extractor_of(backbone, peaks=True), photos, data))
    start = time.process_time()
    rows = []
    for backbone, (peaks, constants) in product(BACKBONES, WAYS.items()):
        kept = Kept(features, backbone, "retail", constants)
        scores = np.mean([relatives_scores(kept, family) for family in FAMILIES], 0)
        rows.append([backbone, peaks, *(f"{score:.1f}" for score in scores)])
    header = ["Backbone", "Peaks", "All photos", "Five", "Other groceries", "One variety alone"]
    record("defects-relatives", "cpu", header, rows, time.process_time() - start)


def main() -> None:
    every = {"tiles": tiles, "relatives": relatives}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("features", type=Path)
    parser.add_argument("--only", nargs="+", choices=every, default=list(every))
    given = parser.parse_args()
    logging.getLogger("cilkit").setLevel(logging.ERROR)
    for name in given.only:
        every[name](given.data, given.features)
    tables.rewrite()


if __name__ == "__main__":
    main()
