"""Photos that have the same past, as sums: a count, a mean and a spread, and no photo's vector."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cilkit.model.history.spreads import spread_of_rows, spread_without

SEALED = ""  # in the place of a step's id, for what cannot be undone
# Guesses share their mistakes, so no number of them is worth more than so many real photos.
MOST_GUESSED_WEIGHT = 6


class Claim(NamedTuple):
    """A step brought these photos under this label."""

    step: str
    label: str
    moves: bool = False  # even away from a label that they had
    is_guess: bool = False  # the model gave the label itself


def holder_of(claims: Sequence[Claim]) -> Claim:
    """The claim that gives the photos their label today: the first, unless one moved them."""
    claims = [claim for claim in claims if not claim.is_guess] or claims  # any real label wins
    holder = claims[0]
    for claim in claims:
        if claim.moves and claim.label != holder.label:
            holder = claim
    return holder


class Vectors:
    """Rows of float32, which may stay in a file until a correction needs them."""

    def __init__(
        self, read: Callable[[], np.ndarray], read_first: Callable[[], np.ndarray] | None = None
    ) -> None:
        self._read = read
        self._read_first = read_first

    @classmethod
    def of(cls, *blocks: np.ndarray) -> Vectors:
        rows = np.concatenate(blocks, dtype=np.float32)
        return cls(lambda: rows)

    @cached_property
    def rows(self) -> np.ndarray:
        return self._read()

    @property
    def first_row(self) -> np.ndarray:
        """Without keeping the others in memory."""
        return self._read_first() if self._read_first else self.rows[0]


@dataclass(frozen=True, eq=False)
class Pool:
    """One spread for several groups, where their own are not known.

    That is so for totals from before the history, and for a large step of format 3.
    """

    spread: Vectors
    removed_freedom: int = 0  # of removed classes whose photos it still holds


@dataclass(frozen=True, eq=False)
class Group:
    claims: tuple[Claim, ...]  # in the order of their steps
    count: int
    ids: np.ndarray  # sorted; none for photos from before the history
    vectors: Vectors  # the mean, any view, and then the spread
    has_view: bool = False  # the sum of what second views add to its cut-outs
    pool: str | None = None  # the key of the pool that has its spread

    @classmethod
    def of(
        cls,
        claims: tuple[Claim, ...],
        ids: Sequence[int],
        features: np.ndarray,
        views: Sequence[np.ndarray],
    ) -> Group:
        mean = features.mean(0, np.float64)
        spread = spread_of_rows(features - mean, len(ids) - 1)
        view = np.sum(views, 0) if views else None
        return cls.of_sums(claims, len(ids), np.array(ids, np.int64), mean, view, spread)

    @classmethod
    def of_sums(
        cls,
        claims: tuple[Claim, ...],
        count: int,
        ids: np.ndarray,
        mean: np.ndarray,
        view: np.ndarray | None,
        spread: np.ndarray,
    ) -> Group:
        first_rows = np.stack([mean] if view is None else [mean, view])
        return cls(claims, count, np.sort(ids), Vectors.of(first_rows, spread), view is not None)

    @classmethod
    def joined(cls, claims: tuple[Claim, ...], groups: Sequence[Group]) -> Group:
        """All their photos as one group. None may be in a pool."""
        counts = np.array([group.count for group in groups])
        means = np.stack([group.mean for group in groups], dtype=np.float64)
        mean = counts @ means / counts.sum()
        between = (means - mean) * np.sqrt(counts)[:, None]
        rows = np.concatenate([between, *(group.spread for group in groups)])
        views = [group.view for group in groups if group.view is not None]
        return cls.of_sums(
            claims,
            int(counts.sum()),
            np.concatenate([group.ids for group in groups]),
            mean,
            np.sum(views, 0) if views else None,
            spread_of_rows(rows, min(len(rows), counts.sum()) - 1),
        )

    @cached_property
    def holder(self) -> Claim:
        return holder_of(self.claims)

    @property
    def is_guessed(self) -> bool:
        return self.holder.is_guess

    @property
    def photos(self) -> int:
        """A class that an upgrade carried over without photos has a guessed group with none."""
        return len(self.ids) if self.is_guessed else self.count

    @property
    def weight(self) -> int:
        """How many photos it counts for in the totals."""
        if not self.is_guessed:
            return self.count
        return math.ceil(MOST_GUESSED_WEIGHT * self.count / (MOST_GUESSED_WEIGHT + self.count))

    @property
    def weighted_spread(self) -> np.ndarray:
        """That of `weight` photos: as many of its main axes as they could have, and as wide."""
        if self.weight == self.count:
            return self.spread
        freedom = self.weight - 1
        return self.spread[::-1][:freedom] * math.sqrt(freedom / (self.count - 1))

    @property
    def label(self) -> str:
        return self.holder.label

    @property
    def mean(self) -> np.ndarray:
        return self.vectors.rows[0]

    @property
    def view(self) -> np.ndarray | None:
        return self.vectors.rows[1] if self.has_view else None

    @property
    def spread(self) -> np.ndarray:
        return self.vectors.rows[1 + self.has_view :]

    @property
    def shares_spread(self) -> bool:
        """Whether it can leave its pool only with its photos at hand."""
        return self.pool is not None and self.count > 1

    def without(self, part: Group) -> tuple[Group, np.ndarray]:
        """The group less this part of it, which may be all, and the rows that a pool must lose."""
        count = self.count - part.count
        sum_left = self.count * self.mean.astype(np.float64) - part.count * part.mean.astype(float)
        mean = sum_left / max(count, 1)
        # Chan et al.'s update, backwards: the part's own scatter, and the gap between the means.
        gap = math.sqrt(count * part.count / self.count) * (mean - part.mean)
        lost = np.concatenate([part.spread, gap[None]])
        spread = spread_without(self.spread, lost, max(count - 1, 0))
        view = self.view if self.view is None or part.view is None else self.view - part.view
        left = Group.of_sums(
            self.claims, count, np.setdiff1d(self.ids, part.ids), mean, view, spread
        )
        return replace(left, pool=self.pool), lost
