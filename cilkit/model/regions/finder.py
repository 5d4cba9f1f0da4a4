"""From the sums of scenes to the matrices that give each patch its maps and its box."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from cilkit.model.history.scenes import EVERY_CLASS, SceneHistory
from cilkit.model.regions.describing import BIAS
from cilkit.model.regions.sums import MAPS, ObjectSums
from cilkit.model.regions.tiles import Size, most_zoom, window_side

_OTHER_SIZES_IN_BOXES = 0.03  # the weights of classes of another size, in a kind's regressions
_OTHER_SIZES_IN_EDGES = 0.2
_RARE_ZOOM = 0.15  # a zoom that this share of a class's objects needed is searched
_LEAST_ZOOM = 1.4  # a photo that is no larger than this, beside the scenes, is not tiled
_MOST_ZOOM = 6  # beyond what it has learnt. That takes 74 tiles.
_ZOOM_STEP = 2.5


@dataclass(frozen=True, eq=False)
class Finder:
    """A *kind* is the classes of about one size. They look for objects together."""

    centres: np.ndarray  # (width, kinds); a map is about 1 at the centre of a learnt object
    edges: np.ndarray  # (width, kinds, 4)
    boxes: np.ndarray  # (width, kinds, 4)
    votes: np.ndarray  # (width, classes): of which class a central patch is, by sorted name
    finest: np.ndarray  # of the tiles that objects were learnt in: the side in pixels, and the zoom

    def zooms_for(self, size: Size, frame_side: int) -> list[float]:
        """From the whole photo down to where objects are as large as it learnt them."""
        side, learnt_zoom = self.finest.tolist()
        zoom = max(learnt_zoom, min(window_side(size) / side, _MOST_ZOOM))
        zoom = min(zoom, most_zoom(size, frame_side))
        if zoom < _LEAST_ZOOM:
            return [1]
        return list(np.geomspace(1, zoom, 1 + math.ceil(math.log(zoom, _ZOOM_STEP))).tolist())


_solved: WeakKeyDictionary[SceneHistory, Finder | None] = WeakKeyDictionary()


def finder_of(scenes: SceneHistory) -> Finder | None:
    """None if they hold no object."""
    if scenes not in _solved:
        remember(scenes, _solve(scenes) if scenes.objects else None)
    return _solved[scenes]


def remember(scenes: SceneHistory, finder: Finder | None) -> None:
    _solved[scenes] = finder


def _solve(scenes: SceneHistory) -> Finder:
    constants = scenes.constants
    width = math.isqrt(2 * scenes.groups[0].scenes.sums.rows.size)
    totals: dict[str, np.ndarray] = {}
    for objects in scenes.objects:  # in the order of their files, of which one is read at a time
        row = objects.sums.rows[0]
        totals[objects.label] = totals[objects.label] + row if objects.label in totals else row
    sums = {label: ObjectSums.of(totals[label], width) for label in sorted(totals)}
    sizes, sides, zooms = np.stack([own.scales[1:] / own.scales[0] for own in sums.values()], 1)
    is_in = _kinds(sizes, math.log(constants.size_range))

    products = np.stack([own.maps for own in sums.values()])
    squares = np.stack([own.map_squares for own in sums.values()])
    by_class = _maps_by_class(scenes, sums)
    centres, edges, boxes = [], [], []
    for own in is_in:
        # Scaled to fit its own objects, since a ridge shrinks the map of a rare class the most.
        shares = np.stack([own, *[own.clip(_OTHER_SIZES_IN_EDGES)] * (MAPS - 1)], 1)
        weights = np.einsum("cm,cwm->wm", shares, by_class)
        fit = np.einsum("wm,cwm,cm->m", weights, products, shares**2)
        weights *= (shares**2 * squares).sum(0) / fit.clip(1e-9)
        centres.append(weights[:, 0])
        edges.append(weights[:, 1:])

        pairs = list(zip(own.clip(_OTHER_SIZES_IN_BOXES), sums.values(), strict=True))
        gram = _total(share * each.gram for share, each in pairs)
        targets = _total(share * each.boxes for share, each in pairs)
        boxes.append(_ridge(gram, targets, constants.box_ridge))
    # The bias's column of a class's Gram matrix is the sum of its patches.
    last_column = np.cumsum(np.arange(width, 0, -1)) - 1
    patch_sums = np.stack([own.gram[last_column] / BIAS for own in sums.values()], 1)
    votes = _ridge(_total(own.gram for own in sums.values()), patch_sums, constants.box_ridge)
    zoom = 2 ** math.ceil(zooms.max() / math.log(2) - _RARE_ZOOM)
    return Finder(
        centres=np.stack(centres, 1, dtype=np.float32),
        edges=np.stack(edges, 1, dtype=np.float32),
        boxes=np.stack(boxes, 1, dtype=np.float32),
        votes=votes.astype(np.float32),
        finest=np.array([math.exp(sides.min()), zoom]),
    )


def _maps_by_class(scenes: SceneHistory, sums: Mapping[str, ObjectSums]) -> np.ndarray:
    """Each class is regressed only over the scenes of the steps that boxed it.

    So an object that another step has left without a box is not learnt as background.
    """
    boxed = [group.boxed for group in scenes.groups]
    alike = defaultdict(list)
    for label in sums:
        alike[tuple(at for at, own in enumerate(boxed) if own & {label, EVERY_CLASS})].append(label)
    weights: dict[str, np.ndarray] = {}
    for places, labels in alike.items():
        gram = _total(scenes.groups[place].scenes.sums.rows[0] for place in places)
        products = np.concatenate([sums[label].maps for label in labels], 1)
        solved = _ridge(gram, products, scenes.constants.map_ridge)
        weights |= dict(zip(labels, np.split(solved, len(labels), 1), strict=True))
    return np.stack([weights[label] for label in sums])


def _kinds(sizes: np.ndarray, widest: float) -> np.ndarray:
    """For each kind, 1 for its classes and 0 for the others. It is cut at its largest gap."""
    ordered = np.sort(sizes)
    if ordered[-1] - ordered[0] <= widest:
        return np.ones((1, len(sizes)), np.float32)
    is_small = sizes <= ordered[np.diff(ordered).argmax()]
    kinds = []
    for is_own in (is_small, ~is_small):
        own = _kinds(sizes[is_own], widest)
        kinds.append(np.zeros((len(own), len(sizes)), np.float32))
        kinds[-1][:, is_own] = own
    return np.concatenate(kinds)


def _total(arrays: Iterable[np.ndarray]) -> np.ndarray:
    return sum(arrays, np.zeros(1))


def _ridge(upper_gram: np.ndarray, products: np.ndarray, ridge: float) -> np.ndarray:
    from scipy.linalg import cho_factor, cho_solve

    gram = np.zeros((len(products), len(products)))
    gram[np.triu(np.ones_like(gram, bool))] = upper_gram
    # The second term outweighs the rounding of a very large sum.
    gram[np.diag_indices_from(gram)] += ridge + 1e-5 * gram.diagonal().mean()
    return cho_solve(cho_factor(gram, overwrite_a=True, check_finite=False), products)
