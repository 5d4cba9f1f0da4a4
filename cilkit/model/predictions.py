"""What a prediction is, and what may be asked for. It needs no torch."""

import logging
import math
from dataclasses import dataclass

from cilkit.data.names import UNKNOWN
from cilkit.errors import InputError

log = logging.getLogger(__name__)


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


def line_for(
    model_name: str, own_line: float | None, top: int, reject: bool, threshold: float | None
) -> float | None:
    """Check a request. Returns the familiarity below which it rejects an image, if any."""
    if top < 1:
        raise InputError(f"top cannot be {top}. Give 1 or more.")
    if threshold is not None and math.isnan(threshold):
        raise InputError("The threshold cannot be nan. Give a familiarity, such as 0.5.")
    if threshold is not None or not reject:
        return threshold
    if own_line is None:
        raise InputError(
            f"{model_name} was not calibrated, so it has no threshold for --reject. Learn five "
            "photos of each class or more, or give --threshold. Words, single pictures and "
            "--calibration 0 calibrate nothing."
        )
    return own_line


def warn_of_no_calibration(model_name: str) -> None:
    log.warning("%s is not calibrated: do not trust its confidence.", model_name)


def prediction_of(
    name: str | int, ranked: list[Candidate], familiarity: float, line: float | None
) -> Prediction:
    if line is not None and familiarity < line:
        return Prediction(name, UNKNOWN, None, ranked, familiarity, rejected=True)
    best = ranked[0]
    return Prediction(name, best.label, best.confidence, ranked, familiarity, rejected=False)
