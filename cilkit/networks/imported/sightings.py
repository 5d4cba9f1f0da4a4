"""What unlabelled photos showed of the classes: a count and a mean, for each class and step."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from cilkit.model.statistics import Statistics


@dataclass(frozen=True, eq=False)
class Sightings:
    labels: np.ndarray
    steps: np.ndarray  # their ids, as numbers
    counts: np.ndarray
    means: np.ndarray

    @classmethod
    def none(cls, width: int) -> Sightings:
        nothing = np.zeros(0, np.int64)
        return cls(nothing, nothing, nothing, np.zeros((0, width), np.float32))

    def __getitem__(self, which: np.ndarray) -> Sightings:
        return Sightings(**{name: column[which] for name, column in vars(self).items()})

    def plus(self, features: np.ndarray, labels: np.ndarray, step_id: str) -> Sightings:
        present, position, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = np.zeros((len(present), features.shape[1]))
        np.add.at(sums, position, features)
        means = (sums / counts[:, None]).astype(np.float32)
        later = Sightings(present, np.full_like(present, int(step_id, 16)), counts, means)
        columns = zip(vars(self).values(), vars(later).values(), strict=True)
        return Sightings(*map(np.concatenate, columns))

    def pooled_with(self, statistics: Statistics) -> Statistics:
        """Statistics whose counts and means include these photos. The covariance is as it was."""
        counts = statistics.counts.copy()
        sums = counts[:, None] * statistics.means
        np.add.at(sums, self.labels, self.counts[:, None] * self.means.astype(np.float64))
        np.add.at(counts, self.labels, self.counts)
        growth = (counts.sum() - np.count_nonzero(counts)) / max(statistics.freedom, 1)
        return Statistics(
            counts, sums / np.maximum(counts, 1)[:, None], growth * statistics.scatter
        )

    def relabelled(self, labels_now: np.ndarray) -> Sightings:
        """`labels_now` has each class's new label, or −1 for one that is gone."""
        labels = labels_now[self.labels]
        return replace(self, labels=labels)[labels >= 0]

    def of_steps(self, step_ids: Collection[str]) -> Sightings:
        return self[np.isin(self.steps, [int(step_id, 16) for step_id in step_ids])]
