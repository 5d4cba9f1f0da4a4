"""What "none of these" and "not this class" teach, with a quarter of the classes left out.

Usage: python -m benchmarks.rejections FEATURES [--folds]
FEATURES is the suite's folder. --folds scores folds of the training photos, for tuning.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import tables
from benchmarks.measuring import record
from benchmarks.suite.kept import FOLDS, Kept, Photos
from cilkit import api

SETS = {"retail": 5, "aerial": 3, "waste": 3}  # and how many draws of the classes
ROUNDS = 4
ANSWERS_A_ROUND = 5
Answer = Callable[[api.Model, Photos], None]


def is_rejected(model: api.Model, photos: Photos) -> np.ndarray:
    return np.array([each.rejected for each in model.predict(photos.inputs(), top=1, reject=True)])


def none_of_these(model: api.Model, photos: Photos) -> None:
    model.learn_unknown(photos.inputs())


def not_this_class(model: api.Model, photos: Photos) -> None:
    said = np.array([each.label for each in model.predict(photos.inputs(), top=1)])
    for label in np.unique(said).tolist():
        model.learn_not(photos[said == label].inputs(), label)


def corrected(first: api.Model, unknown: Photos, answer: Answer) -> api.Model:
    """Each answer is about one photo, which the model has just failed to reject."""
    model = first.copy()
    for _ in range(ROUNDS):
        missed = np.flatnonzero(~is_rejected(model, unknown))[:ANSWERS_A_ROUND]
        if len(missed):
            answer(model, unknown[missed])
    return model


def trial(kept: Kept, train: Photos, scored: Photos, seed: int) -> list[tuple[float, float]]:
    """For each column, the shares rejected of the unknown photos and of the known."""
    random = np.random.default_rng(seed)
    left_out = random.permutation(train.classes)[: round(len(train.classes) / 4)]
    first = kept.model(train[~np.isin(train.labels, left_out)])
    unknown = train[random.permutation(len(train))].of_classes(left_out)
    told_of_all = first.copy()
    none_of_these(told_of_all, unknown)
    models = [corrected(first, unknown, answer) for answer in (none_of_these, not_this_class)]
    is_unknown = np.isin(scored.labels, left_out)
    rejected = (is_rejected(model, scored) for model in (first, *models, told_of_all))
    return [(each[is_unknown].mean(), each[~is_unknown].mean()) for each in rejected]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    parser.add_argument("--folds", action="store_const", const=FOLDS, default=0)
    given = parser.parse_args()
    start = time.process_time()
    rows = []
    for name, draws in SETS.items():
        kept = Kept(given.features, "best", name)
        exams = kept.exams(given.folds) * (1 if given.folds else draws)
        shares = 100 * np.mean([trial(kept, *exam, seed) for seed, exam in enumerate(exams)], 0)
        rows.append([name, *("{:.0f} ({:.1f})".format(*pair) for pair in shares)])
        print(*rows[-1], sep="\t", flush=True)
    if not given.folds:
        header = ["Set", "At first", "20 × none of these", "20 × not this class", "All marked"]
        record("rejections", "cpu", header, rows, time.process_time() - start)
        tables.rewrite()


if __name__ == "__main__":
    main()
