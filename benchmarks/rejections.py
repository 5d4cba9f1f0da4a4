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
from cilkit.model.calibration import KNOWN_REJECTED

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


def shares(model: api.Model, scored: Photos, is_unknown: np.ndarray) -> tuple[float, float, float]:
    """Rejected of the unknown and of the known, and the unknown below a twentieth of the known."""
    head = model.state.head
    familiarity = head.answer(scored.features).familiarity
    unknown, known = familiarity[is_unknown], familiarity[~is_unknown]
    line, exact = head.confidence.threshold, np.quantile(known, KNOWN_REJECTED)
    return (unknown < line).mean(), (known < line).mean(), (unknown < exact).mean()


def trial(kept: Kept, train: Photos, scored: Photos, seed: int) -> list[tuple[float, ...]]:
    random = np.random.default_rng(seed)
    left_out = random.permutation(train.classes)[: round(len(train.classes) / 4)]
    first = kept.model(train[~np.isin(train.labels, left_out)])
    unknown = train[random.permutation(len(train))].of_classes(left_out)
    told_of_all = first.copy()
    none_of_these(told_of_all, unknown)
    models = [corrected(first, unknown, answer) for answer in (none_of_these, not_this_class)]
    is_unknown = np.isin(scored.labels, left_out)
    return [shares(model, scored, is_unknown) for model in (first, *models, told_of_all)]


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
        means = 100 * np.mean([trial(kept, *exam, seed) for seed, exam in enumerate(exams)], 0)
        rows.append([name, *("{:.0f} ({:.1f}); {:.0f}".format(*cell) for cell in means)])
        print(*rows[-1], sep="\t", flush=True)
    if not given.folds:
        header = ["Set", "At first", "20 × none of these", "20 × not this class", "All marked"]
        record("rejections", "cpu", header, rows, time.process_time() - start)
        tables.rewrite()


if __name__ == "__main__":
    main()
