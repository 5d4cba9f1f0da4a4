"""What a prediction is, and what may be asked for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.data.names import UNKNOWN
from cilkit.errors import InputError
from cilkit.model.calibration import Confidence
from cilkit.model.head import Answer
from cilkit.model.promise import Promise


@dataclass(frozen=True)
class Candidate:
    """One of the likeliest classes for an image, with its probability."""

    label: str
    confidence: float


@dataclass(frozen=True)
class Prediction:
    """The answer for one image. A rejected one has the label "unknown" and no confidence."""

    path: str | int  # a position, for an image or a vector that has no file of its own
    label: str
    confidence: float | None
    top: list[Candidate]
    familiarity: float
    rejected: bool

    @property
    def sure(self) -> bool | None:
        """Whether it needs no person. It is None unless `calibrate` has made a promise."""
        return None


@dataclass(frozen=True)
class CalibratedPrediction(Prediction):
    """The answer of a model with a promise. Only then is `sure` a field, and a key of the JSON."""

    sure: bool = False


@dataclass(frozen=True)
class Question:
    """What a prediction is to say, beside the class."""

    top: int = 5
    reject: bool = False
    threshold: float | None = None

    def __post_init__(self) -> None:
        if self.top < 1:
            raise InputError(f"top cannot be {self.top}. Give 1 or more.")
        if self.threshold is not None and math.isnan(self.threshold):
            raise InputError("The threshold cannot be nan. Give a familiarity, such as 0.5.")

    def threshold_for(self, confidence: Confidence | None, model_name: str) -> float:
        """The familiarity below which an image is rejected."""
        if self.threshold is not None:
            return self.threshold
        if not self.reject:
            return -math.inf
        if confidence is None:
            raise InputError(
                f"{model_name} was not calibrated, so it has no threshold for --reject. Learn five "
                "photos of each class or more, or give --threshold. Words, single pictures and "
                "--calibration 0 calibrate nothing."
            )
        return confidence.threshold


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def sure_answers(answer: Answer, promise: Promise) -> np.ndarray:
    logits = answer.logits
    return promise.is_sure(logits.argmax(1), softmax(logits).max(1), answer.familiarity)


def predictions_of(
    answer: Answer,
    paths: Sequence[str | int],
    classes: Sequence[str],
    top: int,
    threshold: float,
    promise: Promise | None = None,
) -> list[Prediction]:
    predictions = []
    rows = zip(
        paths, answer.logits, softmax(answer.logits), answer.familiarity.tolist(), strict=True
    )
    for path, logits, probabilities, familiarity in rows:
        best = np.sort(np.argpartition(-logits, min(top, len(classes)) - 1)[:top])
        best = best[np.argsort(-logits[best], kind="stable")]
        ranked = [Candidate(classes[label], float(probabilities[label])) for label in best]
        if familiarity < threshold:
            predictions.append(Prediction(path, UNKNOWN, None, ranked, familiarity, True))
        else:
            label, confidence = ranked[0].label, ranked[0].confidence
            predictions.append(Prediction(path, label, confidence, ranked, familiarity, False))
    if promise is None:
        return predictions
    marked = zip(predictions, sure_answers(answer, promise).tolist(), strict=True)
    return [
        CalibratedPrediction(**vars(one), sure=sure and not one.rejected) for one, sure in marked
    ]
