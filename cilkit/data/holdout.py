"""`--holdout`: which images are set aside, decided so that each keeps its side for good.

Each image has a draw between 0 and 1, from a hash. It is held out if that is below the share.
"""

import hashlib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cilkit.data.catalog import Catalog


@dataclass(frozen=True)
class Holdout:
    share: float
    by_frame: Collection[str] = ()  # classes whose frames have a draw each, and not one a clip
    lowered: Mapping[str, float] = field(default_factory=dict)  # classes with a smaller share


@dataclass(frozen=True)
class Sides:
    learnt: Catalog  # its `lowered_holdouts` names each class that needed a smaller share
    held: Catalog


def hold_out(catalog: Catalog, holdout: Holdout) -> Sides:
    """Split the chosen images. A class's share is lowered where it would take all of them."""
    draws = _draws(catalog, holdout.by_frame)
    labels = catalog.labels[catalog.rows]
    own_shares = [min(holdout.share, holdout.lowered.get(name, 1)) for name in catalog.classes]
    shares = np.array(own_shares, dtype=np.float64)

    highest_draws = np.zeros_like(shares)
    np.maximum.at(highest_draws, labels, draws)
    lowered = {}
    for label in np.unique(labels).tolist():
        if highest_draws[label] < shares[label]:
            # Rounded, since the model stores it and must give away no image's hash.
            share = math.floor(100 * float(highest_draws[label])) / 100
            lowered[catalog.classes[label]] = share
            shares[label] = share

    is_held = draws < shares[labels]
    learnt = replace(catalog, rows=catalog.rows[~is_held], lowered_holdouts=lowered)
    return Sides(learnt, replace(catalog, rows=catalog.rows[is_held]))


def _draws(catalog: Catalog, by_frame: Collection[str]) -> np.ndarray:
    labels = catalog.labels.tolist()
    clips = None if catalog.clips is None else catalog.clips[:, 0].tolist()
    draws = []
    for row in catalog.rows.tolist():
        if clips is None or catalog.classes[labels[row]] in by_frame:
            digest = catalog.digest(row)
        else:
            # Without the class's name: a class can be renamed, and its clips must keep their side.
            name = catalog.clip_names.get(clips[row], str(clips[row]))
            digest = hashlib.sha256(name.encode()).hexdigest()
        draws.append(int(digest[:8], 16) / 2**32)
    return np.array(draws)
