"""Scenes that have the same past, as the sums from which the finder is solved.

A claim on scenes says that a step has boxed that class in them. They are background to the classes
that claim them, and say nothing of the others. The claims on objects are those on their regions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cilkit.data.samples import Box
from cilkit.errors import InputError
from cilkit.model.history.groups import SEALED, Claim, Vectors, holder_of
from cilkit.model.regions.constants import FinderConstants

EVERY_CLASS = ""  # in the place of a label, for a step whose scenes have no box at all
_NO_IDS = np.zeros(0, np.int64)

Claims = tuple[Claim, ...]
Change = Callable[[Claim], Claim | None]


class Outline(NamedTuple):
    """Where a scene's boxes lay. With its photo, that is enough to take them out again."""

    boxes: list[Box]
    ignored: list[Box]


@dataclass(frozen=True, eq=False)
class Summed:
    """Scenes, or objects in them. Its one row of sums is laid out by `regions/sums.py`."""

    claims: Claims
    count: int
    ids: np.ndarray  # sorted; none once they are sealed
    sums: Vectors

    @classmethod
    def of(cls, claims: Claims, ids: Collection[int], sums: np.ndarray) -> Summed:
        return cls(claims, len(ids), np.array(sorted(ids), np.int64), Vectors.of(sums[None]))

    @classmethod
    def joined(cls, parts: Sequence[Summed]) -> Summed:
        if len(parts) == 1:
            return parts[0]
        ids = np.sort(np.concatenate([part.ids for part in parts]))
        sums = Vectors.of(sum((part.sums.rows for part in parts), np.zeros(1)))
        return cls(parts[0].claims, sum(part.count for part in parts), ids, sums)

    @property
    def label(self) -> str:
        return holder_of(self.claims).label

    def holds(self, other: Summed) -> bool:
        return len(other.ids) == other.count and bool(np.isin(other.ids, self.ids).all())

    def without(self, part: Summed) -> Summed:
        # A region is there twice if its photo came again with further boxes.
        ids = np.delete(self.ids, self.ids.searchsorted(part.ids) + _repeats_before(part.ids))
        sums = Vectors.of(self.sums.rows - part.sums.rows)
        return Summed(self.claims, self.count - part.count, ids, sums)

    def with_claims(self, claims: Sequence[Claim | None]) -> Summed:
        own = tuple(dict.fromkeys(filter(None, claims)))
        return self if own == self.claims else replace(self, claims=own)


@dataclass(frozen=True, eq=False)
class SceneGroup:
    scenes: Summed  # over all their patches
    objects: tuple[Summed, ...]

    @property
    def boxed(self) -> set[str]:
        """The classes to which all that has no box in these scenes is background."""
        return {claim.label for claim in self.scenes.claims} | {o.label for o in self.objects}

    def without(self, part: SceneGroup) -> SceneGroup | None:
        """The rest, if the part lies within it, as each group of its objects does in one here."""
        if not self.scenes.holds(part.scenes):
            return None
        objects = list(self.objects)
        for own in part.objects:
            owner = next((at for at, each in enumerate(objects) if each.holds(own)), None)
            if owner is None:
                return None
            objects[owner] = objects[owner].without(own)
        return SceneGroup(self.scenes.without(part.scenes), tuple(o for o in objects if o.count))


