"""What a pass of the backbone gives for some photos."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Embedded:
    features: np.ndarray
    # By its row, what a second view adds to each cut-out's features. collage.py says why.
    views: Mapping[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence[Embedded], width: int) -> Embedded:
        views: dict[int, np.ndarray] = {}
        start = 0
        for part in parts:
            views |= {start + row: view for row, view in part.views.items()}
            start += len(part)
        features = [np.zeros((0, width), np.float32), *(part.features for part in parts)]
        return cls(np.concatenate(features), views)

    def __len__(self) -> int:
        return len(self.features)

    def at(self, rows: Sequence[int]) -> Embedded:
        views = {new: self.views[row] for new, row in enumerate(rows) if row in self.views}
        return Embedded(self.features[np.array(rows, np.int64)], views)
