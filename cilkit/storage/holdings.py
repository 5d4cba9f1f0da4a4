"""What an artifact has learnt, as far as its manifest and its history tell.

By this, replacing one is known to lose nothing. Whatever cannot be shown counts as lost.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from cilkit.errors import InputError
from cilkit.storage.artifact import Artifact
from cilkit.storage.files import digest
from cilkit.storage.manifest import DataRecord
from cilkit.storage.steps import Step

_NO_IDS = np.zeros(0, np.int64)
_SAME_WORDS = 0.999  # the cosine of two readings of one description


@dataclass(frozen=True, eq=False)
class Holdings:
    artifact: Artifact
    history: Mapping[str, np.ndarray]  # its index; empty if there is none, or it cannot be read

    @classmethod
    def of(cls, artifact: Artifact) -> Holdings:
        with suppress(InputError):
            return cls(artifact, artifact.tensors("history"))
        return cls(artifact, {})

    @property
    def steps(self) -> list[Step]:
        return self.artifact.manifest.steps

    @property
    def data(self) -> DataRecord:
        return self.artifact.data

    @property
    def marks(self) -> set[str]:
        return {mark for step in self.steps for mark in step.record.marks}

    @property
    def photos(self) -> np.ndarray:
        return self.history.get("photos", _NO_IDS)

    @property
    def counterexamples(self) -> np.ndarray:
        return self.history.get("counterexamples.photos", _NO_IDS)

    def is_carried_on_by(self, others: Sequence[Holdings]) -> bool:
        """Whether between them they have all that it has learnt, or took it out on purpose."""
        marks = {mark for other in others for mark in other.marks}
        undone = {step_id for other in others for step_id in other.data.undone}
        steps = [
            step
            for step in self.steps
            if step.record.id not in undone and not marks.issuperset(step.record.marks)
        ]
        taken_out = np.concatenate([each.undone_rows[:, 0] for each in others])
        # A photo that it has learnt again since is not one that they took out.
        taken_out = np.intersect1d(taken_out, self._photos_brought_only_by(marks | undone))
        return self._is_found_in(others, steps, taken_out)

    def is_copied_in(self, other: Holdings) -> bool:
        """Whether the other could take its place. Here nothing may have been taken out."""
        if self._form != other._form or not {*self.artifact.classes} <= {*other.artifact.classes}:
            return False
        theirs = {tuple(step.record.marks) for step in other.steps}
        steps = [step for step in self.steps if tuple(step.record.marks) not in theirs]
        return self._is_found_in([other], steps, _NO_IDS, by_sets=not other.data.edited)

    @property
    def undone_rows(self) -> np.ndarray:
        """A photo's hash, its label's hash, and a step's number, or 0 if it was picked out."""
        return self.history.get("undone_photos", np.zeros((0, 3), np.int64))

    def _photos_brought_only_by(self, step_ids: set[str]) -> np.ndarray:
        if self._labels is None:
            return self.photos
        claimants = json.loads(self.history["names"].tobytes())["steps"]
        is_other = np.array([bool(step) and step not in step_ids for step in claimants], bool)
        groups, table = self.history["groups"], self.history["claim_table"].reshape(-1, 3)
        group_of_claim = np.repeat(np.arange(len(groups)), groups[:, 2])
        others = group_of_claim[is_other[table[self.history["claims"], 0]]]
        return self.photos[~np.isin(np.repeat(np.arange(len(groups)), groups[:, 3]), others)]

    def _has_picked_out_photos_of(self, other: Holdings) -> bool:
        picked = self.undone_rows[self.undone_rows[:, 2] == 0]
        names = _names_today([self, other])
        labelled = np.setdiff1d(picked[:, 0] ^ picked[:, 1], self.labelled_photos(names))
        return bool(np.isin(labelled, other.labelled_photos(names)).any())

    @property
    def _form(self) -> tuple[object, ...]:
        model = self.artifact.manifest.model
        network = (model.backbone, model.head_name) if model else None
        return self.artifact.kind, network, bool(self.history)

    def _is_found_in(
        self,
        others: Sequence[Holdings],
        steps: Sequence[Step],
        taken_out: np.ndarray,
        by_sets: bool = True,
    ) -> bool:
        """The others lack these of its `steps`. They may have learnt the same in other steps."""
        if self.steps and not steps:
            return True
        if any(map(self._has_picked_out_photos_of, others)):  # a correction is work too
            return False
        if any(step.method == "import" for step in steps):  # its photos were never seen here
            return False
        if any(step.record.has_counterexamples for step in steps):
            return False
        if any(step.record.described for step in steps) and not self._has_words_in(others):
            return False
        steps = [step for step in steps if step.record.images != 0]
        if self.steps and not steps:
            return True
        if steps and self._lists_photos_of(steps) and any(other.history for other in others):
            return self._has_photos_in(others, taken_out)
        return by_sets and any(self._has_sets_in(other) for other in others)

    def _lists_photos_of(self, steps: Sequence[Step]) -> bool:
        """Whether its history knows every photo of these steps. It may have begun later."""
        if self._labels is None or not self.photos.all():  # 0 stands for a photo with no hash
            return False
        # Format 3 could undo vectors that came without a hash.
        if self.artifact.stored["format_version"] > 3 and all(s.record.undoable for s in steps):
            return True
        first = next(at for at, step in enumerate(self.steps) if step is steps[0])
        counts = [step.record.images for step in reversed(self.steps)]
        known = counts[: counts.index(None)] if None in counts else counts
        since_each_step = list(accumulate(count or 0 for count in known))
        return len(self.photos) in since_each_step[len(self.steps) - 1 - first :]

    def _has_photos_in(self, others: Sequence[Holdings], taken_out: np.ndarray) -> bool:
        """A photo must have the same label too, or a correction would be lost."""
        names = _names_today([self, *others])
        theirs = np.concatenate([_NO_IDS, *(other.labelled_photos(names) for other in others)])
        own = self.labelled_photos(names)
        return bool((np.isin(own, theirs) | np.isin(self.photos, taken_out)).all())

    def labelled_photos(self, names: Mapping[str, str]) -> np.ndarray:
        """For each of its `photos`, a hash of the photo and its label."""
        if not len(self.photos) or self._labels is None:
            return _NO_IDS
        hashes = np.array([int(digest(names[name]), 16) for name in self.artifact.classes])
        return self.photos ^ hashes[self._labels]

    @property
    def _labels(self) -> np.ndarray | None:
        """Those of its `photos`."""
        groups = self.history.get("groups")
        return None if groups is None else np.repeat(groups[:, 0], groups[:, 3])

    def _has_sets_in(self, other: Holdings) -> bool:
        """Whether the other has learnt the very sets of images that it has."""
        sets = set(self.data.counted)
        with_photos = [step for step in self.steps if step.record.images != 0]
        # A step that was taught live belongs to no set.
        if len(sets) < len(with_photos) + len(self.data.undone):
            return False
        if not sets <= set(other.data.counted):
            return False
        names = _names_today([self, other])
        return not self.data.edited or self._class_sizes(names) <= other._class_sizes(names)

    def _class_sizes(self, names: Mapping[str, str]) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for step in self.steps:
            for name, count in (step.record.per_class or {}).items():
                sizes[names.get(name, name)] += count
        return sizes

    def _has_words_in(self, others: Sequence[Holdings]) -> bool:
        own = self.history.get("words")
        if own is None or not own.size:
            return False
        found = np.zeros(len(own), bool)
        for other in others:
            theirs = other.history.get("words")
            if theirs is not None and theirs.size and theirs.shape[1:] == own.shape[1:]:
                found |= (_unit(own) @ _unit(theirs).T).max(1) > _SAME_WORDS
        return bool(found.all())

    def has_what_was_removed(self, before: Holdings, after: Holdings) -> bool:
        """Whether it has any class, step or photo that `before` had and `after` has not."""
        names = _names_today([self, before, after])
        staying = {names[name] for name in after.artifact.classes}
        classes = {names[name] for name in before.artifact.classes} - staying
        if any(names[name] in classes for name in self.artifact.classes):
            return True
        if before.history and not after.history:  # it was sealed
            shares_photos = np.isin(self.photos, before.photos).any()
            return bool(self.history) and bool(shares_photos or self.marks & before.marks)
        if before.history and self.history:
            marked = np.setdiff1d(before.counterexamples, after.counterexamples)
            if np.isin(self.counterexamples, marked).any():
                return True
            photos = np.setdiff1d(before.photos, after.photos)
            if np.isin(self.photos, photos).any():
                return True
        # Without hashes of its photos, a step that it shares may have had them.
        unchanged = {tuple(step.record.marks) for step in after.steps}
        changed = {s.record.id for s in before.steps if tuple(s.record.marks) not in unchanged}
        shared = [step for step in self.steps if changed.intersection(step.record.marks)]
        return bool(shared) and not self._lists_photos_of(shared)


def _names_today(models: Sequence[Holdings]) -> dict[str, str]:
    """For each class of these models, its name in those that have renamed it."""
    former = {old: new for model in models for old, new in model.data.former_names.items()}
    return {name: former.get(digest(name), name) for m in models for name in m.artifact.classes}


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)