@dataclass(frozen=True, eq=False)
class SceneHistory:
    groups: Sequence[SceneGroup] = ()
    constants: FinderConstants = field(default_factory=FinderConstants)
    outlines: dict[int, Outline] = field(default_factory=dict)  # by id; only the `ids` are stored

    @cached_property
    def ids(self) -> np.ndarray:
        return np.concatenate([_NO_IDS, *(group.scenes.ids for group in self.groups)])

    @property
    def objects(self) -> list[Summed]:
        return [objects for group in self.groups for objects in group.objects]

    @property
    def holding_steps(self) -> set[str]:
        """The steps that were the first to bring a scene."""
        return {group.scenes.claims[0].step for group in self.groups}

    def with_each_claim(self, change: Change) -> SceneHistory:
        """None drops a claim. What is left with none is gone."""

        def changed(summed: Summed) -> Summed:
            return summed.with_claims([change(claim) for claim in summed.claims])

        groups = []
        for group in self.groups:
            objects = tuple(own for own in map(changed, group.objects) if own.claims)
            scenes = changed(group.scenes)
            if objects and not scenes.claims:  # they were moved to another class
                scenes = scenes.with_claims([own.claims[0] for own in objects])
            if scenes.claims:
                groups.append(SceneGroup(scenes, objects))
        return self._with(groups)

    def tidied(self, regions: np.ndarray) -> SceneHistory:
        """Sums with the same past become one. Objects that are not among the `regions` go."""
        alike = defaultdict(list)
        for group in self.groups:
            claims = group.scenes.claims
            alike[claims[0].step, frozenset(claims)].append(group)
        groups = []
        for same in alike.values():
            objects = defaultdict(list)
            for own in (own for group in same for own in group.objects):
                if len(own.ids) < own.count or np.isin(own.ids, regions).any():
                    objects[own.claims].append(own)
            scenes = Summed.joined([group.scenes for group in same])
            groups.append(SceneGroup(scenes, tuple(map(Summed.joined, objects.values()))))
        return self._with(groups)

    def sealed(self) -> SceneHistory:
        """The same finder, with no step and no hash."""

        def plain(summed: Summed, labels: Collection[str]) -> Summed:
            claims = tuple(Claim(SEALED, label) for label in sorted(labels))
            is_plain = claims == summed.claims and not len(summed.ids)
            return summed if is_plain else replace(summed, claims=claims, ids=_NO_IDS)

        return self._with(
            [
                SceneGroup(plain(g.scenes, g.boxed), tuple(plain(o, [o.label]) for o in g.objects))
                for g in self.groups
            ]
        ).tidied(_NO_IDS)

    def merged(self, other: SceneHistory, in_order: Callable[[Claims], Claims]) -> SceneHistory:
        """Scenes that both have count once, where the group of one lies within the other's."""
        if not self.groups or not other.groups:
            return self if self.groups else other
        if self.constants != other.constants:
            raise InputError(
                "These models learnt their scenes with finders of different versions, so the sums "
                "do not add up. Learn the scenes of one into the other."
            )
        groups: list[SceneGroup] = []
        for group in sorted([*self.groups, *other.groups], key=lambda each: -each.scenes.count):
            for place, larger in enumerate(groups):
                if rest := larger.without(group):
                    groups[place] = rest
                    groups.append(_with_claims_of(group, larger, in_order))
                    break
            else:
                groups.append(group)
        groups = [group for group in groups if group.scenes.count]
        return replace(self, groups=groups, outlines=self.outlines | other.outlines)

    def _with(self, groups: Sequence[SceneGroup]) -> SceneHistory:
        """Itself if nothing has changed, so that its finder need not be solved again."""
        before, after = ([(g.scenes, g.objects) for g in each] for each in (self.groups, groups))
        return self if before == after else replace(self, groups=groups)


def _with_claims_of(
    part: SceneGroup, whole: SceneGroup, in_order: Callable[[Claims], Claims]
) -> SceneGroup:
    def with_both(own: Summed, owner: Summed) -> Summed:
        return own.with_claims(in_order(owner.claims + own.claims))

    objects = [
        with_both(own, next(each for each in whole.objects if each.holds(own)))
        for own in part.objects
    ]
    return SceneGroup(with_both(part.scenes, whole.scenes), tuple(objects))


def _repeats_before(sorted_ids: np.ndarray) -> np.ndarray:
    return np.arange(len(sorted_ids)) - sorted_ids.searchsorted(sorted_ids)
