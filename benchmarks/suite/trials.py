"""Learning a set in several ways, and what each model says of itself beside what it scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.suite.kept import Kept, Photos
from cilkit.model.calibration import mean_over_classes
from cilkit.model.metrics import calibration_error
from cilkit.model.model import Model

WAYS = ("all, at once", "all, in three steps", "five, at once", "five, in three steps")
DRAWS = 3
_INVERSE_PENALTIES = (0.01, 0.1, 1)
_FLIPPED = 0.05


@dataclass(frozen=True)
class Outcome:
    """All in percent, but for the ECE. The last three are nan where the model gives no figure."""

    top1: float
    balanced: float
    confidence: float
    ece: float
    rejected: float
    expected: float
    low: float
    high: float


def outcome_of(model: Model, scored: Photos) -> Outcome:
    head = model.state.head
    logits, familiarity = head.answer(scored.features)
    hits = np.array(model.classes)[logits.argmax(1)] == scored.labels
    confidence = softmax(logits, 1).max(1)
    threshold = head.confidence.threshold if head.confidence else -np.inf
    expected = model.check_up(()).expected
    told = (expected.top1, expected.low, expected.high) if expected else (np.nan,) * 3
    return Outcome(
        100 * hits.mean(),
        100 * mean_over_classes(hits, scored.labels),
        100 * confidence.mean(),
        calibration_error(confidence, hits),
        100 * (familiarity < threshold).mean(),
        *(100 * share for share in told),
    )


def outcomes(kept: Kept, folds: int) -> Iterator[tuple[str, Outcome]]:
    """Each trial's way of learning, and its outcome. A step brings a third of the classes."""
    for number, (train, scored) in enumerate(kept.exams(folds)):
        seeds = [number] if folds else range(DRAWS)
        draws = [("all", number, train), *(("five", seed, train.draw(5, seed)) for seed in seeds)]
        for size, seed, photos in draws:
            yield f"{size}, at once", outcome_of(kept.model(photos), scored)
            thirds = np.array_split(np.random.default_rng(seed).permutation(photos.classes), 3)
            in_steps = kept.model(*map(photos.of_classes, thirds))
            yield f"{size}, in three steps", outcome_of(in_steps, scored)


def balanced(answers: np.ndarray, scored: Photos) -> float:
    return 100 * mean_over_classes(answers == scored.labels, scored.labels)


def logistic_balanced(kept: Kept, folds: int) -> float:
    """With standardised features, balanced classes, and the penalty that does best on a fold."""

    def score(train: Photos, scored: Photos, inverse_penalty: float) -> float:
        logistic = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=300)
        fitted = make_pipeline(StandardScaler(), logistic).fit(train.features, train.labels)
        return balanced(fitted.predict(scored.features), scored)

    chosen = max(_INVERSE_PENALTIES, key=lambda c: sum(score(*exam, c) for exam in kept.exams(2)))
    return float(np.mean([score(*exam, chosen) for exam in kept.exams(folds)]))


def suspects(kept: Kept) -> tuple[float, float]:
    """The share of the given labels that are called suspect, and of those flipped at random."""
    train = kept.train

    def is_named(photos: Photos) -> np.ndarray:
        rows = [entry.path for entry in kept.model(photos).check_up(()).suspect_labels]
        return np.isin(np.arange(len(photos)), rows)

    classes, labels = np.unique(train.labels, return_inverse=True)
    found = []
    for seed in range(DRAWS):
        random = np.random.default_rng(seed)
        is_flipped = random.permutation(len(train)) < _FLIPPED * len(train)
        flipped = (labels + is_flipped * random.integers(1, len(classes), len(train))) % len(
            classes
        )
        found.append(is_named(replace(train, labels=classes[flipped]))[is_flipped].mean())
    return 100 * is_named(train).mean(), 100 * float(np.mean(found))
