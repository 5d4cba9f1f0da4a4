"""Whether some photos, as a whole, still look like those that a model has learnt."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.model.head import Head
from cilkit.model.predictions import Prediction
from cilkit.model.statistics import unit
from cilkit.model.window import BatchSample, Window

log = logging.getLogger(__name__)

FEWEST_PHOTOS = 30
_LINE = 0.25


@dataclass(frozen=True)
class Drift:
    """Whether photos no longer look like those learnt. They have `drifted` from a `score` of 1.

    Both are None where the model cannot tell, and `reason` then says why.
    """

    drifted: bool | None
    score: float | None
    images: int
    reason: str | None = None


def drift_of(head: Head, rows: Sequence[np.ndarray]) -> Drift:
    statistics = head.statistics
    if statistics is None or not statistics.freedom:
        return Drift(None, None, len(rows), "The model does not know how its photos vary.")
    if len(rows) < FEWEST_PHOTOS:
        return Drift(None, None, len(rows), f"It takes {FEWEST_PHOTOS} photos to tell.")
    span, _ = np.linalg.qr(statistics.means.T)
    features = np.stack(rows)
    departures = unit(features - features @ span @ span.T)
    score = float(np.median(departures @ departures.T)) / _LINE
    return Drift(score >= 1, round(score, 2), len(rows))


def watched(
    head: Head, answers: Iterable[tuple[Prediction, np.ndarray]], window: Window | None = None
) -> Iterator[tuple[Prediction, np.ndarray]]:
    """Pass them on, and into the window. With none, warn at the end if they have drifted."""
    kept = BatchSample() if window is None else window
    for prediction, features in answers:
        kept.add(features)
        yield prediction, features
    if window is None and (drift := drift_of(head, kept.rows())).drifted:
        log.warning(
            "Drift: as a whole, these photos no longer look like those that the model has learnt "
            "(score %.1f, where 1 is the line), so expect more mistakes than usual. Check the "
            "camera, the light and the background, or learn some such photos of every class.",
            drift.score,
        )
