"""What one step added: for each class a count, a mean, a spread and the ids of its photos."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from cilkit.model.history.spreads import spread_of_rows, spread_of_scatter, spread_without
from cilkit.papers.heads.statistics import ClassStatistics

_NUMBERS_ALWAYS_AFFORDED = 2**14


class Photo(NamedTuple):
    """A photo under the label that it was learnt with."""

    id: int
    label: str


Embed = Callable[[Sequence[Photo]], Tensor]  # a row of features for each


@dataclass(frozen=True, eq=False)
class Group:
    """Photos that came in one step under one label."""

    label: str
    count: int
    mean: Tensor
    spread: Tensor
    ids: list[int]  # sorted; none for photos from before the history

    @property
    def photos(self) -> list[Photo]:
        return [Photo(photo_id, self.label) for photo_id in self.ids]


@dataclass(frozen=True, eq=False)
class Contribution:
    """Two groups may have one label, after a join or a relabelling.

    A step's spreads may take as many bytes as one covariance. Past that, the groups give up their
    own and share the `pooled_spread`.
    """

    groups: list[Group]
    pooled_spread: Tensor
    words: dict[str, Tensor] = field(default_factory=dict)
    removed_freedom: int = 0  # of removed classes whose photos the pooled spread still holds

    @classmethod
    def empty(cls, width: int) -> Contribution:
        return cls([], torch.zeros(0, width))

    @classmethod
    def of(cls, photos: Sequence[Photo], features: Tensor) -> Contribution:
        """What these photos add. `features` has a row for each."""
        width = features.shape[1]
        rows_by_label = defaultdict(list)
        for row, photo in enumerate(photos):
            rows_by_label[photo.label].append(row)
        own_rows = sum(min(len(rows) - 1, width) for rows in rows_by_label.values())
        is_pooled = own_rows * width > max(2 * width**2, _NUMBERS_ALWAYS_AFFORDED)

        groups = []
        scatter = torch.zeros(width, width, dtype=torch.float64) if is_pooled else None
        for label, rows in rows_by_label.items():
            members = features[rows].double().cpu()
            mean = members.mean(0)
            centred = members - mean
            if scatter is None:
                spread = spread_of_rows(centred, len(rows) - 1)
            else:
                scatter.addmm_(centred.T, centred)
                spread = torch.zeros(0, width)
            ids = sorted(photos[row].id for row in rows)
            groups.append(Group(label, len(rows), mean.float(), spread, ids))
        if scatter is None:
            return cls(groups, torch.zeros(0, width))
        return cls(groups, spread_of_scatter(scatter, width))

    @classmethod
    def of_totals(cls, statistics: ClassStatistics, classes: Sequence[str]) -> Contribution:
        """For statistics of whose steps and photos nothing is known."""
        width = len(statistics.scatter)
        means = statistics.means.float().cpu()
        groups = [
            Group(classes[label], count, means[label], torch.zeros(0, width), [])
            for label, count in enumerate(statistics.counts.tolist())
            if count
        ]
        most_rows = width if statistics.freedom else 0
        return cls(groups, spread_of_scatter(statistics.scatter.cpu(), most_rows))

    @property
    def is_empty(self) -> bool:
        return not self.groups and not self.words

    @property
    def is_pooled(self) -> bool:
        return len(self.pooled_spread) > 0

    def counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for group in self.groups:
            counts[group.label] += group.count
        return dict(counts)

    def classes(self) -> list[str]:
        return list(dict.fromkeys([*self.counts(), *self.words]))

    def spread(self) -> Tensor:
        """Of all its photos, each about its own group's mean."""
        pooled = self.pooled_spread
        if self.removed_freedom:  # it shrinks as a whole, which keeps the covariance as it was
            freedom = _freedom(self.groups)
            pooled = pooled * math.sqrt(freedom / (freedom + self.removed_freedom))
        return torch.cat([pooled, *(group.spread for group in self.groups)])

    def joined(self, other: Contribution) -> Contribution:
        """Both as one, for those that will never be corrected again."""
        spread = torch.cat([self.spread(), other.spread()])
        groups = [replace(group, spread=spread[:0]) for group in [*self.groups, *other.groups]]
        return Contribution(groups, spread_of_rows(spread, len(spread)), self.words | other.words)

    def relabelled(self, new_names: Mapping[str, str]) -> Contribution:
        groups = [
            replace(group, label=new_names.get(group.label, group.label)) for group in self.groups
        ]
        words = {new_names.get(name, name): vector for name, vector in self.words.items()}
        return replace(self, groups=groups, words=words)

    def without_classes(self, names: Collection[str]) -> Contribution:
        """Exact unless it `is_pooled`."""
        staying = [group for group in self.groups if group.label not in names]
        words = {name: vector for name, vector in self.words.items() if name not in names}
        if not self.is_pooled or not _freedom(staying):
            return Contribution(staying, self.pooled_spread[:0], words)
        removed_freedom = self.removed_freedom + _freedom(self.groups) - _freedom(staying)
        return Contribution(staying, self.pooled_spread, words, removed_freedom)

    def needs_features_of(self, photos: Collection[Photo]) -> list[Photo]:
        """Those of the photos whose features `without_photos` will ask for."""
        needed = []
        for group in self.groups:
            gone = [photo for photo in group.photos if photo in photos]
            if len(gone) < group.count or (self.is_pooled and group.count > 1):
                needed += gone
        return needed

    def without_photos(self, photos: Collection[Photo], embed: Embed) -> Contribution:
        """As if those of the photos that it holds had never come."""
        groups = []
        taken_from_pool = []
        for group in self.groups:
            gone = [photo for photo in group.photos if photo in photos]
            if not gone:
                groups.append(group)
                continue
            if len(gone) == group.count and not (self.is_pooled and group.count > 1):
                continue
            left, lost_rows = _split(group, gone, embed(gone).double().cpu())
            if self.is_pooled:
                taken_from_pool.append(lost_rows)
            else:
                left = replace(left, spread=spread_without(group.spread, lost_rows, left.count - 1))
            if left.count:
                groups.append(left)

        pooled = self.pooled_spread
        if taken_from_pool:
            most_rows = min(len(pooled), _freedom(groups) + self.removed_freedom)
            pooled = spread_without(pooled, torch.cat(taken_from_pool), most_rows)
        return replace(self, groups=groups, pooled_spread=pooled)


def _freedom(groups: Sequence[Group]) -> int:
    return sum(group.count - 1 for group in groups)


def _split(group: Group, gone: Sequence[Photo], features: Tensor) -> tuple[Group, Tensor]:
    """The group without these photos but for its spread, and the rows that the spread must lose."""
    count = group.count - len(gone)
    gone_mean = features.mean(0)
    mean = (group.count * group.mean.double() - features.sum(0)) / max(count, 1)
    # Chan et al.'s update, backwards: the two parts' own scatters, and the gap between their means.
    gap = math.sqrt(count * len(gone) / group.count) * (mean - gone_mean)
    lost_rows = torch.cat([features - gone_mean, gap[None]])
    ids = sorted(set(group.ids).difference(photo.id for photo in gone))
    return replace(group, count=count, mean=mean.float(), ids=ids), lost_rows
