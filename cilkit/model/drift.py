"""Whether some photos, as a whole, still look like those that a model has learnt.

Each photo departs from its class's mean in a way of its own, whatever the mix of classes. A new
camera, light or background makes them all depart in the same way.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from cilkit.model.cosine.head import Cosine
from cilkit.model.head import Head
from cilkit.model.predictions import Prediction
from cilkit.model.statistics import off_span, unit
from cilkit.model.window import BatchSample, Window

log = logging.getLogger(__name__)

FEWEST_PHOTOS = 30
_LINE = 0.135  # of the agreement
_WITHIN_CLASS = 0.3  # a class's new photos share their shop or their day, and its mean's error
_FEWEST_DISTINCT = 10
_FEWEST_LEARNT = 3  # of a class. Real photos are always far from words or a catalogue picture.
# These are squared distances, in units of a learnt photo's from its class's mean.
_TWIN_VARIANCES = 0.3
_ORDINARY_VARIANCES = 2
_TOO_ALIKE = "These photos are too few different ones to tell."
_TOO_FEW_LEARNT = "The model has learnt too few photos of these photos' classes to tell."

_stand_ins: WeakKeyDictionary[Head, Cosine | None] = WeakKeyDictionary()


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
    if len(rows) < FEWEST_PHOTOS:
        return Drift(None, None, len(rows), f"It takes {FEWEST_PHOTOS} photos to tell.")
    judge = head.judge or _stand_in_for(head)
    if judge is None or judge.statistics.freedom < _FEWEST_DISTINCT:
        return Drift(None, None, len(rows), "The model does not know how its photos vary.")
    statistics = judge.statistics
    features = np.stack(rows)
    answers = head.answer(features).logits.argmax(1)
    departures = (features - statistics.means[answers]).astype(np.float32)
    is_measured = statistics.counts[answers] >= _FEWEST_LEARNT
    counted = is_measured & ~_are_repeats(departures, statistics.variances()[0])
    if counted.sum() < _FEWEST_DISTINCT:
        return Drift(None, None, len(rows), _TOO_ALIKE if is_measured.all() else _TOO_FEW_LEARNT)
    score = _agreement(judge, departures[counted], answers[counted]) / _LINE
    score = round(max(score, 0), 2)
    return Drift(score >= 1, score, len(rows))


def _agreement(judge: Cosine, departures: np.ndarray, answers: np.ndarray) -> float:
    """The mean cosine between two of them. Each is taken from the mean of its answer's class."""
    statistics, whitening = judge.statistics, judge.solution.fine_whitening
    # A wrong answer departs towards the right class, which says nothing of the look.
    times_answered = np.bincount(answers, minlength=len(statistics.counts))
    commonest = np.argsort(-times_answered, kind="stable")[: statistics.width // 4]
    class_means = statistics.means[commonest].astype(np.float32) @ whitening
    directions = unit(off_span(departures @ whitening, class_means))
    cosines = directions @ directions.T * np.where(answers[:, None] == answers, _WITHIN_CLASS, 1)
    return float(cosines[np.triu_indices(len(cosines), 1)].mean())


def _are_repeats(departures: np.ndarray, variance: float) -> np.ndarray:
    """Frames of one ordinary object count once. Those of a covered lens are not ordinary."""
    products = departures @ departures.T
    squares = products.diagonal()
    are_twins = squares[:, None] + squares - 2 * products < _TWIN_VARIANCES * variance
    return np.tril(are_twins, -1).any(1) & (squares < _ORDINARY_VARIANCES * variance)


def _stand_in_for(head: Head) -> Cosine | None:
    """A cosine head on another's statistics. It is kept, since solving takes a while."""
    if head not in _stand_ins:
        statistics = head.statistics
        _stand_ins[head] = Cosine(statistics) if statistics else None
    return _stand_ins[head]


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
