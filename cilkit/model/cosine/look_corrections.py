"""What the head takes from a photo that has a new look, so that the look is no sign of a class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class LookCorrections:
    """A row for each class that was seen both with a look and without it."""

    labels: np.ndarray
    shifts: np.ndarray  # what the look added to its features
    taken: np.ndarray  # from any photo, as often as it has that shift
    is_sealed: np.ndarray  # no history can give it again

    @classmethod
    def none(cls, width: int) -> LookCorrections:
        rows = np.zeros((0, width), np.float32)
        return cls(np.zeros(0, np.int64), rows, rows, np.zeros(0, bool))

    @classmethod
    def stored_in(cls, arrays: Mapping[str, np.ndarray], width: int) -> LookCorrections:
        if "looks.labels" not in arrays:
            return cls.none(width)
        return cls(*(arrays[f"looks.{column.name}"] for column in fields(cls)))

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"looks.{name}": column for name, column in vars(self).items() if len(self)}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, which: np.ndarray) -> LookCorrections:
        return LookCorrections(*(column[which] for column in vars(self).values()))

    def plus(self, *others: LookCorrections) -> LookCorrections:
        columns = zip(*(vars(each).values() for each in (self, *others)), strict=True)
        return LookCorrections(*map(np.concatenate, columns))

    def sealed(self) -> LookCorrections:
        return replace(self, is_sealed=np.ones(len(self), bool))

    def renumbered(self, now: np.ndarray) -> LookCorrections:
        """For a model in which class i has become `now[i]`, which is −1 if it is gone."""
        return replace(self, labels=now[self.labels])[now[self.labels] >= 0]

    def applied_to(self, whitening: np.ndarray) -> np.ndarray:
        amounts = whitening @ np.linalg.pinv(self.shifts @ whitening, 1e-4)
        return whitening - amounts @ (self.taken @ whitening)
