"""A model's photos in groups, each with the steps that brought it.

Undoing a step drops its claims. Each group then has the label that the other steps would have
given it, or is gone. A group is split only when a step brings a part of it, and so has that part's
photos at hand.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Protocol, TypeVar

import numpy as np

from cilkit.model.exposures import Exposure
from cilkit.model.head import Head
from cilkit.model.history import counterexamples
from cilkit.model.history.counterexamples import Counterexample
from cilkit.model.history.groups import SEALED, Claim, Group, Pool, Vectors
from cilkit.model.history.scenes import SceneHistory
from cilkit.model.history.spreads import spread_of_scatter, spread_without
from cilkit.model.history.undone import Undone
from cilkit.model.statistics import Parts, Statistics
from cilkit.storage.steps import StepRecord

Claims = tuple[Claim, ...]
Value = TypeVar("Value")

_FEW_OBJECTS = 200  # the smallest have six central patches each, and a patch 1,153 features


class Features(Protocol):
    def __call__(self, ids: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
        """A row for each of these photos, and the views of those that are cut-outs."""


@dataclass(frozen=True, eq=False)
class History:
    width: int  # 0 for a head that cannot undo: then it only knows photos again
    groups: Sequence[Group] = ()
    pools: Mapping[str, Pool] = field(default_factory=dict)
    words: Mapping[str, Mapping[str, np.ndarray]] = field(default_factory=dict)  # by step and class
    # Steps that brought nothing new. They are listed only once an undo leaves them photos.
    repeats: Mapping[str, StepRecord] = field(default_factory=dict)
    undone: Undone = field(default_factory=Undone)
    counterexamples: Sequence[Counterexample] = ()
    scenes: SceneHistory = field(default_factory=SceneHistory)  # these outlast sealing

    @classmethod
    def starting_from(cls, head: Head, classes: Sequence[str]) -> History:
        """The history of a model that has kept none so far."""
        if not head.can_undo:
            return cls(0)
        assert head.statistics is not None
        groups, pools = sealed_groups(head.statistics, head.views, classes, {})
        words = {classes[label]: row for label, row in head.words.items()}
        history = cls(head.statistics.width, groups, pools, {SEALED: words} if words else {})
        return replace(history, counterexamples=counterexamples.from_head(head.ruled_out, classes))

    @property
    def is_blank(self) -> bool:
        """Whether it says nothing that the head does not."""
        steps = {*self.words, *(example.step for example in self.counterexamples)}
        return not (
            len(self.ids) or len(self.undone.rows) or len(self.scenes.ids) or steps - {SEALED}
        )

    @property
    def standing_counterexamples(self) -> list[Counterexample]:
        """One gives way for as long as its photo is learnt under a class."""
        learnt = self.real_names_of([example.photo for example in self.counterexamples])
        return [example for example in self.counterexamples if example.photo not in learnt]

    # Looking photos up.

    @cached_property
    def ids(self) -> np.ndarray:
        """Those of all its photos, group by group."""
        return np.concatenate([np.zeros(0, np.int64), *(group.ids for group in self.groups)])

    @cached_property
    def has_guesses(self) -> bool:
        return any(group.is_guessed for group in self.groups)

    @cached_property
    def guessed_ids(self) -> np.ndarray:
        """Those of the photos whose label is only a guess."""
        return np.concatenate([self.ids[:0], *(g.ids for g in self.groups if g.is_guessed)])

    def find(self, ids: Collection[int] | np.ndarray) -> dict[Group, list[int]]:
        """Which of these photos each group has, for the groups that have any."""
        wanted = ids if isinstance(ids, np.ndarray) else np.fromiter(ids, np.int64)
        hits = np.flatnonzero(np.isin(self.ids, wanted))
        ends = np.cumsum([len(group.ids) for group in self.groups])
        found = defaultdict(list)
        for owner, photo in zip(ends.searchsorted(hits, "right"), self.ids[hits], strict=True):
            found[self.groups[owner]].append(int(photo))
        return found

    def names_of(self, ids: Collection[int] | np.ndarray) -> dict[int, str]:
        """The class of each of these photos that it has."""
        return {photo: group.label for group, photos in self.find(ids).items() for photo in photos}

    def real_names_of(self, ids: Collection[int] | np.ndarray) -> dict[int, str]:
        """The same without the photos whose label is only a guess."""
        found = self.find(ids).items()
        return {photo: g.label for g, photos in found if not g.is_guessed for photo in photos}

    def labels_of(self, ids: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        """Each photo's position among the `classes`, or −1 for one that it lacks."""
        label_of = {name: label for label, name in enumerate(classes)}
        labels = {photo: label_of[name] for photo, name in self.names_of(ids).items()}
        return np.array([labels.get(photo, -1) for photo in ids.tolist()], np.int64)

    def claimed_by(self, step: str) -> list[tuple[Group, str]]:
        """The groups that this step brought, with the labels that it gave them."""
        return [
            (group, claim.label)
            for group in self.groups
            for claim in group.claims
            if claim.step == step
        ]

    def needs_features_of(self, changes: Mapping[int, object]) -> set[int]:
        """Those of its photos that must be read, if these photos are to change in these ways."""
        needed: set[int] = set()
        for group, photos in self.find(changes).items():
            is_whole = len(photos) == group.count and len({changes[each] for each in photos}) == 1
            if group.shares_spread or not is_whole:
                needed.update(photos)
        return needed

    # Changing it.

    def with_claims(self, claims: Mapping[int, Claims], features: Features | None) -> History:
        """With further claims on photos, which may be new. With no width, it needs no features."""
        history = self.split(claims, features)
        found = history.find(claims)
        groups = [
            replace(group, claims=_with(group.claims, claims[found[group][0]]))
            if group in found
            else group
            for group in history.groups
        ]
        known = {photo for photos in found.values() for photo in photos}
        new = [photo for photo in claims if photo not in known]
        for own, photos in _by_value(new, claims).items():
            groups.append(self._group_of(own, photos, features))
        return replace(history, groups=groups)

    def without_photos(self, ids: Collection[int], features: Features) -> History:
        history = self.split(dict.fromkeys(ids), features)
        gone = history.find(ids)
        return history.with_groups([group for group in history.groups if group not in gone])

    def with_each_claim(self, change: Callable[[Claim], Claim | None]) -> History:
        """None drops a claim. A group that is left with none is gone."""
        groups = []
        for group in self.groups:
            claims = tuple(dict.fromkeys(filter(None, map(change, group.claims))))
            if claims:
                groups.append(group if claims == group.claims else replace(group, claims=claims))
        words: dict[str, dict[str, np.ndarray]] = {}
        for step, rows in self.words.items():
            changed = [(change(Claim(step, name)), row) for name, row in rows.items()]
            for claim, row in changed:
                if claim:
                    words.setdefault(claim.step, {})[claim.label] = row
        examples = counterexamples.with_each_claim(self.counterexamples, change)
        history = replace(self.with_groups(groups), scenes=self.scenes.with_each_claim(change))
        return replace(history, words=words, counterexamples=examples)

    def without_counterexamples(self, ids: Collection[int]) -> tuple[History, set[str]]:
        """Without those of these photos, and the steps that had brought them."""
        left = [example for example in self.counterexamples if example.photo not in ids]
        steps = {example.step for example in self.counterexamples if example.photo in ids}
        return replace(self, counterexamples=left), steps

    def with_groups(self, groups: Sequence[Group]) -> History:
        """A pool that loses groups keeps their photos, and so counts for less."""
        pools = {}
        for key, pool in self.pools.items():
            left = _freedom(groups, key)
            if lost := _freedom(self.groups, key) - left:
                pool = Pool(pool.spread, pool.removed_freedom + lost)
            if left:
                pools[key] = pool
        return replace(self, groups=groups, pools=pools)

    def tidied(self) -> History:
        """Groups with the same past become one, which tells less of each photo."""
        alike = defaultdict(list)
        for group in self.groups:
            is_plain = not group.shares_spread and len(group.ids) == group.count
            alike[group.claims if is_plain else group].append(group)
        groups = [
            same[0] if len(same) == 1 else Group.joined(same[0].claims, same)
            for same in alike.values()
        ]
        return replace(self, groups=groups, scenes=self.scenes.tidied(self.ids))

    def photos_alone(self) -> History:
        """The same photos, with no statistics and so no step to undo."""
        nothing = Vectors.of(np.zeros((1, 0)))
        groups = [
            Group((Claim(SEALED, group.label),), len(group.ids), group.ids, nothing)
            for group in self.groups
            if len(group.ids)
        ]
        return History(0, groups, undone=self.undone, scenes=self.scenes.sealed()).tidied()

    def without_parts(self, parts: Mapping[Group, Sequence[Group]]) -> History:
        """With the sums of these parts taken out of the groups that hold their photos."""
        groups = []
        lost_by_pool = defaultdict(list)
        for group in self.groups:
            for part in parts.get(group, ()):
                group, lost = group.without(part)
                lost_by_pool[group.pool].append(lost)
            if group.count:
                groups.append(group)
        pools = {}
        for key, pool in self.pools.items():
            if left := _freedom(groups, key):
                if key in lost_by_pool:
                    lost = np.concatenate(lost_by_pool[key])
                    spread = spread_without(pool.spread.rows, lost, left + pool.removed_freedom)
                    pool = Pool(Vectors.of(spread), pool.removed_freedom)
                pools[key] = pool
        return replace(self, groups=groups, pools=pools)

    def split(self, changes: Mapping[int, object], features: Features | None) -> History:
        """The same photos, in groups that each change as a whole, and that share no spread."""
        parts = {
            group: [
                self._group_of(group.claims, alike, features)
                for alike in _by_value(photos, changes).values()
            ]
            for group, photos in self.find(self.needs_features_of(changes)).items()
        }
        rest = self.without_parts(parts)
        return replace(rest, groups=[*rest.groups, *chain.from_iterable(parts.values())])

    def _group_of(self, claims: Claims, ids: Sequence[int], features: Features | None) -> Group:
        ids = sorted(ids)  # so that not even rounding depends on their order
        if not self.width or features is None:
            return Group.of(claims, ids, np.zeros((len(ids), 0)), [])
        return Group.of(claims, ids, *features(ids))

    # Adding it up.

    def parts(
        self, groups: Sequence[Group], pools: Collection[str], classes: Sequence[str]
    ) -> Parts:
        """What these of its groups and pools add to statistics of these classes."""
        label_of = {name: label for label, name in enumerate(classes)}
        spreads = [group.weighted_spread for group in groups]
        for key in pools:
            pool = self.pools[key]
            freedom = _freedom(self.groups, key)
            # It shrinks as a whole, which keeps the covariance as it was.
            spreads.append(pool.spread.rows * math.sqrt(freedom / (freedom + pool.removed_freedom)))
        return Parts(
            labels=np.array([label_of[group.label] for group in groups], np.int64),
            counts=np.array([group.weight for group in groups], np.int64),
            means=np.array([group.mean for group in groups]).reshape(-1, self.width),
            spreads=spreads,
        )

    def statistics(self, classes: Sequence[str]) -> Statistics:
        """The sum of it all, with the classes in this order."""
        empty = Statistics.empty(self.width, len(classes))
        return empty.plus(self.parts(self.groups, self.pools, classes))

    def exposures(self, classes: Sequence[str]) -> Iterator[Exposure]:
        label_of = {name: label for label, name in enumerate(classes)}

        def labels(groups: list[Group]) -> np.ndarray:
            return np.array([label_of[group.label] for group in groups], np.int64)

        few = {own.label for own in self.scenes.objects if own.count < _FEW_OBJECTS}
        yield Exposure("few-objects", np.flatnonzero([name in few for name in classes]))
        yield Exposure("photo-hashes", labels([group for group in self.groups if len(group.ids)]))
        of_steps = [group for group in self.groups if group.claims[-1].step != SEALED]
        yield Exposure("history", labels(of_steps))
        yield Exposure("one-image-step", labels([group for group in of_steps if group.count == 1]))
        examples = counterexamples.for_head(self.counterexamples, classes)
        yield Exposure("counterexamples", examples.labels(len(classes)))


