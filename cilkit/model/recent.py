"""The photos whose features a model still has in memory, to calibrate and check itself by."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

NO_CLIP = -1


@dataclass(frozen=True, eq=False)
class Recent:
    """A row for each photo, the latest last."""

    ids: np.ndarray
    features: np.ndarray
    names: np.ndarray  # its file, its position among those given, or None from an earlier run
    clips: np.ndarray  # a number that the frames of one clip share
    is_extra_frame: np.ndarray  # of a recorded burst, for which its first frame speaks
    is_new: np.ndarray  # the open step brought it
    labels: np.ndarray  # as they were when the model last calibrated

    @classmethod
    def of(
        cls,
        ids: Sequence[int],
        features: np.ndarray,
        names: Sequence[str | int | None],
        clips: np.ndarray | None = None,
        is_new: bool = True,
    ) -> Recent:
        return cls(
            ids=np.array(ids, np.int64),
            features=features,
            names=np.array(names, object),
            clips=np.full(len(ids), NO_CLIP) if clips is None else clips,
            is_extra_frame=np.zeros(len(ids), bool),
            is_new=np.full(len(ids), is_new),
            labels=np.full(len(ids), -1),
        )

    @classmethod
    def joined(cls, parts: Sequence[Recent]) -> Recent:
        """Of a photo that is in several parts, the latest row stays."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        columns = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(cls)
        }
        joined = cls(**columns)
        _, from_the_end = np.unique(joined.ids[::-1], return_index=True)
        return joined[np.sort(len(joined) - 1 - from_the_end)]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: np.ndarray | slice) -> Recent:
        return Recent(**{name: column[which] for name, column in vars(self).items()})

    @property
    def clips_if_any(self) -> np.ndarray | None:
        """With a clip of its own for each photo that has none."""
        if (self.clips == NO_CLIP).all():
            return None
        return np.where(self.clips == NO_CLIP, -1 - np.arange(len(self)), self.clips)

    def as_one_burst(self) -> Recent:
        """The first frame is also the first to leave memory, so it is never tested on a twin."""
        first = self.ids[:1].repeat(len(self))
        return replace(self, clips=first, is_extra_frame=self.ids != first)

    def labelled(self, labels: np.ndarray) -> Recent:
        """With these labels, and without the photos whose label is −1."""
        labelled = replace(self, labels=labels)
        return labelled if (labels >= 0).all() else labelled[labels >= 0]

    def after_step(self, most: int) -> Recent:
        """The latest so many, in an array of their own, so that the others' memory is freed."""
        latest = self[np.arange(len(self))[-most:]]
        return replace(latest, is_new=np.zeros(len(latest), bool))
