"""`--holdout`: which images are set aside, decided so that each keeps its side for good.

Each image has a draw between 0 and 1, from a hash. It is held out if that is below the share.
The frames of a clip have the draw of its name, and a burst of near-duplicates has that of one of
its images. Bursts are found anew as a folder grows, so a model lists what it was kept from.
"""

import hashlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cilkit.data.catalog import Catalog
from cilkit.data.twins import joined, twins_in
from cilkit.storage.files import digest

_NEVER = 1.0  # the draw of an image that no share holds out
_PLACES = 3  # of a listed draw


@dataclass(frozen=True)
class Holdout:
    share: float
    by_frame: Collection[str] = ()  # classes whose images have a draw each, whatever their clips
    lowered: Mapping[str, float] = field(default_factory=dict)  # classes with a smaller share
    by_clip: Collection[str] = ()  # classes with a draw for each clip, or else for each image
    # For each class that is held by burst, the draws of its held images, by their marks.
    listed: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def is_by_burst(self, name: str, has_clips: bool) -> bool:
        is_open = name not in self.by_frame and name not in self.by_clip
        return name in self.listed or (is_open and not has_clips)


@dataclass(frozen=True)
class Insight:
    """What a model can tell of the chosen images, beyond their pixels."""

    is_learnt: np.ndarray
    may_be_learnt: np.ndarray  # its class has images that no history holds
    bursts: np.ndarray  # a number that it shares with those that look alike


@dataclass(frozen=True)
class Sides:
    learnt: Catalog  # its `lowered_holdouts` and `held_images` are for the model to record
    held: Catalog
    has_groups: bool = False  # some images went together, as a clip or a burst


def mark_of(content_hash: str) -> str:
    """What a model keeps of a held-out image."""
    return digest("held out", content_hash)


def hold_out(catalog: Catalog, holdout: Holdout, insight: Insight | None = None) -> Sides:
    """Split the chosen images for a step that is to learn them.

    A class's share is lowered where it would take all of them.
    """
    hashes = _hashes(catalog)
    draws, is_by_burst = _draws(catalog, holdout, hashes)
    has_groups = catalog.clips is not None
    is_scored = is_by_burst.copy()
    if len(members := np.flatnonzero(is_by_burst)):
        bursts = twins_in(catalog.at(members))
        is_learnt = may_be_learnt = np.zeros(len(members), bool)
        if insight:
            bursts = joined(bursts, insight.bursts[members])
            is_learnt, may_be_learnt = insight.is_learnt[members], insight.may_be_learnt[members]
        own = [hashes[member] for member in members]
        draws[members] = _burst_draws(own, bursts, holdout, is_learnt, may_be_learnt)
        # A later twin of a held image stays out, but is not scored if it may have been learnt.
        follows = np.isin(bursts, bursts[listed_draws(own, holdout) < _NEVER])
        is_scored[members] = ~(follows & may_be_learnt)
        has_groups |= len(np.unique(bursts)) < len(bursts)

    is_held, lowered = _below_share(catalog, holdout, draws)
    names = catalog.names()
    listed: dict[str, dict[str, float]] = {names[member]: {} for member in members}
    for member in np.flatnonzero(is_held & is_scored):
        listed[names[member]][mark_of(hashes[member])] = float(draws[member])
    learnt = replace(catalog.at(np.flatnonzero(~is_held)), lowered_holdouts=lowered)
    held = catalog.at(np.flatnonzero(is_held))
    return Sides(replace(learnt, held_images=listed), held, has_groups)


def held_out_of(catalog: Catalog, holdout: Holdout) -> Sides:
    """The sides that a model's steps gave these images. One that they never met is not held."""
    is_listed = np.isin(catalog.names(), list(holdout.listed))
    is_held = np.zeros(len(is_listed), bool)
    others = hold_out(catalog.at(np.flatnonzero(~is_listed)), holdout).held
    is_held[~is_listed] = np.isin(catalog.rows[~is_listed], others.rows)
    listed = catalog.at(np.flatnonzero(is_listed))
    is_held[is_listed] = listed_draws(_hashes(listed), holdout) < holdout.share
    return Sides(catalog.at(np.flatnonzero(~is_held)), catalog.at(np.flatnonzero(is_held)))


def listed_draws(hashes: Sequence[str], holdout: Holdout) -> np.ndarray:
    """Whatever class it is in today."""
    draws = {mark: draw for some in holdout.listed.values() for mark, draw in some.items()}
    return np.array([draws.get(mark_of(content), _NEVER) for content in hashes])


def _hashes(catalog: Catalog) -> list[str]:
    return catalog.digests or [catalog.digest(row) for row in catalog.rows.tolist()]


def _draw_of(content_hash: str) -> float:
    return int(content_hash[:8], 16) / 2**32


def _draws(catalog: Catalog, holdout: Holdout, hashes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each image's draw as a frame or as part of a clip, and whether it goes by burst instead."""
    clips = None if catalog.clips is None else catalog.clips[catalog.rows, 0].tolist()
    draws, is_by_burst = [], []
    for position, (name, content) in enumerate(zip(catalog.names(), hashes, strict=True)):
        is_by_burst.append(holdout.is_by_burst(name, clips is not None))
        if clips is None or name in holdout.by_frame:
            draws.append(_draw_of(content))
        else:
            # Without the class's name: a class can be renamed, and its clips must keep their side.
            clip = catalog.clip_names.get(clips[position], str(clips[position]))
            draws.append(_draw_of(hashlib.sha256(clip.encode()).hexdigest()))
    return np.array(draws), np.array(is_by_burst, bool)


def _burst_draws(
    hashes: list[str],
    bursts: np.ndarray,
    holdout: Holdout,
    is_learnt: np.ndarray,
    may_be_learnt: np.ndarray,
) -> np.ndarray:
    """A new image follows its twins that have a side, and the learnt ones before the held."""
    own = np.floor([_draw_of(content) * 10**_PLACES for content in hashes]) / 10**_PLACES
    listed = np.where(is_learnt, _NEVER, listed_draws(hashes, holdout))
    draws = np.zeros(len(hashes))
    order = np.argsort(bursts, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(bursts[order])) + 1):
        if is_learnt[rows].any():
            draws[rows] = _NEVER
        elif listed[rows].min() < _NEVER:
            draws[rows] = listed[rows].min()
        elif may_be_learnt[rows].any():  # the draw that sent it to be learnt is among these
            draws[rows] = own[rows].max()
        else:  # by another part of the hash, or large bursts would be held more often
            draws[rows] = own[min(rows, key=lambda row: hashes[row][8:])]
    return np.where(listed < _NEVER, listed, draws)


def _below_share(
    catalog: Catalog, holdout: Holdout, draws: np.ndarray
) -> tuple[np.ndarray, dict[str, float]]:
    """Which images are held, and the classes that needed a smaller share."""
    labels = catalog.labels[catalog.rows]
    own_shares = [min(holdout.share, holdout.lowered.get(name, 1)) for name in catalog.classes]
    shares = np.array(own_shares, dtype=np.float64)

    highest_draws = np.zeros_like(shares)
    np.maximum.at(highest_draws, labels, draws)
    lowered = {}
    for label in np.unique(labels).tolist():
        if highest_draws[label] < shares[label]:
            # Rounded, since the model stores it and must give away no learnt image's hash.
            share = math.floor(100 * float(highest_draws[label])) / 100
            lowered[catalog.classes[label]] = share
            shares[label] = share
    return draws < shares[labels], lowered