def sealed_groups(
    statistics: Statistics,
    views: Mapping[int, np.ndarray],
    classes: Sequence[str],
    ids: Mapping[str, np.ndarray],
) -> tuple[list[Group], dict[str, Pool]]:
    """A group for each class, with any `ids` by its name, and the pool that they share."""
    no_ids = np.zeros(0, np.int64)
    groups = []
    for label in np.flatnonzero(statistics.counts).tolist():
        name = classes[label]
        sums = (statistics.means[label], views.get(label), statistics.means[:0])
        count = int(statistics.counts[label])
        group = Group.of_sums((Claim(SEALED, name),), count, ids.get(name, no_ids), *sums)
        groups.append(replace(group, pool=SEALED))

    def spread() -> np.ndarray:
        return spread_of_scatter(statistics.scatter, statistics.width).astype(np.float32)

    return groups, {SEALED: Pool(Vectors(spread))} if statistics.freedom else {}


def _freedom(groups: Sequence[Group], pool: str) -> int:
    return sum(group.count - 1 for group in groups if group.pool == pool)


def _with(claims: Claims, further: Claims) -> Claims:
    """A step may bring a photo twice. Only a move can mean something the second time."""
    return claims + tuple(claim for claim in further if claim.moves or claim not in claims)


def _by_value(ids: Collection[int], values: Mapping[int, Value]) -> dict[Value, list[int]]:
    grouped = defaultdict(list)
    for photo in ids:
        grouped[values[photo]].append(photo)
    return grouped
