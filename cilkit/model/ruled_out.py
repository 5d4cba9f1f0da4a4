"""A head's counterexamples: photos' features, each with the classes that it is not of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

PREFIX = "counterexamples."  # of their tensors' names


@dataclass(frozen=True, eq=False)
class RuledOut:
    features: np.ndarray  # a row for each photo
    classes: np.ndarray  # true at each label that it is not of; later labels may be missing
    is_unknown: np.ndarray  # the answer was "none of these"

    @classmethod
    def none(cls) -> RuledOut:
        return cls(np.zeros((0, 0), np.float32), np.zeros((0, 0), bool), np.zeros(0, bool))

    @classmethod
    def stored_in(cls, arrays: Mapping[str, np.ndarray]) -> RuledOut:
        names = [PREFIX + column.name for column in fields(cls)]
        return cls(*(arrays[name] for name in names)) if names[0] in arrays else cls.none()

    def __len__(self) -> int:
        return len(self.features)

    def arrays(self) -> dict[str, np.ndarray]:
        return {PREFIX + name: column for name, column in vars(self).items() if len(self)}

    def labels(self, classes: int) -> np.ndarray:
        """Of so many classes, those that any of the photos speaks of."""
        return np.flatnonzero(self.widened(classes).classes.any(0) | self.is_unknown.any())

    def renumbered(self, now: np.ndarray, classes: int) -> RuledOut:
        """For a model of so many classes, in which class i has become `now[i]`, or −1 if gone."""
        rows, labels = np.nonzero(self.classes)
        is_kept = now[labels] >= 0
        table = np.zeros((len(self), classes), bool)
        table[rows[is_kept], now[labels[is_kept]]] = True
        is_left = table.any(1) | self.is_unknown
        return RuledOut(self.features[is_left], table[is_left], self.is_unknown[is_left])

    def widened(self, classes: int) -> RuledOut:
        missing = classes - self.classes.shape[1]
        return replace(self, classes=np.pad(self.classes, [(0, 0), (0, missing)]))

    def plus(self, other: RuledOut) -> RuledOut:
        """The other must have a column for every class."""
        if not len(self) or not len(other):
            return self if len(self) else other
        own = self.widened(other.classes.shape[1])
        columns = zip(vars(own).values(), vars(other).values(), strict=True)
        return RuledOut(*map(np.concatenate, columns))
