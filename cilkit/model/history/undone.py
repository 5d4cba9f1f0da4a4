"""Which photos were taken back, so that a nightly job does not bring them in again unnoticed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cilkit.storage.files import digest

PICKED_OUT = 0  # in the place of a step's number


class Photo(NamedTuple):
    """A photo under a label."""

    id: int
    label: str


@dataclass(frozen=True, eq=False)
class Undone:
    """A row has a photo's hash, its label's hash, and the number of the step that it left with."""

    rows: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))

    def steps_of(self, photos: Collection[Photo]) -> dict[Photo, int]:
        """For each of these that was undone under that label, its step's number or `PICKED_OUT`."""
        near = self.rows[np.isin(self.rows[:, 0], [photo.id for photo in photos])]
        steps = {(photo_id, label): step for photo_id, label, step in near.tolist()}
        ids = set(near[:, 0].tolist())
        keys = {photo: (photo.id, _hash(photo.label)) for photo in photos if photo.id in ids}
        return {photo: steps[key] for photo, key in keys.items() if key in steps}

    def plus(self, photos: Iterable[Photo], step: int) -> Undone:
        rows = [(photo.id, _hash(photo.label), step) for photo in photos]
        return self.merged(Undone(np.array(rows, np.int64).reshape(-1, 3)))

    def minus(self, photos: Collection[Photo]) -> Undone:
        gone = {(photo.id, _hash(photo.label)) for photo in self.steps_of(photos)}
        if not gone:
            return self
        return Undone(self.rows[[(row[0], row[1]) not in gone for row in self.rows.tolist()]])

    def merged(self, other: Undone) -> Undone:
        """Of two rows for one photo and label, that for picking it out stays."""
        rows = np.unique(np.concatenate([self.rows, other.rows]), axis=0)
        return Undone(rows[np.unique(rows[:, :2], axis=0, return_index=True)[1]])

    def also_under(self, former_names: Mapping[str, str]) -> Undone:
        """With each row of a class again under the digests of its former names."""
        undone = self
        for former, name in former_names.items():
            rows = self.rows[self.rows[:, 1] == _hash(name)]
            rows[:, 1] = int(former, 16)
            undone = undone.merged(Undone(rows))
        return undone

    def without_class(self, names: Collection[str], photos: np.ndarray) -> Undone:
        """Nothing stays of removed classes, nor of their photos under any other label."""
        has_name = np.isin(self.rows[:, 1], [_hash(name) for name in names])
        return Undone(self.rows[~has_name & ~np.isin(self.rows[:, 0], photos)])

    def renamed(self, new_names: Mapping[str, str]) -> Undone:
        new_hashes = {_hash(old): _hash(new) for old, new in new_names.items() if old != new}
        rows = self.rows.copy()
        rows[:, 1] = [new_hashes.get(label, label) for label in rows[:, 1].tolist()]
        return Undone(rows)


def _hash(label: str) -> int:
    return int(digest(label), 16)
