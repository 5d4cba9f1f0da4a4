"""Whether more photos would pay, and of which classes.

As photos come, the error on unseen ones falls and the error on learnt ones rises, to meet about
halfway (Cortes et al. 1994). What is left of the way shrinks as 1/n. So twice the photos win a
quarter of the gap between the two errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cilkit.model.expected import Exam

_LEAST_WORTHWHILE = 0.01  # a gain in top-1, for twice the photos
_PHOTOS_ADDED = 10
_MOST_CLASSES = 5


@dataclass(frozen=True)
class ClassGain:
    label: str
    gain: float  # in that class's accuracy, from ten more of its photos


@dataclass(frozen=True)
class Advice:
    gain_from_doubling: float  # in top-1, from as many photos again
    more_photos_pay: bool
    classes: list[ClassGain]  # those that would gain most come first


def advise(exam: Exam, classes: Sequence[str]) -> Advice:
    learnable = exam.probes.learnable & ~exam.probes.hits
    gaps = exam.by_class(exam.weights * learnable) + exam.lost_to_later_classes(learnable)
    within_reach = np.minimum(gaps, 1) / 2
    gain = round(float(exam.class_shares @ within_reach) / 2, 3)
    gains = (within_reach * _PHOTOS_ADDED / (exam.counts + _PHOTOS_ADDED)).round(3)
    ranked = sorted(
        np.flatnonzero(gains).tolist(), key=lambda label: (-gains[label], classes[label])
    )
    best = [ClassGain(classes[label], float(gains[label])) for label in ranked[:_MOST_CLASSES]]
    return Advice(gain, gain >= _LEAST_WORTHWHILE, best)
